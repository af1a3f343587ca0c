package approval

import (
	"cmp"
	"context"
	"slices"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/store"
)

// This file closes the holds that a branch has left behind, so that no person is asked about them.

// Supersedes reports whether a newer write takes the place of an open hold. A held push can land only on
// the commit that it started from, so any write that lands ends it. One that is held too does so if it is a push.
// A held commit_files is built afresh on whatever head it finds, and stays. Of two pull requests that wait for one branch, the newer counts.
func Supersedes(newer *pb.Plan, held bool, older *pb.Approval) bool {
	if pull, earlier := newer.GetNewPullRequest(), older.GetPlan().GetNewPullRequest(); pull != nil && earlier != nil {
		return pull.GetHead() == earlier.GetHead() && pull.GetBase() == earlier.GetBase()
	}
	update := newer.GetRefUpdate()
	return older.GetPlan().GetRefUpdate().GetPushed() && update != nil && (!held || update.GetPushed())
}

// Overtake closes the caller's holds on a branch that the call has just moved: as done if their commits came along, and else as superseded.
func Overtake(ctx context.Context, db *store.Store, w *facts.World, plan *pb.Plan) error {
	update := plan.GetRefUpdate()
	if update == nil {
		return nil
	}
	holds, err := db.Unlanded(ctx, w.Call.Caller.GetId(), w.Key.Branch(update.GetBranch()))
	holds = slices.DeleteFunc(holds, func(held *pb.Approval) bool { return !Supersedes(plan, false, held) })
	if len(holds) == 0 {
		return err
	}
	return db.Change(ctx, func(tx *store.Tx) (err error) {
		for _, held := range holds {
			if older := held.GetPlan().GetRefUpdate(); brings(update, older.GetNewCommit()) {
				err = cmp.Or(err, tx.Fulfil(held.GetId(), landedAnyway(ops.Moved(w.Key, older))))
			} else {
				err = cmp.Or(err, tx.Supersede(held.GetId(), w.Call.Operation, false))
			}
		}
		return err
	})
}

func brings(update *pb.RefUpdate, commit string) bool {
	return update.GetNewCommit() == commit || slices.ContainsFunc(update.GetCommits(), func(c *pb.PlannedCommit) bool { return c.GetId() == commit })
}

// LandedEvery is how often CloseLanded is due, and how old a hold must be for it.
const LandedEvery = 10 * time.Minute

// CloseLanded closes the pending holds whose work has reached their branch round the gate.
func (d *Desk) CloseLanded(ctx context.Context) error {
	const newest = 200
	pending, err := d.Store.Approvals(ctx, store.Pending, "z", newest)
	for _, held := range pending {
		if d.Sources.Now().Sub(held.GetCreatedAt().AsTime()) >= LandedEvery {
			err = cmp.Or(err, d.closeIfLanded(ctx, held))
		}
	}
	return err
}

// closeIfLanded does not wait long for the forge, since a hold can be followed while that is down.
func (d *Desk) closeIfLanded(ctx context.Context, held *pb.Approval) (err error) {
	w, update := d.Sources.World(callOf(held)).Serving(repoOf(held), held.GetRepo()), held.GetPlan().GetRefUpdate()
	if w == nil || update == nil {
		return nil
	}
	if !update.GetPushed() {
		if held, err = d.Store.WholeApproval(ctx, held.GetId()); err != nil {
			return err
		}
	}
	brief, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if result := landed(brief, w, held.GetPlan()); result != nil {
		return d.Store.Change(ctx, func(tx *store.Tx) error { return tx.Fulfil(held.GetId(), result) })
	}
	return nil
}

// landed returns a result if a branch has the work of a plan already. Where that cannot be told, performing the plan will.
func landed(ctx context.Context, w *facts.World, plan *pb.Plan) *pb.WriteResult {
	w, err := w.Authorize(ctx)
	if err != nil || plan.GetRefUpdate() == nil {
		return nil
	}
	defer w.Close()
	if result, _ := ops.Landed(ctx, w, plan.GetRefUpdate()); result != nil {
		return landedAnyway(result)
	}
	return nil
}

func landedAnyway(result *pb.WriteResult) *pb.WriteResult {
	result.Status, result.Note = store.Done, "Its work reached the branch by another write."
	return result
}
