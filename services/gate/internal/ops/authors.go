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

// lookAtAuthors tells the policy of others' commits that the write drops, and the store whose its new commits are.
func (w *Write) lookAtAuthors(ctx context.Context, b *branches) error {
	branch, change := w.Facts.GetBranch(), w.Content.Objects
	others, err := b.droppedOfOthers(ctx, branch, change)
	var copies map[string]string
	switch {
	case len(others) > gitcache.MaxCommits:
		branch.OthersCommits = []string{fmt.Sprintf("more than %d commits", gitcache.MaxCommits)}
	case len(others) > 0 && err == nil:
		if copies, err = change.Copies(ctx, others); err == nil {
			others, err = b.withoutReplaced(ctx, change, others, copies)
		}
		if err == nil {
			branch.OthersCommits, err = b.view.DescribeWork(ctx, others)
		}
	}
	for _, commit := range change.Update.GetCommits() {
		item := store.CommitSent
		if copies[commit.GetId()] != "" {
			item = store.CommitCarried
		}
		w.History = append(w.History, item(b.w.Call.Caller.GetId(), b.w.Key, commit.GetId()))
	}
	return err
}

// droppedOfOthers returns the commits that a rewrite or a deletion drops, that are not the caller's, and whose loss costs someone.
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
	kept, err := b.keepers(ctx, branch)
	if err == nil {
		others, err = b.unsent(ctx, change, append(kept, sent)...)
	}
	if err != nil || len(others) == 0 || len(others) > gitcache.MaxCommits {
		return others, err
	}
	pulls, err := b.keepingPulls(ctx, branch, others)
	if err != nil {
		return nil, err
	}
	return b.view.NotInPulls(ctx, others, pulls)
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
// and, if the caller alone took the commits in, any other that ends at one. The branch's own would follow a rewrite.
func (b *branches) keepingPulls(ctx context.Context, branch *pb.BranchFacts, dropped []string) (gitcache.PullHeads, error) {
	closed, err := b.w.Forge.Pulls(ctx, b.w.Repo, forge.PullFilter{State: "closed"}, 1)
	if err != nil && !fault.Is(err, codes.NotFound) {
		return nil, err
	}
	heads, err := b.view.PullHeads(ctx)
	kept := gitcache.PullHeads{}
	for _, pull := range closed.Items {
		if head := heads[pull.GetNumber()]; head != "" && pull.GetState() == "merged" && headBranch(pull) == pull.GetHead() {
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

// withoutReplaced leaves out the commits that have a successor which needs no approval: one that is on the forge
// already and not of the caller's writing, or the same change again if a person has let the caller rewrite it before.
func (b *branches) withoutReplaced(ctx context.Context, change *gitcache.Change, others []string, copies map[string]string) ([]string, error) {
	fresh, replaced := map[string]bool{}, map[string]bool{}
	for _, commit := range change.Update.GetCommits() {
		fresh[commit.GetId()] = true
	}
	var changed map[string]bool
	for successor, original := range copies {
		sent, err := b.w.Sent(ctx, successor)
		carried := false
		if fresh[successor] && err == nil {
			carried, err = b.w.Carried(ctx, original)
		}
		if carried && changed == nil {
			changed, err = change.Unmatched(ctx)
		}
		if err != nil {
			return nil, err
		}
		replaced[original] = replaced[original] || !fresh[successor] && !sent || carried && !changed[original]
	}
	return slices.DeleteFunc(others, func(id string) bool { return replaced[id] }), nil
}
