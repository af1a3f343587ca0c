package github

import (
	"context"
	"net/http"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

const (
	readyMutation   = `mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }`
	draftMutation   = `mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }`
	resolveMutation = `mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }`
)

func (g *backEnd) mutate(ctx context.Context, r forge.Repo, what, mutation, id string) error {
	return g.GraphQL(ctx, r, what, mutation, object{"id": id}, &struct{}{})
}

func (g *backEnd) EditIssue(ctx context.Context, r forge.Repo, edit *pb.IssueEdit) (*pb.WriteResult, error) {
	e := g.NewEditor(r, edit)
	if edit.Draft != nil {
		var now rest.Pull
		q := rest.PullRequest(r, edit.GetNumber(), "")
		if err := g.Call(ctx, q, &now); err != nil {
			return nil, err
		}
		mutation := readyMutation
		if edit.GetDraft() {
			mutation = draftMutation
		}
		if now.Draft != edit.GetDraft() {
			e.AddStep("changing the draft state", func(ctx context.Context) error { return g.mutate(ctx, r, q.What, mutation, now.NodeID) })
		}
	}
	if logins := edit.GetRemoveAssignees(); len(logins) > 0 {
		e.AddRequest("removing assignees", e.Request("/assignees").Write(http.MethodDelete, object{"assignees": logins}))
	}
	if logins := edit.GetAddAssignees(); len(logins) > 0 {
		e.AddRequest("adding assignees", e.Request("/assignees").Post(object{"assignees": logins}))
	}
	e.AddLabelSteps(func(l *pb.Label) string { return transport.Escape(l.GetName()) })
	fields := e.TextFields()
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
	e.AddPatch("changing the title, body, state or milestone", fields)
	result, err := e.Run(ctx)
	if reason := edit.GetCloseReason(); err == nil && reason != "" && e.Latest != nil && e.Latest.StateReason != reason {
		rest.Warn(result, "GitHub did not keep the close reason %q on %s", reason, result.GetUrl())
	}
	return result, err
}

func (g *backEnd) AddComment(ctx context.Context, r forge.Repo, plan *pb.NewComment) (*pb.WriteResult, error) {
	if plan.GetThreadId() == "" {
		return g.PostComment(ctx, r, plan)
	}
	states, err := g.threadStates(ctx, r, plan.GetNumber())
	if err != nil {
		return nil, err
	}
	state, ok := states[plan.GetThreadId()]
	if !ok {
		return nil, rest.NoThreadError(r, plan)
	}
	var made rest.Text
	q := rest.PullRequest(r, plan.GetNumber(), "/comments/"+transport.Escape(plan.GetThreadId())+"/replies")
	if err := g.Call(ctx, q.Post(object{"body": plan.GetBody()}), &made); err != nil {
		return nil, err
	}
	result := &pb.WriteResult{Number: plan.GetNumber(), Url: made.URL}
	if plan.GetResolve() && !state.IsResolved {
		rest.WarnFailed(result, "resolving the thread at "+made.URL, g.mutate(ctx, r, "thread "+plan.GetThreadId(), resolveMutation, state.ID))
	}
	return result, nil
}

func (g *backEnd) CreatePull(ctx context.Context, r forge.Repo, plan *pb.NewPullRequest) (*pb.WriteResult, error) {
	made, err := g.PostPull(ctx, r, plan, object{"title": plan.GetTitle(), "draft": plan.GetDraft()})
	if err != nil {
		return nil, err
	}
	if len(plan.GetLabels()) > 0 {
		err = g.Call(ctx, rest.IssueRequest(r, made.Number, "/labels").Post(object{"labels": rest.LabelNames(plan.GetLabels())}), &made.Labels)
	}
	result := g.FinishPull(ctx, r, plan, made)
	rest.WarnFailed(result, "adding labels", err)
	return result, nil
}

func (g *backEnd) Review(ctx context.Context, r forge.Repo, plan *pb.NewReview) (*pb.WriteResult, error) {
	return g.PostReview(ctx, r, plan, "APPROVE", rest.Map(plan.GetComments(), func(c **pb.InlineComment) object { return lineComment(*c) }))
}

func lineComment(c *pb.InlineComment) object {
	side := "RIGHT"
	if c.GetSide() == forge.OldSide {
		side = "LEFT"
	}
	comment := object{"path": c.GetPath(), "line": c.GetLine(), "side": side, "body": c.GetBody()}
	if c.GetStartLine() != 0 {
		comment["start_line"], comment["start_side"] = c.GetStartLine(), side
	}
	return comment
}

// Merge checks the state first, because with an administrator's token GitHub's merge call silently overrides
// branch protection and a merge queue.
func (g *backEnd) Merge(ctx context.Context, r forge.Repo, plan *pb.Merge) (*pb.WriteResult, error) {
	p, err := g.PullToMerge(ctx, r, plan)
	if err != nil {
		return nil, err
	}
	q := rest.PullRequest(r, plan.GetNumber(), "/merge")
	if found, err := g.rules(ctx, r, plan.GetBase()); err != nil {
		return nil, err
	} else if found.has("merge_queue") {
		return nil, fault.Conflict("%s takes changes only through a merge queue, to which the gate adds nothing: ask a person to queue %s", plan.GetBase(), p.URL)
	}
	switch p.MergeableState {
	case "clean", "unstable", "has_hooks":
	case "unknown", "":
		return nil, fault.Later(2*time.Second, "GitHub is still checking whether %s can be merged", q.Subject())
	default:
		return nil, fault.Conflict("GitHub says that %s cannot be merged yet (%s): see %s", q.Subject(), p.MergeableState, p.URL)
	}
	var merged struct {
		SHA string `json:"sha"`
	}
	if err := g.Call(ctx, q.Write(http.MethodPut, object{"sha": plan.GetHeadCommit(), "merge_method": rest.MergeMethod(plan)}), &merged); err != nil {
		return nil, err
	}
	return &pb.WriteResult{Number: p.Number, Url: p.URL, Commit: merged.SHA}, nil
}

func (g *backEnd) CreateRelease(ctx context.Context, r forge.Repo, plan *pb.NewRelease) (*pb.WriteResult, error) {
	var tag pointer
	what := "tag " + plan.GetTag()
	err := g.Call(ctx, refRequest(r, what, "tags/"+plan.GetTag()), &tag)
	if err == nil && tag.Object.Type == "tag" {
		err = g.Call(ctx, transport.Get(r, what, "/git/tags/"+transport.Escape(tag.Object.SHA)), &tag)
	}
	if err != nil && !transport.HasStatus(err, http.StatusNotFound, "") {
		return nil, err
	}
	result, err := g.PostRelease(ctx, r, plan, tag.Object.SHA)
	if transport.HasStatus(err, http.StatusNotFound, "") || transport.HasStatus(err, http.StatusForbidden, "not accessible") {
		return nil, fault.Conflict("GitHub does not let the credential release %.10s in %s. It needs write access to Contents, "+
			"and to Workflows (the scope workflow) too if that commit's workflows differ from the default branch's", plan.GetCommit(), r)
	}
	return result, err
}
