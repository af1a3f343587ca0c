package ops

import (
	"context"
	"fmt"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/store"
)

var createIssue = operation[*pb.CreateIssueRequest]{
	describe: func(req *pb.CreateIssueRequest) (Intent, error) {
		draft := Draft{Title: &req.Title, Body: &req.Body, Labels: req.GetLabels()}
		return Intent{Action: "create_issue", Creates: true, Draft: draft}, checkTitle(draft.Title)
	},
	plan: planIssue,
	step: step[*pb.NewIssue]{apply: viaAPI(forge.Writer.CreateIssue), find: byMarker(forge.Finder.FindIssue), made: madeIssue[*pb.NewIssue]},
}

func planIssue(ctx context.Context, w *facts.World, req *pb.CreateIssueRequest, d Draft) (write *Write, err error) {
	write, issue := newWrite(d), &pb.NewIssue{Title: *d.Title, Body: sign(w, *d.Body)}
	if issue.Labels, _, err = write.planLabels(ctx, w, d, nil, nil); err != nil {
		return nil, err
	}
	if issue.Assignees, err = assignable(ctx, w, "assignee", req.GetAssignees()); err != nil {
		return nil, err
	}
	write.Facts.Assignees = issue.GetAssignees()
	write.sets("assignees", len(issue.GetAssignees()) > 0)
	if req.GetMilestone() != "" {
		if issue.Milestone, err = write.planMilestone(ctx, w, req.GetMilestone()); err != nil {
			return nil, err
		}
	}
	write.Summary = fmt.Sprintf("Open the issue “%s”", issue.GetTitle())
	write.Plan = &pb.Plan{Change: &pb.Plan_NewIssue{NewIssue: issue}}
	return write, nil
}

type titled interface {
	GetTitle() string
	GetBody() string
}

// madeIssue gives the caller the new issue or pull request.
func madeIssue[P titled](repo store.RepoKey, plan P, result *pb.WriteResult) store.Made {
	return store.Made{Thing: repo.Issue(result.GetNumber()), To: facts.TextVersion(plan.GetTitle()) + " " + facts.TextVersion(plan.GetBody())}
}
