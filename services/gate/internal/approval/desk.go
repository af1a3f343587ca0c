package approval

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/poll"
	"forgegate/services/gate/internal/store"
)

// Desk is where people decide holds, and agents follow theirs.
type Desk struct {
	Sources *facts.Sources
	Store   *store.Store
	Audit   *audit.Log
	// Write takes a write through the pipeline.
	Write func(context.Context, *facts.World, ops.Request) (*pb.WriteResult, error)
	// Announce is told of a hold that comes to need a person, and must not block.
	Announce func(held *pb.Approval, url string)

	// performing has the ids of the approved writes that this gate is performing.
	performing sync.Map
}

func (d *Desk) awaitClosed(ctx context.Context, id string, wait time.Duration) (held *pb.Approval, err error) {
	_, err = poll.Until(ctx, wait, func() (bool, error) {
		held, err = d.Store.Approval(ctx, id)
		return !Open(held), err
	})
	return held, err
}

// MayDecide reports whether the calling person may see and decide a hold. That takes
// access to its repository, and to each private one that its content may come from.
func MayDecide(ctx context.Context, w *facts.World, held *pb.Approval) bool {
	there, _ := w.At(repoOf(held), held.GetRepo()) // Where this gate does not serve it, the general rules count.
	return w.RulesOf(held.GetCaller(), there).MayApprove(w.Call.Caller) && w.MayRead(ctx, repoOf(held)) &&
		!slices.ContainsFunc(held.GetPrivateRepos(), func(repo string) bool { return !w.MayRead(ctx, privateKey(w, held, repo)) })
}

// privateKey returns the key of one of a hold's private repositories. A hold from a store of format 2 has only the name.
func privateKey(w *facts.World, held *pb.Approval, repo string) store.RepoKey {
	if at := slices.Index(held.GetPrivateRepos(), repo); at >= 0 && at < len(held.GetPrivateRepoUrls()) {
		return store.RepoKey(held.GetPrivateRepoUrls()[at])
	}
	return w.KeyOf(repo)
}

func repoOf(held *pb.Approval) store.RepoKey { return store.RepoKey(held.GetRepoUrl()) }

// Show returns a whole hold to a person who may decide it.
func (d *Desk) Show(ctx context.Context, w *facts.World, req *pb.ShowApprovalRequest) (*pb.Approval, error) {
	if err := names.Plain("id", req.GetId()); err != nil {
		return nil, err
	}
	held, err := d.Store.WholeApproval(ctx, req.GetId())
	if err == nil && !MayDecide(ctx, w, held) {
		return nil, fault.Refuse(&pb.Violation{
			Rule: "approvers", Message: "you are not among those who may decide approval " + req.GetId(),
			Fix: "Ask someone whom `approvals` in the settings names, and who can read its repository.",
		})
	}
	if err != nil {
		return nil, err
	}
	return held, d.addFollowers(ctx, w, held)
}

// addFollowers adds those of the holds behind one that the person may see.
func (d *Desk) addFollowers(ctx context.Context, w *facts.World, held *pb.Approval) error {
	followers, err := d.Store.Followers(ctx, held.GetId())
	for _, follower := range followers {
		if err == nil && MayDecide(ctx, w, follower) {
			follower, err = d.Store.WholeApproval(ctx, follower.GetId())
			held.Followers = append(held.Followers, &pb.Follower{Id: follower.GetId(), State: follower.GetState(), Summary: follower.GetSummary(), Plan: follower.GetPlan()})
		}
	}
	return err
}

// Approve approves the hold that has the hash, and performs it and then those that wait behind it.
func (d *Desk) Approve(ctx context.Context, w *facts.World, req *pb.ApproveRequest) (*pb.Approval, error) {
	id, person := req.GetId(), w.Call.Caller
	held, err := d.Show(ctx, w, &pb.ShowApprovalRequest{Id: id})
	switch {
	case err != nil:
		return nil, err
	case !strings.EqualFold(req.GetSha256(), held.GetSha256()):
		return nil, fault.Conflict("that sha256 is not the one of approval %s, so nothing was approved: look at it again", id)
	case held.GetState() == store.Waiting && held.GetDecidedBy() == "":
		return nil, fault.Conflict("approval %s needs no decision of its own: it goes on once approval %s has landed", id, held.GetBehind())
	// One's own agent writes with one's own forge token, and then the forge decides.
	case held.GetCaller().GetGrant() != person.GetGrant() && !w.MayWrite(ctx, repoOf(held)):
		return nil, fault.Refuse(&pb.Violation{Rule: "approvers", Message: "you cannot write to " + held.GetRepo() + " yourself", Fix: "Ask someone who can."})
	case !d.serves(held):
		return nil, fault.Conflict("this gate does not serve %s to that caller, so it cannot perform the write: approve it at the gate that held it, or reject it", held.GetRepoUrl())
	}
	err = d.Store.Change(ctx, func(tx *store.Tx) error {
		if err := tx.Approve(id, person.GetName()); err != nil {
			return err
		}
		return promise(tx, w, held, time.Duration(req.GetClearHours())*time.Hour)
	}, rowAbout(held, audit.Act(w, "approved "+held.GetSha256())))
	switch {
	case err == nil:
		admission.Commit(ctx)
		err = d.performWithFollowers(ctx, id)
	case errors.Is(err, store.ErrClaimed):
		// Someone else was first. If they approved too, both see the one outcome.
		if held.GetState() != store.Waiting {
			held, err = d.awaitClosed(ctx, id, store.Lease)
		}
		if slices.Contains([]string{store.Rejected, store.Expired, store.Superseded, store.Withdrawn}, held.GetState()) {
			return nil, decidedAlready(held)
		}
	}
	if err != nil {
		return nil, err
	}
	return d.Store.WholeApproval(ctx, id)
}

// promise stores what an approval grants: its changes to files and, once the write has landed, the files that it settles and its clearances.
func promise(tx *store.Tx, w *facts.World, held *pb.Approval, lasting time.Duration) (err error) {
	caller, repo := held.GetCaller().GetId(), repoOf(held)
	for _, version := range held.GetSettles() {
		err = cmp.Or(err, tx.Promise(held.GetId(), store.Settled(version), 0))
	}
	for _, change := range heldChanges(held) {
		err = cmp.Or(err, tx.Promise(held.GetId(), change, 0))
	}
	if lasting == 0 {
		return err
	}
	for _, clearance := range held.GetClearable() {
		item := store.BranchClearance(caller, repo.Branch(clearance.GetSubject()))
		switch clearance.GetKind() {
		case clearsAutoMerge:
			item = store.AutoMergeClearance(caller, repo.Branch(clearance.GetSubject()))
		case clearsFlow:
			item = store.FlowClearance(caller, privateKey(w, held, clearance.GetSubject()), repo)
		}
		err = cmp.Or(err, tx.Promise(held.GetId(), item, lasting))
	}
	return err
}

// Reject closes a hold whose write has not been sent, even if it was approved.
func (d *Desk) Reject(ctx context.Context, w *facts.World, req *pb.RejectRequest) (*pb.Approval, error) {
	id := req.GetId()
	held, err := d.Show(ctx, w, &pb.ShowApprovalRequest{Id: id})
	if err != nil {
		return nil, err
	}
	reason := w.Mask(req.GetReason())
	rejectErr := d.Store.Change(ctx, func(tx *store.Tx) error { return tx.Reject(id, w.Call.Caller.GetName(), reason) }, rowAbout(held, audit.Act(w, "rejected")))
	admission.Commit(ctx)
	held, err = d.Store.WholeApproval(ctx, id)
	if err == nil && errors.Is(rejectErr, store.ErrClaimed) {
		return nil, decidedAlready(held)
	}
	return held, cmp.Or(rejectErr, err)
}

// rowAbout files a row with those of a held write.
func rowAbout(held *pb.Approval, row *pb.Record) *pb.Record {
	row.OperationId, row.Repo, row.Payload.RepoUrl = held.GetId(), held.GetRepo(), held.GetRepoUrl()
	return row
}

func decidedAlready(held *pb.Approval) error {
	if held.GetState() == store.Approved {
		return fault.Conflict("approval %s is approved already, and its write has been sent to the forge: look again for the outcome", held.GetId())
	}
	if held.GetState() == store.Superseded {
		return fault.Conflict("approval %s is superseded already: %s", held.GetId(), held.GetReason())
	}
	return fault.Conflict("approval %s is %s already", held.GetId(), held.GetState())
}
