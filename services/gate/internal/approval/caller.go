package approval

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

// This file has what the caller of a held write is told, and can do.

// Answer is the result of a held write.
func Answer(w *facts.World, held *pb.Approval) *pb.WriteResult {
	result := &pb.WriteResult{
		Status: store.Held, ApprovalId: held.GetId(), ApprovalUrl: link(w, held), Holds: fault.Brief(held.GetHolds()),
		Note: "Nothing is done yet: this waits for a person. Give them approval_url, and call get_approval for the outcome.",
	}
	if held.GetState() == store.Waiting {
		result.Note, result.Holds = waitsBehind(held), nil
	}
	return result
}

func waitsBehind(held *pb.Approval) string {
	return "Nothing is done yet: this builds on the write that waits for approval " + held.GetBehind() +
		". It goes on once a person has approved that, with no further call of yours."
}

// link leads to the page on which a person is needed.
func link(w *facts.World, held *pb.Approval) string {
	if held.GetState() == store.Waiting {
		return w.ConsoleURL("/approvals/" + held.GetBehind())
	}
	return w.ConsoleURL("/approvals/" + held.GetId())
}

// stateFor spares a caller the difference between waiting for a person, and for a hold that does.
func stateFor(held *pb.Approval) string {
	if held.GetState() == store.Waiting {
		return store.Pending
	}
	return held.GetState()
}

// Outcome tells an agent what became of its hold. Without an id, it lists those that are open.
func (d *Desk) Outcome(ctx context.Context, w *facts.World, req *pb.GetApprovalRequest) (*pb.GetApprovalResponse, error) {
	id := req.GetApprovalId()
	if id == "" {
		return d.listOwn(ctx, w, req.GetPageToken())
	}
	held, err := d.Own(ctx, w, id)
	if err == nil && (held.GetState() == store.Pending || held.GetState() == store.Expired) {
		err = d.closeIfLanded(ctx, held)
	}
	if err == nil {
		held, err = d.awaitClosed(ctx, id, time.Duration(req.GetWaitSeconds())*time.Second)
	}
	if err != nil {
		return nil, err
	}
	answer := &pb.GetApprovalResponse{State: stateFor(held), Reason: held.GetReason(), Result: held.GetResult()}
	switch held.GetState() {
	case store.Pending:
		answer.Reason, answer.ApprovalUrl, answer.ExpiresAt = "Nothing is done yet: no person has decided.", link(w, held), held.GetExpiresAt()
	case store.Waiting:
		answer.Reason, answer.ApprovalUrl, answer.ExpiresAt = waitsBehind(held), link(w, held), held.GetExpiresAt()
	case store.Expired:
		answer.Reason = "Nobody decided in time, and nothing was done. Ask again if it is still wanted."
	}
	// A hold's state tells nothing of the repository. Its labels, a warning, or the error that stopped it can.
	if held.GetState() == store.Stopped || len(held.GetResult().GetLabels())+len(held.GetResult().GetWarnings()) > 0 {
		return answer, d.taint(ctx, w, held)
	}
	return answer, nil
}

// Own returns a hold of the caller's. Another's is not found.
func (d *Desk) Own(ctx context.Context, w *facts.World, id string) (*pb.Approval, error) {
	if err := names.Plain("approval_id", id); err != nil {
		return nil, err
	}
	held, err := d.Store.Approval(ctx, id)
	if err == nil && held.GetCaller().GetId() != w.Call.Caller.GetId() {
		return nil, store.NoApproval(id)
	}
	return held, err
}

// A page of a caller's holds stays under what MCP clients cut off.
const pageHolds, maxSummaryBytes = 40, 300

func (d *Desk) listOwn(ctx context.Context, w *facts.World, after string) (*pb.GetApprovalResponse, error) {
	if names.Optional(names.Plain, "page_token", after) != nil {
		return nil, fault.ErrPageToken
	}
	holds, err := d.Store.OpenHoldsOf(ctx, w.Call.Caller.GetId())
	holds = slices.DeleteFunc(holds, func(held *pb.Approval) bool { return after != "" && held.GetId() >= after })
	answer := &pb.GetApprovalResponse{}
	if len(holds) == 0 {
		answer.Reason = "None of your writes waits."
	} else if len(holds) > pageHolds {
		holds, answer.NextPageToken = holds[:pageHolds], holds[pageHolds-1].GetId()
	}
	for _, held := range holds {
		err = cmp.Or(err, d.taint(ctx, w, held)) // A summary may outlast the caller's memory of the repository.
		answer.Holds = append(answer.Holds, &pb.OwnHold{
			ApprovalId: held.GetId(), State: stateFor(held), Repo: held.GetRepo(), Summary: fault.Elide(held.GetSummary(), maxSummaryBytes),
			ApprovalUrl: link(w, held), ExpiresAt: held.GetExpiresAt(), Behind: held.GetBehind(),
		})
	}
	return answer, err
}

func (d *Desk) taint(ctx context.Context, w *facts.World, held *pb.Approval) error {
	there, err := w.At(repoOf(held), held.GetRepo())
	if err == nil {
		there, err = there.Authorize(ctx)
	}
	if err == nil {
		there, err = there.Refresh(ctx)
	}
	if err != nil {
		return d.Sources.TaintWith(ctx, w, repoOf(held)) // It is not known to be public.
	}
	return d.Sources.Taint(ctx, there)
}

// Withdraw closes a hold for its caller.
func Withdraw(tx *store.Tx, held *pb.Approval) error {
	err := tx.Withdraw(held.GetId())
	switch {
	case !errors.Is(err, store.ErrClaimed):
		return err
	case held.GetState() == store.Withdrawn:
		return nil
	case Open(held):
		return fault.Conflict("approval %s is decided and under way, so nothing was withdrawn: get_approval tells the outcome", held.GetId())
	}
	return decidedAlready(held)
}
