// Package pipeline is the one path that every judged call takes, once the server has
// authenticated and validated it. This file has its steps, in order.
package pipeline

import (
	"cmp"
	"context"
	"errors"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/approval"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/store"
)

// Read lets a call that changes nothing see the world, if the policy allows it. The repo may be empty.
func Read[T any](ctx context.Context, p *Pipeline, w *facts.World, repo string, about *pb.Input, read func(*facts.World) (T, error)) (answer T, err error) {
	var decision audit.Decision
	defer func() { err = p.Audit.Fail(ctx, w, decision, err) }()
	if w, err = p.Scope(ctx, w, repo); err != nil {
		return answer, err
	}
	leave, err := p.admit(ctx, w, false)
	if err != nil {
		return answer, err
	}
	defer leave()
	if w, err = w.Refresh(ctx); err != nil {
		return answer, err
	}
	defer w.Close()
	if decision, err = p.decideAtOnce(ctx, w, about); err != nil {
		return answer, err
	}
	if err := p.Sources.Taint(ctx, w); err != nil {
		return answer, err
	}
	answer, err = read(w)
	return answer, p.noteRead(ctx, w, decision, err)
}

// Outcome is what came of a write. After a refusal it still has the decision.
type Outcome struct {
	audit.Decision
	// Result is nil for work that is only judged.
	Result *pb.WriteResult
	// charged is set if the budget has paid for it, and repeated if the result is an earlier call's.
	charged, repeated bool
}

// Write takes a request as far towards the forge as the policy and the call's mode let it.
// Live calls, dry runs, trials, checks and approved holds all enter here.
func (p *Pipeline) Write(ctx context.Context, w *facts.World, request ops.Request) (out Outcome, err error) {
	defer func() {
		if !w.Call.Reconsiders() && !errors.Is(err, approval.ErrStillHeld) { // Such a hold stays as it is.
			err = p.Audit.Fail(ctx, w, out.Decision, err)
		}
	}()
	job, flaw := describe(request)
	w, err = p.Scope(ctx, job.begin(w), request.Message.GetRepo())
	if err := cmp.Or(err, flaw); err != nil {
		return out, err
	}
	if job.key, err = idempotency(w, job); err != nil {
		return out, err
	}
	out, err = p.writeOnce(ctx, w, job)
	if redirect, ok := errors.AsType[*ops.Redirect](err); ok {
		w = w.Doing(redirect.Action)
		out, err = p.writeOnce(ctx, w, job)
	}
	if out.repeated && out.Result.GetStatus() == store.Held && err == nil {
		// What held it may be gone, as when a person has since called on the agent.
		out.Result = cmp.Or(p.Reconsider(ctx, out.Result.GetApprovalId()), out.Result)
	}
	return out, err
}

// Result is Write for callers that need only the answer.
func (p *Pipeline) Result(ctx context.Context, w *facts.World, request ops.Request) (*pb.WriteResult, error) {
	out, err := p.Write(ctx, w, request)
	return out.Result, err
}

// writeOnce answers a repeat with the first result, and plans a write again if it loses a race.
func (p *Pipeline) writeOnce(ctx context.Context, w *facts.World, job job) (out Outcome, err error) {
	leave, err := p.admitWrite(ctx, w, job)
	if err != nil {
		return out, err
	}
	defer leave()
	for attempts := job.attempts(); ; attempts-- {
		if result, err := p.earlierResult(ctx, w, job.key); result != nil || err != nil {
			return Outcome{Result: result, repeated: true}, err
		}
		if attempts == 0 {
			return out, fault.Conflict("someone else changed the same thing meanwhile, and nothing was done: fetch or read it again, then retry")
		}
		out, err = p.attempt(ctx, w, job)
		if !lostRace(err) {
			return out, err
		}
		job.charged = job.charged || out.charged
	}
}

func (p *Pipeline) attempt(ctx context.Context, w *facts.World, job job) (out Outcome, err error) {
	if w, err = w.RefreshForWrite(ctx, job.request.Stream != nil); err != nil {
		return out, err
	}
	defer w.Close()
	write, decision, err := p.judge(ctx, w, job) // Amend, plan, inspect, decide.
	if err != nil {
		return out, w.BlameHolds(ctx, job.intent.Branch, err)
	}
	defer write.Close()
	out.Decision = decision
	switch holds := decision.Verdict.GetHold(); {
	case job.intent.JudgeOnly:
		return out, p.Audit.Note(ctx, w, audit.Row(w, ResultOf(decision.Verdict), decision))
	case w.Call.Reconsiders() && ResultOf(decision.Verdict) != store.Allowed, approval.NeedsPersonAfterAll(w, decision.Verdict):
		return out, approval.ErrStillHeld
	case len(decision.Verdict.GetDeny()) > 0:
		return out, p.deny(ctx, w, decision)
	case write.Unchanged != nil || w.Call.Operation == "":
		out.Result, err = p.answerWithoutWriting(ctx, w, job, write, decision)
		return out, err
	case w.Call.Approved != nil && write.Behind != nil:
		return Outcome{Decision: decision, Result: approval.Answer(w, write.Behind)}, nil
	case w.Call.Approved != nil:
		if err := approval.Bind(ctx, w, write, holds); err != nil {
			return out, err
		}
	case len(holds) > 0 && w.Call.Mode == policy.Check:
		return out, p.denyHolds(ctx, w, decision)
	case len(holds) > 0 || write.Behind != nil:
		out.Result, err = p.hold(ctx, w, job, write, decision)
		return out, err
	}
	claimed, err := p.claim(ctx, w, job, write, decision) // No record, no write.
	if err != nil {
		return out, err
	}
	out.charged = true
	admission.Commit(ctx)
	out.Result, err = p.perform(ctx, w, write, claimed, warnings(decision.Verdict))
	return out, err
}
