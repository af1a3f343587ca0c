package pipeline

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/recovery"
	"forgegate/services/gate/internal/store"
)

// Pipeline is shared by all calls.
type Pipeline struct {
	Sources  *facts.Sources
	Store    *store.Store
	Audit    *audit.Log
	Recovery *recovery.Recovery
	// Announce is told of each new hold, and must not block.
	Announce func(held *pb.Approval, url string)
	// Reconsider performs a pending hold if no rule holds it any more, and then returns its result.
	Reconsider func(ctx context.Context, id string) *pb.WriteResult

	// waiting counts the calls of each forge, by its name.
	waiting sync.Map // string → *atomic.Int32
}

// Scope moves a call into a repository, unless repo is empty. It refuses one outside the
// caller's scope before the forge hears of it. The world is never nil, so that an error can be recorded.
func (p *Pipeline) Scope(ctx context.Context, w *facts.World, repo string) (*facts.World, error) {
	if repo == "" {
		return w, nil
	}
	there, err := w.In(repo)
	if err != nil {
		return w, err
	}
	if violations := there.Rules.ScopeViolations(there.Name); len(violations) > 0 {
		return there, p.denyEarly(ctx, there, violations)
	}
	return there.Authorize(ctx)
}

// denyEarly refuses a call before anything is looked up.
func (p *Pipeline) denyEarly(ctx context.Context, w *facts.World, violations []*pb.Violation) error {
	input := w.Input()
	input.Write = policy.Writes(w.Call.Action)
	return p.Audit.Deny(ctx, w, audit.Decision{Input: input, Verdict: &pb.Verdict{Deny: violations}})
}

// admit refuses an action that is not among the caller's tools, and queues the call.
func (p *Pipeline) admit(ctx context.Context, w *facts.World, writes bool) (leave func(), err error) {
	if violations := w.Rules.ToolViolations(w.Call.Action, writes); len(violations) > 0 {
		return nil, p.denyEarly(ctx, w, violations)
	}
	return p.queue(w)
}

// admitWrite is admit for a write, which also waits for all of its data, and then for this gate's other writes to its branch.
func (p *Pipeline) admitWrite(ctx context.Context, w *facts.World, job job) (leave func(), err error) {
	if job.intent.JudgeOnly {
		return p.queue(w) // Its verdict says whether it is among the tools.
	}
	dequeue, err := p.admit(ctx, w, true)
	if err != nil {
		return nil, err
	}
	// No lock may be held while a client is read.
	if stream := job.request.Stream; stream != nil {
		if err := stream.Await(ctx); err != nil {
			dequeue()
			return nil, err
		}
	}
	if !job.intent.Moves || w.Call.Operation == "" {
		return dequeue, nil
	}
	unlock, err := w.LockBranch(ctx, job.intent.Branch)
	if err != nil {
		dequeue()
		return nil, err
	}
	return func() {
		unlock()
		dequeue()
	}, nil
}

// queue counts the call against its forge, which gets only a share of the gate, so that one that hangs stalls no other.
func (p *Pipeline) queue(w *facts.World) (leave func(), err error) {
	if w.Key == "" {
		return func() {}, nil
	}
	name, share := w.ForgeName(), admission.MaxCalls/(len(p.Sources.Forges)+1)
	counter, _ := p.waiting.LoadOrStore(name, new(atomic.Int32))
	calls := counter.(*atomic.Int32)
	if int(calls.Add(1)) > share {
		calls.Add(-1)
		return nil, fault.Later(time.Second, "%d calls are waiting for the forge %s, which is its limit", share, name)
	}
	return func() { calls.Add(-1) }, nil
}
