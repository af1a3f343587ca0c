package ops

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/gitcache"
)

// This file finds out what moving a branch brings about, beyond its new commits.

// maxProtectionLookUps bounds how many branches one write asks the forge about. Any further one counts as unprotected.
const maxProtectionLookUps = 30

func (w *Write) lookAtMovement(ctx context.Context, world *facts.World, view *gitcache.View) (err error) {
	branch, objects := w.Facts.GetBranch(), w.Content.Objects
	others := branchesOf(world, view)
	switch change := branch.GetChange(); {
	case objects.Unchanged():
		return nil
	case change == "delete":
		branch.OthersPulls, err = others.pullsOfOthers(ctx, branch.GetName())
		return err
	case change != "update":
		if branch.OutdatedCi, err = others.outdatedCI(ctx, objects, branch.GetName()); err != nil {
			return err
		}
	}
	w.Content.Gained, err = others.gained(ctx, objects)
	return err
}

// branches answers questions on a repository's other branches, for one write.
type branches struct {
	w         *facts.World
	view      *gitcache.View
	protected map[string]bool
	// open is nil until it is needed.
	open []*pb.PullRequest
}

func branchesOf(w *facts.World, view *gitcache.View) *branches {
	return &branches{w: w, view: view, protected: map[string]bool{}}
}

func (b *branches) isProtected(ctx context.Context, branch string) (protected bool, err error) {
	protected, asked := b.protected[branch]
	if !asked && len(b.protected) < maxProtectionLookUps {
		protected, err = b.w.Forge.Protected(ctx, b.w.Repo, branch, true)
		b.protected[branch] = protected
	}
	return protected, err
}

func (b *branches) openPulls(ctx context.Context) (_ []*pb.PullRequest, err error) {
	if b.open == nil {
		b.open, err = forge.AllPages("open pull requests", func(page int) (forge.Page[*pb.PullRequest], error) {
			return b.w.Forge.Pulls(ctx, b.w.Repo, "open", page)
		})
	}
	if fault.Is(err, codes.NotFound) {
		return nil, nil // The repository has pull requests switched off.
	}
	return b.open, err
}

// gained returns the files that a change takes in unjudged, or nil. What a protected branch has was
// reviewed, and what only the caller has written to a branch was judged then. Commits of the accepted branches gain nothing.
func (b *branches) gained(ctx context.Context, change *gitcache.Change, accepted ...string) (*gitcache.Change, error) {
	lenders, err := change.Lenders(ctx)
	if err != nil || len(lenders) == 0 {
		return nil, err
	}
	var trusted []string
	for _, branch := range b.likelyProtectedFirst(lenders) {
		_, ok, err := b.w.LeftAt(ctx, branch, b.view.Head(branch))
		if err == nil && !ok {
			ok, err = b.isProtected(ctx, branch)
		}
		if err != nil {
			return nil, err
		}
		if ok {
			trusted = append(trusted, branch)
		}
	}
	return change.Gained(ctx, accepted, trusted)
}

// likelyProtectedFirst spends the look-ups on the branches that settings close to agents.
func (b *branches) likelyProtectedFirst(all []string) []string {
	open := slices.DeleteFunc(slices.Clone(all), b.w.Rules.IsDenied)
	return append(slices.DeleteFunc(slices.Clone(all), func(branch string) bool { return !b.w.Rules.IsDenied(branch) }), open...)
}

// reviewed reports whether the default branch or a protected one has a commit.
func (b *branches) reviewed(ctx context.Context, commit string) (bool, error) {
	change := b.view.AsNew(commit)
	lenders, err := change.Lenders(ctx)
	if err != nil {
		return false, err
	}
	var protected []string
	for _, branch := range b.likelyProtectedFirst(lenders) {
		ok, err := b.isProtected(ctx, branch)
		if err != nil {
			return false, err
		}
		if ok {
			protected = append(protected, branch)
		}
	}
	gains, err := change.Gains(ctx, protected)
	return !gains, err
}

// outdatedCI returns the CI files that a new or rewritten branch would bring back.
func (b *branches) outdatedCI(ctx context.Context, change *gitcache.Change, own string) (paths []string, err error) {
	outdated, err := change.Outdated(ctx, b.w.Rules.IsCI, b.w.Rules.WithoutVersionPins)
	if err != nil || len(outdated) == 0 {
		return nil, err
	}
	keepers, err := b.view.Keepers(ctx, outdated)
	if err != nil {
		return nil, err
	}
	for i, file := range outdated {
		inUse, err := b.anyInUse(ctx, keepers[i], own)
		if err != nil {
			return nil, err
		}
		if !inUse {
			paths = append(paths, file.Path)
		}
	}
	return paths, nil
}

// anyInUse reports whether one of the branches is the caller's, is kept by people, or has an open pull request.
func (b *branches) anyInUse(ctx context.Context, candidates []string, own string) (bool, error) {
	for _, branch := range candidates {
		if branch == own || b.w.Rules.IsDenied(branch) {
			return true, nil
		}
		if callers, _, err := b.w.LeftAt(ctx, branch, b.view.Head(branch)); callers || err != nil {
			return err == nil, err
		}
	}
	for _, branch := range candidates {
		pulls, err := b.openPulls(ctx)
		inUse := slices.ContainsFunc(pulls, func(pull *pb.PullRequest) bool { return pull.GetHead() == branch })
		if err == nil && !inUse {
			inUse, err = b.isProtected(ctx, branch)
		}
		if inUse || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// pullsOfOthers returns the open pull requests that the forge closes with a branch, and that the caller did not make.
func (b *branches) pullsOfOthers(ctx context.Context, branch string) (numbers []int32, err error) {
	pulls, err := b.openPulls(ctx)
	for _, pull := range pulls {
		if pull.GetHead() != branch && pull.GetBase() != branch {
			continue
		}
		own, err := b.w.OwnsText(ctx, b.w.Key.Issue(pull.GetNumber()), pull.GetBody())
		if err != nil {
			return nil, err
		}
		if !own {
			numbers = append(numbers, pull.GetNumber())
		}
	}
	return numbers, err
}
