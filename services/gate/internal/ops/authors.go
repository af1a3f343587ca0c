package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/names"
)

// This file finds out whose the commits are that a branch loses or gets.

// droppedOfOthers describes the commits that a rewrite or a deletion drops, and that the caller did not write.
func (b *branches) droppedOfOthers(ctx context.Context, branch *pb.BranchFacts, change *gitcache.Change) ([]string, error) {
	if branch.GetChange() != "rewrite" && branch.GetChange() != "delete" {
		return nil, nil
	}
	sent, err := b.w.SentUpTo(ctx, branch.GetName())
	if err != nil {
		return nil, err
	}
	others, err := b.unsent(ctx, change, sent)
	if err != nil || len(others) == 0 {
		return nil, err
	}
	kept, err := b.keptElsewhere(ctx, branch, others)
	if err == nil {
		others, err = b.unsent(ctx, change, append(kept, sent)...)
	}
	if err != nil {
		return nil, err
	}
	if len(others) > gitcache.MaxCommits {
		return []string{fmt.Sprintf("more than %d commits", gitcache.MaxCommits)}, nil
	}
	return b.view.DescribeWork(ctx, others)
}

// unsent returns the dropped commits that are not in the history of kept, less the caller's. If they are too many to ask about, it returns all.
func (b *branches) unsent(ctx context.Context, change *gitcache.Change, kept ...string) (others []string, err error) {
	dropped, err := change.Dropped(ctx, kept)
	if err != nil || len(dropped) > gitcache.MaxCommits {
		return dropped, err
	}
	for _, id := range dropped {
		sent, err := b.w.Sent(ctx, id)
		if err != nil {
			return nil, err
		}
		if !sent {
			others = append(others, id)
		}
	}
	return others, nil
}

// keptElsewhere returns commits whose history the branch may lose at no cost to anyone. What the caller alone took in
// need only stay on the forge. Once others have written to the branch, their work counts unless it is the base's.
func (b *branches) keptElsewhere(ctx context.Context, branch *pb.BranchFacts, dropped []string) (kept []string, err error) {
	name := branch.GetName()
	if !branch.GetSoleWriter() {
		pulls, err := b.openPulls(ctx)
		for _, pull := range pulls {
			if pull.GetHead() == name {
				kept = append(kept, b.view.Head(pull.GetBase()))
			}
		}
		return kept, err
	}
	// A pull request keeps the commits of a branch that was squashed and deleted. The branch's own will follow the rewrite.
	pulls, err := b.view.PullHeads(ctx)
	heads := slices.Sorted(maps.Values(pulls))
	for _, id := range dropped {
		if _, isHead := slices.BinarySearch(heads, id); isHead && id != b.view.Head(name) {
			kept = append(kept, id)
		}
	}
	return append(kept, b.view.HeadsBut(name)...), err
}

// maxPullLookUps bounds how many pull requests one push asks the forge about. Any further one counts as an outsider's.
const maxPullLookUps = 30

// outsidePulls returns, by commit, the outsider's pull request that a pushed commit is from.
func outsidePulls(ctx context.Context, w *facts.World, view *gitcache.View, heads gitcache.PullHeads, update *pb.RefUpdate) (map[string]int32, error) {
	pulls, err := view.PullsWith(ctx, heads, names.Of(update.GetCommits(), (*pb.PlannedCommit).GetId))
	outside, outsiders := map[string]int32{}, map[int32]bool{}
	for _, id := range slices.Sorted(maps.Keys(pulls)) {
		sent, err := w.Sent(ctx, id)
		for _, number := range pulls[id] {
			if _, asked := outsiders[number]; !asked && !sent && err == nil {
				if outsiders[number] = len(outsiders) >= maxPullLookUps; !outsiders[number] {
					outsiders[number], err = isOutsiders(ctx, w, number)
				}
			}
			if outsiders[number] && !sent {
				outside[id] = number
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return outside, err
}

// isOutsiders reports whether someone without write access may have chosen a pull request's commits.
func isOutsiders(ctx context.Context, w *facts.World, number int32) (bool, error) {
	pull, err := w.Forge.Pull(ctx, w.Repo, number)
	if fault.Is(err, codes.NotFound) {
		return true, nil // The forge hides it, as GitHub does a spammer's.
	}
	if owner, _, fork := strings.Cut(pull.GetHead(), ":"); err != nil || fork && !strings.EqualFold(owner, pull.GetAuthor()) {
		return true, err
	}
	writes, err := w.Forge.Writes(ctx, w.Repo, pull.GetAuthor())
	return !writes, err
}
