package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/names"
)

// ActionCreatePull is also that of a Write's Opening.
const ActionCreatePull = "create_pull_request"

var createPullRequest = operation[*pb.CreatePullRequestRequest]{
	describe: func(req *pb.CreatePullRequestRequest) (Intent, error) {
		draft := Draft{Title: &req.Title, Body: &req.Body, Labels: req.GetLabels()}
		return Intent{Action: ActionCreatePull, Creates: true, Branch: req.GetHead(), Draft: draft},
			cmp.Or(names.Branch("head", req.GetHead()), names.Optional(names.Branch, "base", req.GetBase()), checkTitle(draft.Title))
	},
	plan: planPull,
	step: step[*pb.NewPullRequest]{apply: openPull, find: byMarker(forge.Finder.FindPull), made: madeIssue[*pb.NewPullRequest]},
}

func planPull(ctx context.Context, w *facts.World, req *pb.CreatePullRequestRequest, d Draft) (*Write, error) {
	write, head := newWrite(d), req.GetHead()
	branch, view, err := w.Branch(ctx, head)
	if err != nil {
		return nil, err
	}
	base := cmp.Or(req.GetBase(), view.DefaultBranch())
	headCommit, err := write.awaitBranch(ctx, w, view, head)
	if err == nil {
		_, err = write.awaitBranch(ctx, w, view, base)
	}
	if err != nil {
		return nil, err
	}
	if head == base {
		return nil, fault.Invalid("head and base are both %q: commit to another branch first", head)
	}
	if err := write.lookAtBranch(ctx, w, branch); err != nil {
		return nil, err
	}
	if err := write.lookAtTwins(ctx, w, view, headCommit); err != nil {
		return nil, err
	}
	open, err := openBetween(ctx, w, head, base)
	if err != nil {
		return nil, err
	}
	if open != nil {
		write.Unchanged = &pb.WriteResult{
			Number: open.GetNumber(), Url: open.GetUrl(), Labels: open.GetLabels(),
			Note: "A pull request for this branch is open already; update_pull_request changes it.",
		}
	}
	if open == nil && !branch.GetSoleWriter() {
		if write.Content.Gained, err = branchesOf(w, view).gainedByPull(ctx, head, base); err != nil {
			return nil, err
		}
	}
	write.Facts.Pull, write.Facts.Draft = &pb.PullFacts{Base: base, HeadCommit: headCommit}, req.GetDraft()
	pull := &pb.NewPullRequest{Head: head, Base: base, Title: *d.Title, Body: sign(w, *d.Body), Draft: req.GetDraft()}
	if pull.Labels, _, err = write.planLabels(ctx, w, d, nil, nil); err != nil {
		return nil, err
	}
	if pull.Reviewers, err = write.planReviewers(ctx, w, req.GetReviewers()); err != nil {
		return nil, err
	}
	write.Summary = fmt.Sprintf("Open the pull request “%s” from %s to %s", pull.GetTitle(), head, base)
	write.Plan = &pb.Plan{Change: &pb.Plan_NewPullRequest{NewPullRequest: pull}}
	return write, nil
}

// awaitBranch returns a branch's commit. If a hold of the caller's has yet to make the branch, the write waits behind that.
func (w *Write) awaitBranch(ctx context.Context, world *facts.World, view *gitcache.View, branch string) (string, error) {
	if head := view.Head(branch); head != "" {
		return head, nil
	}
	holds, err := world.OpenHolds(ctx, branch)
	for _, held := range holds {
		if update := held.GetPlan().GetRefUpdate(); update.GetOldCommit() == "" && update.GetNewCommit() != "" {
			w.Behind = cmp.Or(w.Behind, held)
			return update.GetNewCommit(), nil
		}
	}
	return "", cmp.Or(err, noBranch(world, branch))
}

func noBranch(w *facts.World, branch string) error {
	return fault.NotFound("%s has no branch %q: commit_files makes one, and list_branches shows them", w.Name, branch)
}

// openBetween returns the open pull request from head to base, or nil.
func openBetween(ctx context.Context, w *facts.World, head, base string) (*pb.PullRequest, error) {
	open, err := w.Forge.Pulls(ctx, w.Repo, forge.PullFilter{Head: head, Base: base}, 1)
	return cmp.Or(open.Items...), err
}

func openPull(ctx context.Context, to Destination, pull *pb.NewPullRequest) (*pb.WriteResult, error) {
	result, err := to.Forge.CreatePull(ctx, to.Repo, pull)
	if fault.Is(err, codes.AlreadyExists) {
		// Planning again finds the one that is open.
		return nil, errors.Join(err, fault.ErrStale)
	}
	return result, err
}
