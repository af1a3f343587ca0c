package forge

import (
	"context"
	"net/http"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

const (
	readyMutation   = `mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }`
	draftMutation   = `mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }`
	resolveMutation = `mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }`
)

func (g *github) mutate(ctx context.Context, r Repo, what, mutation, id string) error {
	return g.graphQL(ctx, r, what, mutation, object{"id": id}, &struct{}{})
}

func (g *github) EditIssue(ctx context.Context, r Repo, edit *pb.IssueEdit) (*pb.WriteResult, error) {
	e := g.newEditor(r, edit)
	if edit.Draft != nil {
		var now pull
		q := pullRequest(r, edit.GetNumber(), "")
		if err := g.call(ctx, q, &now); err != nil {
			return nil, err
		}
		mutation := readyMutation
		if edit.GetDraft() {
			mutation = draftMutation
		}
		if now.Draft != edit.GetDraft() {
			e.add("changing the draft state", func(ctx context.Context) error { return g.mutate(ctx, r, q.what, mutation, now.NodeID) })
		}
	}
	if logins := edit.GetRemoveAssignees(); len(logins) > 0 {
		e.send("removing assignees", e.at("/assignees").as(http.MethodDelete, object{"assignees": logins}))
	}
	if logins := edit.GetAddAssignees(); len(logins) > 0 {
		e.send("adding assignees", e.at("/assignees").post(object{"assignees": logins}))
	}
	e.relabel(func(l *pb.Label) string { return segment(l.GetName()) })
	fields := e.textFields()
	if edit.GetState() != "" {
		fields["state"] = edit.GetState()
	}
	if edit.GetCloseReason() != "" && !edit.GetIsPullRequest() {
		// GitHub ignores a reason that comes without a state.
		fields["state"], fields["state_reason"] = "closed", edit.GetCloseReason()
	}
	if m := edit.GetMilestone(); m.GetId() != 0 {
		fields["milestone"] = m.GetId()
	} else if m != nil {
		fields["milestone"] = nil
	}
	e.patch("changing the title, body, state or milestone", fields)
	result, err := e.perform(ctx)
	if reason := edit.GetCloseReason(); err == nil && reason != "" && e.latest != nil && e.latest.StateReason != reason {
		warn(result, "GitHub did not keep the close reason %q on %s", reason, result.GetUrl())
	}
	return result, err
}

func (g *github) AddComment(ctx context.Context, r Repo, plan *pb.NewComment) (*pb.WriteResult, error) {
	if plan.GetThreadId() == "" {
		return g.addComment(ctx, r, plan)
	}
	states, err := g.threadStates(ctx, r, plan.GetNumber())
	if err != nil {
		return nil, err
	}
	state, ok := states[plan.GetThreadId()]
	if !ok {
		return nil, noThread(r, plan)
	}
	var made text
	q := pullRequest(r, plan.GetNumber(), "/comments/"+segment(plan.GetThreadId())+"/replies")
	if err := g.call(ctx, q.post(object{"body": plan.GetBody()}), &made); err != nil {
		return nil, err
	}
	result := &pb.WriteResult{Number: plan.GetNumber(), Url: made.URL}
	if plan.GetResolve() && !state.IsResolved {
		warnFailed(result, "resolving the thread at "+made.URL, g.mutate(ctx, r, "thread "+plan.GetThreadId(), resolveMutation, state.ID))
	}
	return result, nil
}

func (g *github) CreatePull(ctx context.Context, r Repo, plan *pb.NewPullRequest) (*pb.WriteResult, error) {
	made, err := g.createPull(ctx, r, plan, object{"title": plan.GetTitle(), "draft": plan.GetDraft()})
	if err != nil {
		return nil, err
	}
	if len(plan.GetLabels()) > 0 {
		err = g.call(ctx, issueRequest(r, made.Number, "/labels").post(object{"labels": labelNames(plan.GetLabels())}), &made.Labels)
	}
	result := g.finishPull(ctx, r, plan, made)
	warnFailed(result, "adding labels", err)
	return result, nil
}

func (g *github) Review(ctx context.Context, r Repo, plan *pb.NewReview) (*pb.WriteResult, error) {
	return g.review(ctx, r, plan, "APPROVE", convert(plan.GetComments(), func(c **pb.InlineComment) object {
		return object{"path": (*c).GetPath(), "line": (*c).GetLine(), "side": "RIGHT", "body": (*c).GetBody()}
	}))
}

// Merge checks the state first: for an administrator's token, GitHub's call overrides protection unasked.
func (g *github) Merge(ctx context.Context, r Repo, plan *pb.Merge) (*pb.WriteResult, error) {
	p, err := g.pullToMerge(ctx, r, plan)
	if err != nil {
		return nil, err
	}
	q := pullRequest(r, plan.GetNumber(), "/merge")
	switch p.MergeableState {
	case "clean", "unstable", "has_hooks":
	case "unknown", "":
		return nil, fault.Later(2*time.Second, "GitHub is still checking whether %s can be merged", q.subject())
	default:
		return nil, fault.Conflict("GitHub says that %s cannot be merged yet (%s): see %s", q.subject(), p.MergeableState, p.URL)
	}
	var merged struct {
		SHA string `json:"sha"`
	}
	if err := g.call(ctx, q.as(http.MethodPut, object{"sha": plan.GetHeadCommit(), "merge_method": mergeMethod(plan)}), &merged); err != nil {
		return nil, err
	}
	return &pb.WriteResult{Number: p.Number, Url: p.URL, Commit: merged.SHA}, nil
}

func (g *github) CreateRelease(ctx context.Context, r Repo, plan *pb.NewRelease) (*pb.WriteResult, error) {
	var tag struct {
		Object struct{ Type, SHA string }
	}
	what := "tag " + plan.GetTag()
	err := g.call(ctx, repoGet(r, what, "/git/ref/"+segment("tags/"+plan.GetTag())), &tag)
	if err == nil && tag.Object.Type == "tag" {
		err = g.call(ctx, repoGet(r, what, "/git/tags/"+segment(tag.Object.SHA)), &tag)
	}
	if err != nil && !answered(err, http.StatusNotFound, "") {
		return nil, err
	}
	return g.createRelease(ctx, r, plan, tag.Object.SHA)
}
