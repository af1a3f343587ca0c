package pipeline

import (
	"errors"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/store"
)

// maxAttempts bounds how often a write is planned after it lost a race.
const maxAttempts = 20

// job is a request for a write, with all that is known of it before it is planned.
type job struct {
	request ops.Request
	op      ops.Operation
	intent  ops.Intent
	// key is zero for work that is only judged.
	key store.Idempotency
	// charged is set once an earlier attempt has been counted against the budget.
	charged bool
}

func describe(request ops.Request) (j job, err error) {
	j.request = request
	if j.op, err = ops.For(request.Message); err != nil {
		return j, err
	}
	j.intent, err = j.op.Describe(request)
	if request.Message.GetRepo() == "" {
		_, err = names.ParseRepo("")
	}
	return j, err
}

// begin gives the call the job's action and mode, and an operation id if it may reach the forge.
func (j job) begin(w *facts.World) *facts.World {
	call := w.Call
	call.Action = j.intent.Action
	if r, ok := j.request.Message.(interface{ GetDryRun() bool }); ok && r.GetDryRun() && call.Mode == policy.Live {
		call.Mode = policy.DryRun
	}
	pretends := call.Mode == policy.DryRun || call.Mode == policy.Trial || j.intent.JudgeOnly
	if !pretends && call.Operation == "" {
		call.Operation = facts.NewID()
	}
	return w.As(call)
}

func (j job) attempts() int {
	if j.request.Stream != nil {
		return 1
	}
	return maxAttempts
}

func lostRace(err error) bool {
	return errors.Is(err, store.ErrClaimed) || errors.Is(err, fault.ErrStale)
}

// budget is what the write is charged against. It is nil once an earlier attempt or the hold has paid.
func (j job) budget(w *facts.World, write *ops.Write, input *pb.Input) *store.Budget {
	if j.charged || w.Call.Approved != nil {
		return nil
	}
	budget := Budget(w)
	budget.Posts = int(input.GetPosts())
	if closing, limit := write.Facts.GetHistory(), w.Rules.CloseLimit(); closing != nil && int(closing.GetClosedOfOthers()) < limit && w.Call.Operation != "" {
		budget.CloseLimit = limit
	}
	return budget
}

// Budget returns the caller's budget for the call's action.
func Budget(w *facts.World) *store.Budget {
	total, action := w.Rules.Budget(w.Call.Action)
	return &store.Budget{Total: total, Action: action}
}
