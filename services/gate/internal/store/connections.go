package store

import (
	"context"
	"database/sql"
	"time"

	pb "forgegate/proto/forgegate/v1"
)

// Connection is a connection and the caller id of the person who made it.
type Connection struct {
	*pb.Connection
	Owner string
}

// Voucher is a code or a refresh token: what a client trades for an access token.
type Voucher struct {
	Connection
	// Challenge is a code's PKCE challenge. A refresh token has none.
	Challenge string
	// Spent is when it was first traded, or zero.
	Spent   time.Time
	Expires time.Time
}

// AddConnection stores a connection whose code is yet to be redeemed.
func (tx *Tx) AddConnection(c Connection, life time.Duration) error {
	_, err := tx.Exec(`INSERT INTO connections VALUES ($1, $2, $3, $4, 0, $5, FALSE)`,
		c.GetId(), c.Owner, c.GetCaller().GetId(), Column{c.Connection}, tx.Now.Add(life).UnixMicro())
	if err == nil {
		_, err = tx.Exec(`UPDATE oauth_clients SET used = TRUE WHERE id = $1`, c.GetClientId())
	}
	return err
}

// AddVoucher stores the hash of a code or a refresh token.
func (tx *Tx) AddVoucher(hash []byte, connectionID, challenge string, life time.Duration) error {
	_, err := tx.Exec(`INSERT INTO vouchers VALUES ($1, $2, $3, NULL, $4)`, hash, connectionID, challenge, tx.Now.Add(life).UnixMicro())
	return err
}

// Voucher returns the voucher with that hash, or nil if there is none or its connection has ended.
func (r Reader) Voucher(hash []byte) (*Voucher, error) {
	v := &Voucher{Connection: Connection{Connection: &pb.Connection{}}}
	var spent sql.NullInt64
	var expires int64
	found, err := r.One(`SELECT c.connection, c.owner, v.challenge, v.spent_at, v.expires_at
		FROM vouchers v JOIN connections c ON c.id = v.connection_id WHERE v.hash = $1 AND NOT c.ended`,
		[]any{hash}, Column{v.Connection.Connection}, &v.Owner, &v.Challenge, &spent, &expires)
	if !found {
		return nil, err
	}
	v.Expires = time.UnixMicro(expires)
	if spent.Valid {
		v.Spent = time.UnixMicro(spent.Int64)
	}
	return v, nil
}

// Spend marks a voucher as traded, and lets its connection live on.
func (tx *Tx) Spend(hash []byte, c *pb.Connection, life time.Duration) error {
	_, err := tx.Exec(`UPDATE vouchers SET spent_at = $2 WHERE hash = $1 AND spent_at IS NULL`, hash, tx.Now.UnixMicro())
	if err == nil {
		_, err = tx.Exec(`UPDATE connections SET connection = $2, renewed_at = $3, expires_at = $4 WHERE id = $1`,
			c.GetId(), Column{c}, tx.Now.UnixMicro(), tx.Now.Add(life).UnixMicro())
	}
	return err
}

// CountStale counts, on its connection, a refresh token that came back after it was spent.
func (tx *Tx) CountStale(hash []byte) error {
	v, err := tx.Voucher(hash)
	if v == nil {
		return err
	}
	v.StaleRefreshes, v.StaleRefreshAt = v.GetStaleRefreshes()+1, timestamp(tx.Now.UnixMicro())
	_, err = tx.Exec(`UPDATE connections SET connection = $2 WHERE id = $1`, v.GetId(), Column{v.Connection.Connection})
	return err
}

// EndConnection ends a connection and its tokens. The caller's other connections go on.
func (tx *Tx) EndConnection(id string) error { return tx.endConnections(`id = $1`, id) }

// SignOut ends all that a person has: connections, console sessions and forge token.
func (tx *Tx) SignOut(owner string) error {
	if err := tx.endConnections(`owner = $1`, owner); err != nil {
		return err
	}
	if _, err := tx.Exec(`DELETE FROM grants WHERE owner = $1`, owner); err != nil {
		return err
	}
	return tx.RevokeCaller(owner)
}

func (tx *Tx) endConnections(where, arg string) error {
	_, err := tx.Exec(`UPDATE tokens SET revoked = TRUE WHERE purpose = 'access' AND (caller_id, name) IN (SELECT caller_id, id FROM connections WHERE `+where+`)`, arg)
	if err == nil {
		_, err = tx.Exec(`UPDATE connections SET ended = TRUE WHERE `+where, arg)
	}
	return err
}

// Connection returns a live connection, or nil.
func (s *Store) Connection(ctx context.Context, id string) (*Connection, error) {
	found, err := s.connections(ctx, `id = $2`, id)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

// Connections lists an owner's live connections, or with no owner all, whose ids sort before the given one.
func (s *Store) Connections(ctx context.Context, owner, before string, limit int) ([]Connection, error) {
	return s.connections(ctx, `($2 = '' OR owner = $2) AND id < $3 ORDER BY id DESC LIMIT $4`, owner, before, limit)
}

func (s *Store) connections(ctx context.Context, where string, args ...any) (found []Connection, err error) {
	query := `SELECT connection, owner, renewed_at, expires_at FROM connections WHERE NOT ended AND renewed_at > 0 AND expires_at > $1 AND ` + where
	err = s.each(ctx, query, append([]any{s.now().UnixMicro()}, args...), func(rows *sql.Rows) error {
		c := Connection{Connection: &pb.Connection{}}
		var renewed, expires int64
		err := rows.Scan(Column{c.Connection}, &c.Owner, &renewed, &expires)
		c.RenewedAt, c.ExpiresAt = timestamp(renewed), timestamp(expires)
		found = append(found, c)
		return err
	})
	return found, err
}

// Lapsed reports whether a caller has named tokens and none of them is active.
func (s *Store) Lapsed(ctx context.Context, caller string) (lapsed bool, err error) {
	_, err = s.one(ctx, `SELECT count(*) > 0 AND count(CASE WHEN NOT revoked AND expires_at > $2 THEN 1 END) = 0
		FROM tokens WHERE purpose = 'named' AND caller_id = $1`, []any{caller, s.now().UnixMicro()}, &lapsed)
	return lapsed, err
}
