package store

import (
	"cmp"
	"context"
	"database/sql"
)

// A held write's request may have secrets that nobody was shown, as on an unchanged line in
// the pack of a push. It goes when the hold closes. The masked diff and the hashes stay.

// dropRequest drops a hold's request, unless the hold is open.
func (tx *Tx) dropRequest(id string) error {
	n, err := tx.Exec(`DELETE FROM held_requests WHERE id = $2 AND NOT EXISTS (SELECT 1 FROM approvals WHERE id = $2 AND `+openHold+`)`, tx.Now.UnixMicro(), id)
	tx.dropped = tx.dropped || n > 0
	return err
}

// DropExpiredRequests drops the requests of the holds that the clock has closed.
func (s *Store) DropExpiredRequests(ctx context.Context) error {
	var expired []string
	err := s.each(ctx, `SELECT id FROM held_requests WHERE (SELECT NOT `+openHold+` FROM approvals WHERE id = held_requests.id) LIMIT 200`,
		[]any{s.now().UnixMicro()}, func(rows *sql.Rows) error {
			expired = append(expired, "")
			return rows.Scan(&expired[len(expired)-1])
		})
	if err != nil || len(expired) == 0 {
		return err
	}
	return s.Change(ctx, func(tx *Tx) (err error) {
		for _, id := range expired {
			err = cmp.Or(err, tx.dropRequest(id))
		}
		return err
	})
}
