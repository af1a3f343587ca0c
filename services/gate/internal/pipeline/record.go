package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/approval"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/store"
)

// This file makes each kind of decision durable.

// noteRead records an allowed read off the request path, with its failure if it had one.
func (p *Pipeline) noteRead(ctx context.Context, w *facts.World, decision audit.Decision, failure error) error {
	if fault.Is(failure, codes.PermissionDenied) {
		return failure // It is recorded as refused.
	}
	row := audit.Row(w, store.Allowed, decision)
	if failure == nil {
		return p.Audit.Report(ctx, w, p.Audit.Note(context.WithoutCancel(ctx), w, row))
	}
	failure = p.Audit.Report(ctx, w, failure)
	p.Audit.NoteFailure(context.WithoutCancel(ctx), w, row, failure)
	return failure
}

// ErrUnchanged is how a change tells Update that it has written nothing, since an earlier call did the same.
var ErrUnchanged = fault.New(codes.AlreadyExists, "this was done before")

// Update makes a change to the gate's own state, such as a handoff, if the policy allows it.
// The change and its row in the audit log, whose detail is the subject, are durable together.
func (p *Pipeline) Update(ctx context.Context, w *facts.World, subject string, about *pb.Input, change func(*store.Tx, *pb.Record) error) error {
	leave, err := p.admit(ctx, w, false)
	if err != nil {
		return err
	}
	defer leave()
	decision, err := p.decideAtOnce(ctx, w, about)
	if err != nil {
		return err
	}
	row := audit.Row(w, store.Allowed, decision)
	row.Payload.Detail = w.Mask(subject)
	err = p.Store.Change(ctx, func(tx *store.Tx) error { return change(tx, row) }, row)
	if errors.Is(err, ErrUnchanged) {
		err = p.Audit.Note(ctx, w, row)
	}
	return p.Audit.Fail(ctx, w, decision, err)
}

// answerWithoutWriting answers a write that would change nothing, a dry run or a trial.
// The last two are refused where the live call would be.
func (p *Pipeline) answerWithoutWriting(ctx context.Context, w *facts.World, j job, write *ops.Write, decision audit.Decision) (*pb.WriteResult, error) {
	result, row := proto.CloneOf(write.Unchanged), audit.Row(w, store.Allowed, decision)
	summary, holds := w.Mask(write.Summary), decision.Verdict.GetHold()
	switch {
	case result != nil:
		result.Status = "unchanged"
	case len(holds) > 0:
		if err := approval.CheckStorable(w, j.request.Message, decision.Input.GetSecrets()); err != nil {
			return nil, err
		}
		row = audit.Row(w, store.Held, decision)
		result = &pb.WriteResult{Status: "dry_run", Holds: fault.Brief(holds), Note: "Nothing was done. This would wait for a person: " + summary}
	case write.Behind != nil:
		result = &pb.WriteResult{Status: "dry_run", Note: "Nothing was done. This would wait for approval " + write.Behind.GetId() + ", which makes its branch: " + summary}
	default:
		result = &pb.WriteResult{Status: "dry_run", Labels: decision.Input.GetLabels(), Note: "Nothing was done. This would be allowed: " + summary}
	}
	if write.Unchanged == nil {
		if err := p.Store.Change(ctx, func(tx *store.Tx) error { return tx.Admit(row, j.budget(w, write, decision.Input)) }); err != nil {
			return nil, err
		}
	}
	result.Warnings, row.Payload.Made = warnings(decision.Verdict), result
	return result, p.Audit.Note(ctx, w, row)
}

// hold stores the write whole, for a person to decide or until its branch is there.
func (p *Pipeline) hold(ctx context.Context, w *facts.World, j job, write *ops.Write, decision audit.Decision) (*pb.WriteResult, error) {
	if err := approval.CheckStorable(w, j.request.Message, decision.Input.GetSecrets()); err != nil {
		return nil, err
	}
	shown, err := approval.Prepare(ctx, w, write, decision)
	if err != nil {
		return nil, err
	}
	if below, err := approval.Below(ctx, p.Store, shown); err != nil {
		return nil, err
	} else if below != nil {
		approval.WaitBehind(shown, below, true)
	}
	request, err := j.op.Storable(ctx, j.request, write)
	if err != nil {
		return nil, err
	}
	held, err := store.NewHold(ctx, j.key, shown, request)
	if err != nil {
		return nil, err
	}
	earlier, err := w.OpenHolds(ctx, write.Plan.GetRefUpdate().GetBranch())
	if write.Behind != nil {
		earlier, err = p.Store.Followers(ctx, write.Behind.GetId())
	}
	if err != nil {
		return nil, err
	}
	row := audit.Row(w, store.Held, decision)
	row.Payload.Detail = shown.GetSummary()
	err = p.Store.Change(ctx, func(tx *store.Tx) error {
		err := tx.AddHold(held, row, j.budget(w, write, decision.Input))
		for _, older := range earlier {
			if err == nil && approval.Supersedes(write.Plan, true, older) {
				err = tx.Supersede(older.GetId(), shown.GetId(), true)
			}
		}
		return err
	}, row)
	if err != nil {
		return nil, err
	}
	p.Audit.Line(ctx, w, slog.LevelInfo, "held", slog.String("operation", shown.GetId()))
	result := approval.Answer(w, shown)
	result.Warnings = warnings(decision.Verdict)
	if shown.GetState() == store.Pending {
		p.Announce(shown, result.GetApprovalUrl())
	}
	return result, nil
}

// claim checks pause and budget, takes the idempotency key and appends the decision, in one transaction.
func (p *Pipeline) claim(ctx context.Context, w *facts.World, j job, write *ops.Write, decision audit.Decision) (*store.Write, error) {
	row, in := audit.Row(w, store.Allowed, decision), decision.Input
	row.Payload.Detail = w.Mask(write.Summary)
	claimed := store.NewWrite(j.key, w.Key, write.Plan, audit.Following(row, &pb.Payload{
		Input:   &pb.Input{Caller: in.GetCaller(), Branch: in.GetBranch()},
		TraceId: w.Call.Trace, ApprovedBy: row.GetPayload().GetApprovedBy(), Change: w.Change(write.Plan, write.Replaced),
	}))
	claimed.History, claimed.Invitation, claimed.Awaited = write.History, write.Invitation, func() bool { return ctx.Err() == nil }
	budget := j.budget(w, write, decision.Input)
	return claimed, p.Store.Change(ctx, func(tx *store.Tx) error { return tx.Claim(claimed, budget) }, row)
}

// performTimeout bounds a write to the forge, the largest push included.
const performTimeout = 15 * time.Minute

// perform sends the plan to the forge and records the outcome. A caller that hangs up does not stop it halfway.
func (p *Pipeline) perform(ctx context.Context, w *facts.World, write *ops.Write, claimed *store.Write, warnings []string) (*pb.WriteResult, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), performTimeout)
	defer cancel()
	result, err := p.Recovery.Send(ctx, w, claimed, warnings, func() (*pb.WriteResult, error) {
		step, err := ops.StepOf(write.Plan)
		if err != nil {
			return nil, err
		}
		return step.Apply(ctx, ops.Destination{Forge: p.Sources.Writer(w), Repo: w.Repo, Key: w.Key, Objects: write.Content.Objects}, write.Plan)
	})
	if lostRace(err) {
		return nil, err
	}
	if err == nil {
		// If this fails, those holds close when someone decides them.
		_ = approval.Overtake(ctx, p.Store, w, write.Plan)
	}
	return result, p.Audit.Report(ctx, w, err) // The outcome is its row.
}
