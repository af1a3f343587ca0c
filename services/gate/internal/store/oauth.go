package store

import (
	"context"
	"time"

	pb "forgegate/proto/forgegate/v1"
)

// AddClient stores a client, and keeps only the newest of those that nobody has connected.
func (tx *Tx) AddClient(client *pb.OAuthClient, keepUnused int) error {
	_, err := tx.Exec(`DELETE FROM oauth_clients WHERE id IN
		(SELECT id FROM oauth_clients WHERE NOT used ORDER BY created_at DESC LIMIT 100 OFFSET $1)`, keepUnused-1)
	if err == nil {
		_, err = tx.Exec(`INSERT INTO oauth_clients VALUES ($1, $2, FALSE, $3)`, client.GetId(), Column{client}, tx.Now.UnixMicro())
	}
	return err
}

// Client returns a client that registered itself, or nil.
func (s *Store) Client(ctx context.Context, id string) (*pb.OAuthClient, error) {
	client := &pb.OAuthClient{}
	if found, err := s.one(ctx, `SELECT client FROM oauth_clients WHERE id = $1`, []any{id}, Column{client}); !found {
		return nil, err
	}
	return client, nil
}

// AddFlow stores a sign-in under way, and keeps only the newest.
func (tx *Tx) AddFlow(hash []byte, flow *pb.SignInFlow, life time.Duration, keep int) error {
	_, err := tx.Exec(`DELETE FROM oauth_flows WHERE hash IN
		(SELECT hash FROM oauth_flows ORDER BY expires_at DESC LIMIT 100 OFFSET $1)`, keep-1)
	if err == nil {
		_, err = tx.Exec(`INSERT INTO oauth_flows VALUES ($1, $2, $3)`, hash, Column{flow}, tx.Now.Add(life).UnixMicro())
	}
	return err
}

// Flow returns a sign-in that is still under way, or nil.
func (s *Store) Flow(ctx context.Context, hash []byte) (*pb.SignInFlow, error) {
	flow := &pb.SignInFlow{}
	if found, err := s.one(ctx, `SELECT flow FROM oauth_flows WHERE hash = $1 AND expires_at > $2`, []any{hash, s.now().UnixMicro()}, Column{flow}); !found {
		return nil, err
	}
	return flow, nil
}

// TakeFlow removes a sign-in, and reports whether it was there.
func (s *Store) TakeFlow(ctx context.Context, hash []byte) (bool, error) {
	return s.changed(ctx, `DELETE FROM oauth_flows WHERE hash = $1`, hash)
}

// changed runs one statement, and reports whether it changed a row.
func (s *Store) changed(ctx context.Context, query string, args ...any) (bool, error) {
	var rows int64
	err := s.Change(ctx, func(tx *Tx) (err error) {
		rows, err = tx.Exec(query, args...)
		return err
	})
	return rows > 0 && err == nil, err
}

// SetGrant stores a person's encrypted forge token.
func (tx *Tx) SetGrant(owner string, sealed []byte) error {
	_, err := tx.Exec(`INSERT INTO grants VALUES ($1, $2, 0) ON CONFLICT (owner) DO UPDATE SET sealed = $2, lease_until = 0`, owner, sealed)
	return err
}

// Grant returns a person's encrypted forge token, or nil.
func (s *Store) Grant(ctx context.Context, owner string) (sealed []byte, err error) {
	_, err = s.one(ctx, `SELECT sealed FROM grants WHERE owner = $1`, []any{owner}, &sealed)
	return sealed, err
}

// LeaseGrant reports whether this process is the one to refresh a grant, which is still as it was read.
func (s *Store) LeaseGrant(ctx context.Context, owner string, sealed []byte, life time.Duration) (bool, error) {
	now := s.now()
	return s.changed(ctx, `UPDATE grants SET lease_until = $3 WHERE owner = $1 AND sealed = $2 AND lease_until < $4`,
		owner, sealed, now.Add(life).UnixMicro(), now.UnixMicro())
}

// ReleaseGrant ends a lease with the next token. If the person has signed in meanwhile, it reports that it did nothing.
func (s *Store) ReleaseGrant(ctx context.Context, owner string, sealed, next []byte) (bool, error) {
	return s.changed(ctx, `UPDATE grants SET sealed = $3, lease_until = 0 WHERE owner = $1 AND sealed = $2`, owner, sealed, next)
}
