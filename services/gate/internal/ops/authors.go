package ops

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/store"
)

// This file finds out whose the commits are that a branch loses. The store says which are the caller's.

// lookAtAuthors tells the policy of others' commits that the write drops, and the store of the caller's part in its new ones.
func (w *Write) lookAtAuthors(ctx context.Context, b *branches) (err error) {
	branch, change, parts := w.Facts.GetBranch(), w.Content.Objects, map[string]store.Part{}
	for _, commit := range change.Update.GetCommits() {
		parts[commit.GetId()] = store.Wrote
	}
	if branch.GetChange() == "rewrite" || branch.GetChange() == "delete" {
		branch.OthersCommits, err = b.droppedOfOthers(ctx, branch, change, parts)
	}
	for id, part := range parts {
		w.History = append(w.History, part.In(b.w.Call.Caller.GetId(), b.w.Key, id))
	}
	return err
}

// droppedOfOthers describes the dropped commits that are not the caller's, and whose loss costs someone. It corrects parts for their copies.
func (b *branches) droppedOfOthers(ctx context.Context, branch *pb.BranchFacts, change *gitcache.Change, parts map[string]store.Part) ([]string, error) {
	sent, err := b.w.SentUpTo(ctx, branch.GetName())
	if err != nil {
		return nil, err
	}
	others, err := b.unsent(ctx, change, sent)
	if err != nil || len(others) == 0 {
		return nil, err
	}
	copies, err := change.Copies(ctx, others)
	if err != nil {
		return nil, err
	}
	lost, err := b.notKept(ctx, branch, change, sent)
	if len(lost) > gitcache.MaxCommits || err != nil {
		return []string{fmt.Sprintf("more than %d commits", gitcache.MaxCommits)}, err
	}
	replaced := map[string]bool{}
	for successor, original := range copies {
		part, err := b.w.PartIn(ctx, successor)
		if err != nil {
			return nil, err
		}
		switch isLost := slices.Contains(lost, original); {
		case part == store.Carried || part == store.NoPart && parts[successor] == store.NoPart:
			replaced[original] = true // A person has approved this copy, or someone else has made it.
		case isLost:
			// The write lands only with a person's approval: of now, or of the last time that it moved this change.
			parts[successor] = store.Carried
			if replaced[original], err = b.isMovedAgain(ctx, change, original, successor); err != nil {
				return nil, err
			}
		case parts[successor] == store.Wrote:
			parts[successor] = store.Copied
		}
	}
	return b.view.DescribeWork(ctx, slices.DeleteFunc(lost, func(id string) bool { return replaced[id] }))
}

func (b *branches) isMovedAgain(ctx context.Context, change *gitcache.Change, original, successor string) (bool, error) {
	if part, err := b.w.PartIn(ctx, original); part != store.Carried {
		return false, err
	}
	return change.SameChange(ctx, original, successor)
}

// notKept is unsent without the commits that a branch or a pull request keeps.
func (b *branches) notKept(ctx context.Context, branch *pb.BranchFacts, change *gitcache.Change, sent string) ([]string, error) {
	kept, err := b.keepers(ctx, branch)
	if err != nil {
		return nil, err
	}
	lost, err := b.unsent(ctx, change, append(kept, sent)...)
	if err != nil || len(lost) == 0 || len(lost) > gitcache.MaxCommits {
		return lost, err
	}
	pulls, err := b.keepingPulls(ctx, branch, lost)
	if err != nil {
		return nil, err
	}
	return b.view.NotInPulls(ctx, lost, pulls)
}

// unsent returns the dropped commits that are not in the history of kept, less the caller's. If they are too many to ask about, it returns all.
func (b *branches) unsent(ctx context.Context, change *gitcache.Change, kept ...string) (others []string, err error) {
	dropped, err := change.Dropped(ctx, kept)
	if err != nil || len(dropped) > gitcache.MaxCommits {
		return dropped, err
	}
	for _, id := range dropped {
		part, err := b.w.PartIn(ctx, id)
		if err != nil {
			return nil, err
		}
		if part != store.Wrote {
			others = append(others, id)
		}
	}
	return others, nil
}

// keepers returns the heads of the branches whose commits this one may lose. What the caller alone took in need only
// stay on the forge. Once others have written to the branch, their work counts unless it is the base's.
func (b *branches) keepers(ctx context.Context, branch *pb.BranchFacts) (heads []string, err error) {
	if branch.GetSoleWriter() {
		return b.view.HeadsBut(branch.GetName()), nil
	}
	pulls, err := b.openPulls(ctx)
	for _, pull := range pulls {
		if pull.GetHead() == branch.GetName() {
			heads = append(heads, b.view.Head(pull.GetBase()))
		}
	}
	return heads, err
}

// keepingPulls returns the pull requests that keep the commits of a branch which was squashed and deleted: those merged lately
// elsewhere and, if the caller alone took the commits in, any other that ends at one. The branch's own would follow a rewrite.
func (b *branches) keepingPulls(ctx context.Context, branch *pb.BranchFacts, dropped []string) (gitcache.PullHeads, error) {
	closed, err := b.w.Forge.Pulls(ctx, b.w.Repo, forge.PullFilter{State: "closed"}, 1)
	if err != nil && !fault.Is(err, codes.NotFound) {
		return nil, err
	}
	heads, err := b.view.PullHeads(ctx)
	kept := gitcache.PullHeads{}
	for _, pull := range closed.Items {
		elsewhere := pull.GetState() == "merged" && pull.GetBase() != branch.GetName() && !slices.Contains(dropped, pull.GetMergeCommit())
		if head := heads[pull.GetNumber()]; head != "" && elsewhere && headBranch(pull) == pull.GetHead() {
			kept[pull.GetNumber()] = head
		}
	}
	dropped = slices.Sorted(slices.Values(dropped))
	for number, head := range heads {
		if _, ends := slices.BinarySearch(dropped, head); ends && branch.GetSoleWriter() && head != b.view.Head(branch.GetName()) {
			kept[number] = head
		}
	}
	return kept, err
}
