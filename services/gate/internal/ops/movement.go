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
	if objects.Unchanged() {
		return nil
	}
	if err := w.lookAtAuthors(ctx, others); err != nil {
		return err
	}
	if branch.GetChange() == "delete" {
		branch.OthersPulls, err = others.pullsOfOthers(ctx, func(pull *pb.PullRequest) bool {
			return pull.GetHead() == branch.GetName() || pull.GetBase() == branch.GetName() // The forge closes both.
		})
		return err
	}
	trust, lends, err := others.trustFor(ctx, objects)
	if err != nil {
		return err
	}
	if branch.GetChange() != "update" {
		// A start that has fallen behind a protected branch is judged like one behind the default branch.
		trust.History, trust.Files = trust.Files, nil
		branch.OutdatedCi, err = others.outdatedCI(ctx, objects, trust.History, branch.GetName())
	}
	if branch.GetChange() == "rewrite" {
		trust.Files = []string{branch.GetName()} // A file that it has already is no gain.
	}
	if lends && err == nil {
		w.Content.Gained, err = objects.Gained(ctx, trust)
	}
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
			return b.w.Forge.Pulls(ctx, b.w.Repo, forge.PullFilter{}, page)
		})
	}
	if fault.Is(err, codes.NotFound) {
		return nil, nil // The repository has pull requests switched off.
	}
	return b.open, err
}

// trustFor sorts out the branches that a change takes commits from, and reports whether there are any.
// What a protected branch has was reviewed, and what only the caller has written to a branch was judged then.
func (b *branches) trustFor(ctx context.Context, change *gitcache.Change) (trust gitcache.Trust, lends bool, err error) {
	lenders, err := change.Lenders(ctx)
	for _, branch := range b.likelyProtectedFirst(lenders) {
		_, sole, err := b.w.LeftAt(ctx, branch, b.view.Head(branch))
		protected := false
		if err == nil && !sole {
			protected, err = b.isProtected(ctx, branch)
		}
		switch {
		case err != nil:
			return trust, false, err
		case sole:
			trust.Tip = append(trust.Tip, branch)
		case protected:
			trust.Files = append(trust.Files, branch)
		}
	}
	return trust, len(lenders) > 0, err
}

// gainedByPull returns the files that a pull request from another's branch takes in, or nil.
func (b *branches) gainedByPull(ctx context.Context, head, base string) (*gitcache.Change, error) {
	change := b.view.AsNew(b.view.Head(head))
	trust, lends, err := b.trustFor(ctx, change)
	if !lends || err != nil {
		return nil, err
	}
	return change.Gained(ctx, gitcache.Trust{History: append(trust.Files, base), Tip: trust.Tip})
}

// likelyProtectedFirst spends the look-ups on the branches that settings close to agents.
func (b *branches) likelyProtectedFirst(all []string) []string {
	open := slices.DeleteFunc(slices.Clone(all), b.w.Rules.IsDenied)
	return append(slices.DeleteFunc(slices.Clone(all), func(branch string) bool { return !b.w.Rules.IsDenied(branch) }), open...)
}

// reviewed reports whether the default branch or a protected one has a commit.
func (b *branches) reviewed(ctx context.Context, commit string) (bool, error) {
	change := b.view.AsNew(commit)
	trust, _, err := b.trustFor(ctx, change)
	if err != nil {
		return false, err
	}
	gains, err := change.Gains(ctx, trust.Files)
	return !gains, err
}

// outdatedCI returns the CI files that a new or rewritten branch would bring back.
func (b *branches) outdatedCI(ctx context.Context, change *gitcache.Change, protected []string, own string) (paths []string, err error) {
	var outdated []gitcache.OldFile
	for _, trunk := range append([]string{b.view.DefaultBranch()}, protected...) {
		files, err := change.Outdated(ctx, trunk, b.w.Rules.IsCI, b.w.Rules.WithoutVersionPins)
		if err != nil {
			return nil, err
		}
		outdated = append(outdated, files...)
	}
	if len(outdated) == 0 {
		return nil, nil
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

// anyInUse reports whether one of the branches is the caller's, is kept by people, or has another's open pull request.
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
		pulls, err := b.pullsOfOthers(ctx, func(pull *pb.PullRequest) bool { return pull.GetHead() == branch })
		inUse := len(pulls) > 0
		if err == nil && !inUse {
			inUse, err = b.isProtected(ctx, branch)
		}
		if inUse || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// pullsOfOthers returns the chosen open pull requests that the caller did not make.
func (b *branches) pullsOfOthers(ctx context.Context, chosen func(*pb.PullRequest) bool) (numbers []int32, err error) {
	pulls, err := b.openPulls(ctx)
	for _, pull := range pulls {
		if !chosen(pull) {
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
