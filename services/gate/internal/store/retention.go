package store

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
)

// actionRetention marks the record of a drop. Its operation id is the last seq whose payload went.
const actionRetention = "retention"

// historyLife is how long a caller's history is kept, and so the furthest back that a rule can look.
const historyLife = 90 * 24 * time.Hour

// Retention says how long closed things are kept. Zero keeps them for ever.
type Retention struct{ Audit, Approvals, Handoffs time.Duration }

// Prune removes what has served its time. It never touches what is still open.
func (s *Store) Prune(ctx context.Context, keep Retention) error {
	err := s.Change(ctx, func(tx *Tx) error {
		for _, step := range []struct {
			after time.Duration
			where string
		}{
			{time.Minute, `writes WHERE keep_until < $1`},
			{2 * time.Hour, `spending WHERE minute * 60000000 < $1`},
			{24 * time.Hour, `tokens WHERE purpose <> 'named' AND expires_at < $1`},
			{time.Minute, `oauth_flows WHERE expires_at < $1`},
			{24 * time.Hour, `vouchers WHERE expires_at < $1`},
			// An ended connection stays as long as a held write may have to be stopped on its account.
			{historyLife, `connections WHERE expires_at < $1`},
			{time.Minute, `grants WHERE owner NOT IN (SELECT owner FROM connections WHERE NOT ended AND expires_at > $1)
				AND owner NOT IN (SELECT caller_id FROM tokens WHERE NOT revoked AND expires_at > $1)`},
			{historyLife, `marks WHERE at < $1`},
			{historyLife, `pull_commits WHERE at < $1`},
			{keep.Approvals, `approvals WHERE ` + expiredHold + ` OR state NOT IN ('pending', 'waiting', 'approved') AND changed_at < $1`},
			{keep.Handoffs, `handoffs WHERE state = 'accepted' AND changed_at < $1`},
		} {
			if step.after == 0 {
				continue
			}
			if _, err := tx.Exec(`DELETE FROM `+step.where, tx.Now.Add(-step.after).UnixMicro()); err != nil {
				return err
			}
		}
		return nil
	})
	for more := keep.Audit > 0; more && err == nil; {
		err = s.Change(ctx, func(tx *Tx) (err error) {
			more, err = tx.dropPayloads(tx.Now.Add(-keep.Audit))
			return err
		})
	}
	return err
}

// dropPayloads drops the next run of old payloads, short enough not to hold writes up, and records that it did.
func (tx *Tx) dropPayloads(before time.Time) (more bool, err error) {
	const run = 10_000
	var from, end, stop int64
	if _, err := tx.One(`SELECT dropped, seq FROM chain`, nil, &from, &end); err != nil {
		return false, err
	}
	_, err = tx.One(`SELECT coalesce(min(seq), $2) FROM records WHERE seq > $1 AND seq < $2 AND (at >= $3
		OR operation IN (SELECT operation FROM writes WHERE lease_until IS NOT NULL)
		OR operation IN (SELECT id FROM approvals WHERE state = 'approved' OR state IN ('pending', 'waiting') AND expires_at > $4))`,
		[]any{from, min(from+run, end) + 1, before.UnixMicro(), tx.Now.UnixMicro()}, &stop)
	through := stop - 1
	if err != nil || through == from {
		return false, err
	}
	if _, err := tx.Exec(`UPDATE records SET payload = NULL WHERE seq > $1 AND seq <= $2`, from, through); err != nil {
		return false, err
	}
	if _, err := tx.Exec(`UPDATE chain SET dropped = $1`, through); err != nil {
		return false, err
	}
	e, err := newEntry(&pb.Record{
		Time: timestamppb.New(tx.Now), Result: Done, Action: actionRetention, OperationId: strconv.FormatInt(through, 10),
		Payload: &pb.Payload{Detail: fmt.Sprintf("dropped the payloads of records %d to %d", from+1, through)},
	})
	tx.entries = append(tx.entries, e)
	return through == from+run, err
}
