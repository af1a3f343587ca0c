package store

import (
	"cmp"
	"errors"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// The states of an approval, beside Done. This file has the moves between them.
const (
	// Pending needs a person, and Waiting only the hold that it is behind.
	Pending  = "pending"
	Waiting  = "waiting"
	Approved = "approved"

	Rejected   = "rejected"
	Expired    = "expired"
	Stopped    = "stopped"
	Superseded = "superseded"
	Withdrawn  = "withdrawn"
)

// ByPolicy stands for the approver of a write that goes on without a person, since no rule holds it once its turn has come.
const ByPolicy = "the policy"

// These are conditions on a row of approvals, in which $1 is the time and $2 an id.
const (
	// An openHold may still be performed.
	openHold    = `(state = 'approved' OR state IN ('pending', 'waiting') AND expires_at > $1)`
	expiredHold = `state IN ('pending', 'waiting') AND expires_at <= $1`
	// notInFlight holds if the write has not been sent, or has failed.
	notInFlight = `NOT EXISTS (SELECT 1 FROM writes WHERE lease_until IS NOT NULL AND operation = approvals.id)`
	isBehind    = `behind = $2 AND behind <> ''`
)

// Approve approves a pending hold. It fails with ErrClaimed in any other state.
func (tx *Tx) Approve(id, by string) error {
	return tx.changeHold(id, `state = CASE behind WHEN '' THEN 'approved' ELSE 'waiting' END, decided_by = $3`, `state = 'pending' AND expires_at > $1`, by)
}

// Reject rejects a hold, even an approved one. It fails with ErrClaimed if the hold is closed or its write is in flight.
func (tx *Tx) Reject(id, by, reason string) error {
	return tx.changeHold(id, `state = 'rejected', decided_by = $3, reason = $4`, openHold+` AND `+notInFlight, by, []byte(reason))
}

// Withdraw is Reject by the hold's own caller.
func (tx *Tx) Withdraw(id string) error {
	return tx.changeHold(id, `state = 'withdrawn', reason = NULL`, openHold+` AND `+notInFlight)
}

// Supersede closes a hold in favour of a newer write, unless it is closed or in flight. If that write is held too, those behind it wait for that.
func (tx *Tx) Supersede(id, newer string, held bool) error {
	open, err := tx.One(`SELECT 1 FROM approvals WHERE id = $2 AND `+openHold+` AND `+notInFlight, []any{tx.Now.UnixMicro(), id}, new(int))
	if open && held {
		_, err = tx.Exec(`UPDATE approvals SET behind = $3 WHERE `+isBehind+` AND `+openHold, tx.Now.UnixMicro(), id, newer)
	}
	if !open || err != nil {
		return err
	}
	return tx.changeHold(id, `state = 'superseded', reason = $3`, `TRUE`, []byte("the newer write "+newer+" took its place"))
}

// Reopen makes a hold that only waited need a person after all. It fails with ErrClaimed if it is closed or in flight.
func (tx *Tx) Reopen(id string) error {
	return tx.changeHold(id, `state = 'pending', decided_by = ''`, `state = 'approved' AND `+notInFlight)
}

// Postpone makes an approved hold wait behind another. It fails with ErrClaimed if either is closed.
func (tx *Tx) Postpone(id, behind string) error {
	if err := tx.checkOpen(behind); err != nil {
		return err
	}
	return tx.changeHold(id, `state = 'waiting', behind = $3`, `state = 'approved' AND `+notInFlight, behind)
}

// checkOpen fails with ErrClaimed if there is an id, and its hold has closed.
func (tx *Tx) checkOpen(id string) error {
	if id == "" {
		return nil
	}
	if open, err := tx.One(`SELECT 1 FROM approvals WHERE id = $2 AND `+openHold, []any{tx.Now.UnixMicro(), id}, new(int)); !open {
		return cmp.Or(err, ErrClaimed)
	}
	return nil
}

// Conclude sets the state of an approved hold that has not landed. It fails with ErrClaimed if the hold is
// closed or its write is in flight: then that write's outcome settles it.
func (tx *Tx) Conclude(id, state, reason string) error {
	return tx.changeHold(id, `state = $3, reason = $4`, `state = 'approved' AND `+notInFlight, state, []byte(reason))
}

// Fulfil closes as done a hold whose work is on the forge already. It leaves alone one that a person or its caller has ended.
func (tx *Tx) Fulfil(id string, result *pb.WriteResult) error {
	unlanded, err := tx.One(`SELECT 1 FROM approvals WHERE id = $1 AND state IN ('pending', 'waiting', 'approved', 'superseded') AND `+notInFlight, []any{id}, new(int))
	if !unlanded {
		return err
	}
	return tx.closeAsDone(id, result)
}

// closeAsDone closes the approval of a write that has landed.
func (tx *Tx) closeAsDone(id string, result *pb.WriteResult) error {
	n, err := tx.Exec(`UPDATE approvals SET state = 'done', reason = NULL, result = $2, changed_at = $3 WHERE id = $1 AND state <> 'done'`,
		id, Column{result}, tx.Now.UnixMicro())
	if n == 0 {
		return err
	}
	return cmp.Or(tx.keepPromises(id), tx.releaseFollowers(id), tx.dropRequest(id))
}

// releaseFollowers dates them back, so that they are performed without a rest.
func (tx *Tx) releaseFollowers(id string) error {
	_, err := tx.Exec(`UPDATE approvals SET behind = '', changed_at = 0, state = CASE state WHEN 'waiting' THEN 'approved' ELSE state END
		WHERE `+isBehind+` AND `+openHold, tx.Now.UnixMicro(), id)
	return err
}

// changeHold runs an update in which $1 is the time and $2 the id. If that closes the hold, it stops those behind it, and behind them.
func (tx *Tx) changeHold(id, set, where string, args ...any) error {
	n, err := tx.Exec(`UPDATE approvals SET changed_at = $1, `+set+` WHERE id = $2 AND `+where, append([]any{tx.Now.UnixMicro(), id}, args...)...)
	if n == 0 {
		return cmp.Or(err, ErrClaimed)
	}
	if err := tx.checkOpen(id); !errors.Is(err, ErrClaimed) {
		return err
	}
	for {
		var follower string
		if found, err := tx.One(`SELECT id FROM approvals WHERE `+isBehind+` AND `+openHold, []any{tx.Now.UnixMicro(), id}, &follower); !found {
			return cmp.Or(err, tx.dropRequest(id))
		}
		if err := tx.changeHold(follower, `state = 'stopped', reason = $3`, `TRUE`, []byte("it waited for approval "+id+", which did not land, so nothing was done")); err != nil {
			return err
		}
	}
}

// ErrApprovalExpired stops an approved write that could not be sent in time.
var ErrApprovalExpired = fault.Conflict("it was approved, but could not be performed before it expired, so nothing was done; the agent can ask again")

// checkApproved fails unless a hold is approved, or may be pending and is, and has not expired.
func (tx *Tx) checkApproved(id string, mayBePending bool) error {
	var state string
	var expires int64
	_, err := tx.One(`SELECT state, expires_at FROM approvals WHERE id = $1`, []any{id}, &state, &expires)
	switch {
	case err != nil:
		return err
	case state == Done:
		return ErrClaimed
	case state != Approved && (state != Pending || !mayBePending):
		return fault.Conflict("approval %s is %s", id, state)
	case expires <= tx.Now.UnixMicro():
		return ErrApprovalExpired
	}
	return nil
}
