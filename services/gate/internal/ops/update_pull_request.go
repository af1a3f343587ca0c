package ops

import (
	"cmp"
	"context"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
)

const actionUpdatePull = "update_pull_request"

var updatePullRequest = operation[*pb.UpdatePullRequestRequest]{
	describe: func(req *pb.UpdatePullRequestRequest) (Intent, error) {
		intent, err := describeEdit(actionUpdatePull, req.GetPullNumber(), req, req.Title, req.Body)
		return intent, cmp.Or(err, names.Optional(names.Branch, "base", req.GetBase()))
	},
	plan: planPullEdit,
	step: editStep,
}

func planPullEdit(ctx context.Context, w *facts.World, req *pb.UpdatePullRequestRequest, d Draft) (*Write, error) {
	write := newWrite(Draft{})
	issue, err := write.lookAtIssue(ctx, w, req.GetPullNumber())
	if err != nil {
		return nil, err
	}
	if !issue.GetIsPullRequest() {
		return nil, fault.NotFound("#%d is an issue, not a pull request: use update_issue", issue.GetNumber())
	}
	pull, err := write.lookAtPull(ctx, w, issue.GetNumber())
	if err != nil {
		return nil, err
	}
	edit, err := write.planEdit(ctx, w, req, d, issue)
	if err != nil {
		return nil, err
	}
	if req.Draft != nil && req.GetDraft() != pull.GetDraft() {
		edit.Draft, write.Facts.Draft = req.Draft, req.GetDraft()
		write.sets("draft", true)
	}
	if edit.AddReviewers, err = write.planReviewers(ctx, w, names.Without(req.GetReviewers(), pull.GetReviewers())); err != nil {
		return nil, err
	}
	if base := req.GetBase(); base != "" && base != pull.GetBase() {
		edit.Base = base
		if err := write.planBase(ctx, w, pull, edit); err != nil {
			return nil, err
		}
	}
	write, err = write.finishEdit(ctx, w, edit, issue, pull)
	if err == nil && write.Unchanged != nil && len(req.GetReviewers()) > 0 {
		write.Unchanged.Note = "The forge still awaits those reviews, so nobody was notified: mention them in a comment."
	}
	return write, err
}
