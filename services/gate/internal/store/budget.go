package store

import (
	"cmp"
	"database/sql"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// Budget is what a write is charged against.
type Budget struct {
	// Total is how many posts an hour the caller may cause, and Action how many calls of this action. A negative number is no limit.
	Total, Action int
	// Posts is how many this write causes. It counts as one at least.
	Posts int
	// CloseLimit, if set, is a number of others' issues that the policy took the caller not to have closed in the last hour.
	CloseLimit int
}

// furtherPosts is the action under which the posts of a write are counted, beyond the first.
const furtherPosts = "+"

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
	case budget.Total > 0 && budget.Posts > budget.Total:
		return fault.Refuse(&pb.Violation{
			Rule: "budget", Message: fmt.Sprintf("this would cause %d posts, and your budget is %d writes an hour", budget.Posts, budget.Total),
			Fix: "Refer to fewer issues, send fewer comments or commits at once, or ask a person to raise `budgets` in the settings.",
		})
	case budget.Total >= 0 && total+max(budget.Posts, 1) > budget.Total:
		return tx.overBudget(decision.GetCaller(), "", budget.Total, max(budget.Posts, 1))
	case budget.Action >= 0 && action >= budget.Action:
		return tx.overBudget(decision.GetCaller(), decision.GetAction(), budget.Action, 1)
	case budget.CloseLimit > 0:
		// Concurrent calls may have reached the limit since the policy decided.
		if closed, err := tx.closedLately(decision.GetCaller(), tx.Now); closed >= budget.CloseLimit || err != nil {
			return cmp.Or(err, ErrClaimed)
		}
	}
	return nil
}

func (tx *Tx) minute() int64 { return tx.Now.Unix() / 60 }

func (tx *Tx) spend(decision *pb.Record, budget *Budget) error {
	if budget == nil {
		return nil
	}
	const add = `INSERT INTO spending VALUES ($1, $2, $3, $4) ON CONFLICT (caller, minute, action) DO UPDATE SET writes = spending.writes + $4`
	_, err := tx.Exec(add, decision.GetCaller(), tx.minute(), decision.GetAction(), 1)
	if err == nil && budget.Posts > 1 {
		_, err = tx.Exec(add, decision.GetCaller(), tx.minute(), furtherPosts, budget.Posts-1)
	}
	return err
}

// overBudget says when there will be room again for so many posts: an hour after the minute of the newest write that must make way.
func (tx *Tx) overBudget(caller, action string, limit, posts int) error {
	newer, blocking := 0, tx.minute()
	err := tx.Each(`SELECT minute, writes FROM spending WHERE caller = $1 AND minute >= $2 AND $3 IN ('', action) ORDER BY minute DESC`,
		[]any{caller, tx.minute() - 60, action}, func(rows *sql.Rows) error {
			if newer > limit-posts {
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
	used := fmt.Sprintf("you have used your budget of %d %s an hour", limit, what)
	if posts > 1 {
		used = fmt.Sprintf("this would cause %d posts, more than is left of your budget of %d writes an hour", posts, limit)
	}
	wait := free.Sub(tx.Now).Round(time.Second)
	return &fault.Error{Code: codes.PermissionDenied, RetryAfter: wait, Violations: []*pb.Violation{{
		Rule:    "budget",
		Message: used,
		Fix:     fmt.Sprintf("Retry after %s (in %s), or ask a person to raise `budgets` in the settings.", free.Format(time.RFC3339), wait),
	}}}
}
