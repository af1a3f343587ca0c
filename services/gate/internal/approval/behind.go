package approval

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/store"
)

// This file has the holds that go on without a person: once the hold that they wait behind has landed, or once no rule holds them any more.

// WaitBehind makes a hold wait for another. If only is set, it needs no decision of its own.
func WaitBehind(shown, first *pb.Approval, only bool) {
	shown.Behind, shown.ExpiresAt = first.GetId(), first.GetExpiresAt()
	if only {
		shown.State = store.Waiting
	}
}

// Below returns the held push to another branch that a push is stacked on, if that has all the changes which hold this one.
func Below(ctx context.Context, db *store.Store, shown *pb.Approval) (*pb.Approval, error) {
	update := shown.GetPlan().GetRefUpdate()
	if !update.GetPushed() {
		return nil, nil //nolint:nilnil // there is none
	}
	open, err := db.OpenHoldsOf(ctx, shown.GetCaller().GetId())
	if err != nil {
		return nil, err
	}
	for _, commit := range slices.Backward(update.GetCommits()) {
		at := slices.IndexFunc(open, func(held *pb.Approval) bool {
			lower := held.GetPlan().GetRefUpdate()
			return held.GetRepoUrl() == shown.GetRepoUrl() && lower.GetPushed() && lower.GetNewCommit() == commit.GetId() && !needsBranch(open, held, update.GetBranch())
		})
		if at >= 0 {
			below, err := db.WholeApproval(ctx, open[at].GetId())
			if err != nil || hasAllHeldChanges(below.GetPlan().GetRefUpdate(), shown) {
				return below, err
			}
			break
		}
	}
	return nil, nil //nolint:nilnil // there is none
}

// needsBranch reports whether a hold is on a branch, or waits for one that is. A push to that branch must not wait for it in turn.
func needsBranch(open []*pb.Approval, held *pb.Approval, branch string) bool {
	if held.GetPlan().GetRefUpdate().GetBranch() == branch {
		return true
	}
	at := slices.IndexFunc(open, func(first *pb.Approval) bool { return first.GetId() == held.GetBehind() })
	return at >= 0 && needsBranch(slices.Delete(slices.Clone(open), at, at+1), open[at], branch)
}

func hasAllHeldChanges(lower *pb.RefUpdate, shown *pb.Approval) bool {
	held, allNamed := heldPaths(shown.GetHolds())
	return allNamed && !slices.ContainsFunc(shown.GetPlan().GetRefUpdate().GetCommits(), func(commit *pb.PlannedCommit) bool {
		return slices.ContainsFunc(commit.GetFiles(), func(file *pb.PlannedFile) bool { return held[file.GetPath()] }) && !brings(lower, commit.GetId())
	})
}

// ErrStillHeld ends the attempt to perform a hold without a person.
var ErrStillHeld = errors.New("the write still needs a person")

// NeedsPersonAfterAll reports whether a push that waited for the branch below is still held, and only for files that its hold
// shows. The rule may be another: once the lower commits are on the forge, their files are gained.
func NeedsPersonAfterAll(w *facts.World, verdict *pb.Verdict) bool {
	if w.Call.Approved == nil || w.Call.ByPerson() || len(verdict.GetDeny()) > 0 || len(verdict.GetHold()) == 0 {
		return false
	}
	now, allNamed := heldPaths(verdict.GetHold())
	shown, _ := heldPaths(w.Call.Approved.Approval.GetHolds())
	maps.DeleteFunc(now, func(path string, _ bool) bool { return shown[path] })
	return allNamed && len(now) == 0
}

func (d *Desk) performWithFollowers(ctx context.Context, id string) error {
	followers, err := d.Store.Followers(ctx, id)
	err = cmp.Or(err, d.perform(ctx, id))
	for _, follower := range followers {
		err = cmp.Or(err, d.performWithFollowers(ctx, follower.GetId()))
	}
	return err
}

// Reconsider judges a pending hold afresh when its caller asks again. If nothing holds it any more, it
// performs it and returns its result. Whatever else happens, the hold stays as it is.
func (d *Desk) Reconsider(ctx context.Context, id string) *pb.WriteResult {
	if summary, err := d.Store.Approval(ctx, id); err != nil || summary.GetState() != store.Pending || summary.GetBehind() != "" {
		return nil
	}
	held, err := d.Store.HeldWrite(ctx, id)
	if err != nil || held.Approval.GetState() != store.Pending {
		return nil
	}
	call := callOf(held.Approval)
	call.Approved, held.Approval.DecidedBy, held.History = held, store.ByPolicy, nil
	if w := d.Sources.World(call).Serving(repoOf(held.Approval), held.Approval.GetRepo()); w != nil {
		if result, err := d.writeAgain(ctx, w, held.Request); err == nil && result.GetStatus() != store.Held {
			// An unchanged one has not closed the hold. If this fails, approving it will.
			_ = d.Store.Change(ctx, func(tx *store.Tx) error { return tx.Fulfil(id, result) })
			return result
		}
	}
	return nil
}
