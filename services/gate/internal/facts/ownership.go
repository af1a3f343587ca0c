package facts

import (
	"context"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/poll"
	"forgegate/services/gate/internal/store"
)

// AwaitOutcome fails with a retryable error while a write of the caller's has no recorded
// outcome, since the store does not yet say what that write made. The subject is the
// write's operation id, or the Thing that it changes.
func (w *World) AwaitOutcome(ctx context.Context, subject string) error {
	recorded, err := poll.Until(ctx, w.sources.OutcomeWait, func() (bool, error) {
		inFlight, err := w.sources.Store.InFlight(ctx, w.Call.Caller.GetId(), subject)
		return !inFlight, err
	})
	if err != nil || recorded {
		return err
	}
	return fault.Later(2*time.Second, "the outcome of your earlier write to this is not recorded yet, so nothing was done")
}

// OwnsText reports whether the caller made an issue, pull request or comment. Its body must have
// a footer too, since a repository that is deleted and made again uses the same numbers afresh.
func (w *World) OwnsText(ctx context.Context, thing store.Thing, body string) (bool, error) {
	_, signed := footer.Cut(body)
	if signed.Agent == "" {
		return false, nil
	}
	owner, err := w.sources.Store.Owner(ctx, thing)
	if err == nil && !w.is(owner) && signed.Agent == w.Call.Caller.GetAgent() && signed.Operation != "" {
		if err := w.AwaitOutcome(ctx, signed.Operation); err != nil {
			return false, err
		}
		owner, err = w.sources.Store.Owner(ctx, thing)
	}
	return w.is(owner), err
}

// ByPerson reports whether a text was neither made nor edited through the gate.
func (w *World) ByPerson(ctx context.Context, thing store.Thing, body string) (bool, error) {
	if footer.Signed(body) {
		return false, nil
	}
	owner, err := w.sources.Store.Owner(ctx, thing)
	return owner.Caller == "" && err == nil, err
}

func (w *World) is(owner store.Owner) bool { return owner.Caller == w.Call.Caller.GetId() }

// Branch tells whose a branch is, and opens the view. A caller owns a branch that it
// created, until someone else replaces its commits.
func (w *World) Branch(ctx context.Context, name string) (*pb.BranchFacts, *gitcache.View, error) {
	thing := w.Key.Branch(name)
	// The owner is read first, so that it never tells of a write that the view is too old to show.
	owner, err := w.sources.Store.Owner(ctx, thing)
	if err != nil {
		return nil, nil, err
	}
	view, err := w.View(ctx)
	if err != nil {
		return nil, nil, err
	}
	// The first branch of an empty repository becomes its default branch.
	facts, head := &pb.BranchFacts{Name: name, IsDefault: view.Empty() || name == view.DefaultBranch(), ShadowsTag: view.HasTag(name)}, view.Head(name)
	if head == "" {
		facts.Own, facts.SoleWriter = true, true
		return facts, view, nil
	}
	facts.Cleared, err = w.cleared(ctx, store.BranchClearance(w.Call.Caller.GetId(), thing))
	if err == nil && (!w.is(owner) || owner.Head != head) {
		owner, err = w.ownerAfterOwnWrites(ctx, thing, owner, head)
	}
	switch {
	case err != nil || !w.is(owner):
	case owner.Head == head:
		facts.Own, facts.SoleWriter = true, owner.Sole
	default:
		facts.Own, err = w.isStillOwn(ctx, view, head, owner.Head)
	}
	return facts, view, err
}

// AutoMergeCleared reports whether the caller may write to a branch although its pull request will merge by itself.
func (w *World) AutoMergeCleared(ctx context.Context, branch string) (bool, error) {
	return w.cleared(ctx, store.AutoMergeClearance(w.Call.Caller.GetId(), w.Key.Branch(branch)))
}

func (w *World) cleared(ctx context.Context, clearance store.HistoryItem) (bool, error) {
	until, err := w.sources.Store.Recall(ctx, clearance)
	return until.After(w.Now()), err
}

// LeftAt reports whether a branch is the caller's and at the commit where it left it, and whether nobody else ever wrote to it.
func (w *World) LeftAt(ctx context.Context, branch, head string) (own, sole bool, err error) {
	owner, err := w.sources.Store.Owner(ctx, w.Key.Branch(branch))
	own = w.is(owner) && owner.Head == head
	return own, own && owner.Sole, err
}

// PartIn tells what the caller had to do with a commit. An author field is whatever its sender likes.
func (w *World) PartIn(ctx context.Context, commit string) (store.Part, error) {
	return w.sources.Store.PartIn(ctx, w.Call.Caller.GetId(), w.Key, commit)
}

// SentUpTo returns the commit up to which the caller alone wrote a branch whose single commits the store does not know, or "".
func (w *World) SentUpTo(ctx context.Context, branch string) (string, error) {
	owner, err := w.sources.Store.Owner(ctx, w.Key.Branch(branch))
	if !w.is(owner) || !owner.Sole || owner.CommitsKnown {
		return "", err
	}
	return owner.Head, nil
}

// ownerAfterOwnWrites reads a branch's owner again, in case it was the caller itself who moved it to head.
func (w *World) ownerAfterOwnWrites(ctx context.Context, branch store.Thing, before store.Owner, head string) (store.Owner, error) {
	if err := w.AwaitOutcome(ctx, string(branch)); err != nil {
		return before, err
	}
	after, err := w.sources.Store.Owner(ctx, branch)
	if err == nil && after != before && w.is(after) && after.Head != head {
		return after, fault.ErrStale
	}
	return after, err
}

// isStillOwn tells a branch that someone has added to from a new branch under the old name, which starts after
// the old one was merged. To delete it, it is enough that nothing would be lost.
func (w *World) isStillOwn(ctx context.Context, view *gitcache.View, head, ownHead string) (bool, error) {
	builds, err := view.Contains(ctx, head, ownHead)
	main := view.Head(view.DefaultBranch())
	if !builds || main == "" {
		return false, err
	}
	merged, err := view.Contains(ctx, main, ownHead)
	if merged && w.Call.Action == "delete_branch" {
		return view.Contains(ctx, main, head)
	}
	return !merged && err == nil, err
}
