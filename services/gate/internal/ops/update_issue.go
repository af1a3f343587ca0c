package ops

import (
	"context"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
)

var updateIssue = operation[*pb.UpdateIssueRequest]{
	describe: func(req *pb.UpdateIssueRequest) (Intent, error) {
		intent, err := describeEdit("update_issue", req.GetIssueNumber(), req, req.Title, req.Body)
		if req.GetCloseReason() != "" && req.GetState() != "closed" {
			return intent, fault.Invalid(`close_reason goes with "state": "closed"`)
		}
		return intent, err
	},
	plan: planIssueEdit,
	step: editStep,
}

func planIssueEdit(ctx context.Context, w *facts.World, req *pb.UpdateIssueRequest, d Draft) (*Write, error) {
	write := newWrite(Draft{})
	issue, err := write.lookAtIssue(ctx, w, req.GetIssueNumber())
	if err != nil {
		return nil, err
	}
	if issue.GetIsPullRequest() {
		if w.Call.Action != actionUpdatePull {
			return nil, &Redirect{Action: actionUpdatePull}
		}
		if _, err := write.lookAtPull(ctx, w, issue.GetNumber()); err != nil {
			return nil, err
		}
	}
	edit, err := write.planEdit(ctx, w, req, d, issue)
	if err != nil {
		return nil, err
	}
	anotherReason := req.GetCloseReason() != "" && issue.GetCloseReason() != "" && req.GetCloseReason() != issue.GetCloseReason()
	if edit.GetState() != "" || anotherReason {
		edit.State, edit.CloseReason = req.GetState(), req.GetCloseReason()
	}
	if edit.AddAssignees, err = assignable(ctx, w, "assignee", names.Without(req.GetAddAssignees(), issue.GetAssignees())); err != nil {
		return nil, err
	}
	staying := names.Without(issue.GetAssignees(), req.GetRemoveAssignees())
	edit.RemoveAssignees = names.Without(issue.GetAssignees(), staying)
	write.Facts.CloseReason, write.Facts.Assignees, write.Facts.RemovedAssignees = edit.GetCloseReason(), edit.GetAddAssignees(), edit.GetRemoveAssignees()
	write.sets("assignees", len(edit.GetAddAssignees())+len(edit.GetRemoveAssignees()) > 0)
	if req.Milestone != nil && req.GetMilestone() != issue.GetMilestone() {
		if edit.Milestone, err = write.planMilestone(ctx, w, req.GetMilestone()); err != nil {
			return nil, err
		}
	}
	return write.finishEdit(ctx, w, edit, issue, nil)
}
