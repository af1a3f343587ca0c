package store

import (
	"database/sql"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// Budget is how many writes an hour a caller may make, in all and of one action.
// A negative number is no limit.
type Budget struct{ Total, Action int }

// Admit refuses a write by a caller who is paused, or who has spent the budget.
// Writes are counted by the minute, and count until their minute is an hour past,
// so no hour ever holds more than the budget.
func (tx *Tx) Admit(decision *pb.Record, budget *Budget) error {
	if err := tx.checkPause(decision); err != nil || budget == nil {
		return err
	}
	var total, action int
	_, err := tx.One(`SELECT coalesce(sum(writes), 0), coalesce(sum(CASE WHEN action = $1 THEN writes END), 0) FROM spending WHERE caller = $2 AND minute >= $3`,
		[]any{decision.GetAction(), decision.GetCaller(), tx.minute() - 60}, &total, &action)
	switch {
	case err != nil:
		return err
	case budget.Total >= 0 && total >= budget.Total:
		return tx.overBudget(decision.GetCaller(), "", budget.Total)
	case budget.Action >= 0 && action >= budget.Action:
		return tx.overBudget(decision.GetCaller(), decision.GetAction(), budget.Action)
	}
	return nil
}

func (tx *Tx) minute() int64 { return tx.Now.Unix() / 60 }

func (tx *Tx) spend(decision *pb.Record, budget *Budget) error {
	if budget == nil {
		return nil
	}
	_, err := tx.Exec(`INSERT INTO spending VALUES ($1, $2, $3, 1) ON CONFLICT (caller, minute, action) DO UPDATE SET writes = spending.writes + 1`,
		decision.GetCaller(), tx.minute(), decision.GetAction())
	return err
}

// overBudget says when there will be room again: an hour after the minute that holds the limit-th newest write.
func (tx *Tx) overBudget(caller, action string, limit int) error {
	newer, blocking := 0, tx.minute()
	err := tx.Each(`SELECT minute, writes FROM spending WHERE caller = $1 AND minute >= $2 AND $3 IN ('', action) ORDER BY minute DESC`,
		[]any{caller, tx.minute() - 60, action}, func(rows *sql.Rows) error {
			if newer >= limit {
				return nil
			}
			var writes int
			err := rows.Scan(&blocking, &writes)
			newer += writes
			return err
		})
	if err != nil {
		return err
	}
	free, what := time.Unix((blocking+61)*60, 0).UTC(), "writes"
	if action != "" {
		what = action + " calls"
	}
	wait := free.Sub(tx.Now).Round(time.Second)
	return &fault.Error{Code: codes.PermissionDenied, RetryAfter: wait, Violations: []*pb.Violation{{
		Rule:    "budget",
		Message: fmt.Sprintf("you have used your budget of %d %s an hour", limit, what),
		Fix:     fmt.Sprintf("Retry after %s (in %s), or ask a person to raise `budgets` in the settings.", free.Format(time.RFC3339), wait),
	}}}
}
