package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
	"forgegate/services/gate/internal/names"
)

// CreateIssue implements forge.Writer.
func (a *API) CreateIssue(ctx context.Context, r forge.Repo, plan *pb.NewIssue) (*pb.WriteResult, error) {
	body := struct {
		Title     string   `json:"title"`
		Body      string   `json:"body"`
		Labels    any      `json:"labels,omitempty"`
		Assignees []string `json:"assignees,omitempty"`
		Milestone int64    `json:"milestone,omitempty"`
	}{Title: plan.GetTitle(), Body: plan.GetBody(), Assignees: plan.GetAssignees(), Milestone: plan.GetMilestone().GetId()}
	if len(plan.GetLabels()) > 0 {
		body.Labels = a.dialect.LabelRefs(plan.GetLabels())
	}
	var made Issue
	if err := a.Call(ctx, transport.Get(r, "a new issue", "/issues").Post(&body), &made); err != nil {
		return nil, err
	}
	return made.result(plan.GetLabels(), plan.GetAssignees(), plan.GetMilestone()), nil
}

// result describes the issue after a write, with a warning for each thing asked for that it lacks.
func (i *Issue) result(labels []*pb.Label, assignees []string, milestone *pb.Milestone) *pb.WriteResult {
	result := &pb.WriteResult{Number: i.Number, Url: i.URL, Labels: Map(i.Labels, (*Label).name)}
	warnIgnored(result, "add the label", names.Without(LabelNames(labels), result.Labels)...)
	warnIgnored(result, "assign", names.Without(assignees, Logins(i.Assignees))...)
	if milestone != nil && milestone.GetId() != cmp.Or(i.Milestone.Number, i.Milestone.ID) {
		warnIgnored(result, "set the milestone to", milestone.GetTitle())
	}
	return result
}

// warnIgnored warns of what the forge silently ignored, as both forges do for an account without write access.
func warnIgnored(result *pb.WriteResult, verb string, ignored ...string) {
	for _, name := range ignored {
		Warn(result, "the forge did not %s %q: check that the token's account has write access", verb, name)
	}
}

// Warn adds a warning to the result.
func Warn(result *pb.WriteResult, format string, args ...any) {
	result.Warnings = append(result.Warnings, fmt.Sprintf(format, args...))
}

// WarnFailed turns err, if any, into a warning. It is for a later request of a write whose first request has landed.
func WarnFailed(result *pb.WriteResult, part string, err error) {
	switch {
	case errors.Is(err, fault.ErrAnswerLost):
		Warn(result, "%s may or may not have worked: %v", part, err)
	case err != nil:
		Warn(result, "%s failed: %v", part, err)
	}
}

// PostComment adds a plain comment to an issue or a pull request.
func (a *API) PostComment(ctx context.Context, r forge.Repo, plan *pb.NewComment) (*pb.WriteResult, error) {
	var made Text
	if err := a.Call(ctx, IssueRequest(r, plan.GetNumber(), "/comments").Post(object{"body": plan.GetBody()}), &made); err != nil {
		return nil, err
	}
	return &pb.WriteResult{Number: plan.GetNumber(), Url: made.URL, CommentId: made.ID}, nil
}

// EditComment implements forge.Writer.
func (a *API) EditComment(ctx context.Context, r forge.Repo, edit *pb.CommentEdit) (*pb.WriteResult, error) {
	var edited comment
	if err := a.Call(ctx, commentRequest(r, edit.GetCommentId()).Write(http.MethodPatch, object{"body": edit.GetBody()}), &edited); err != nil {
		return nil, err
	}
	if edited.ID == 0 {
		return nil, fault.NotFound("comment %d in %s is not one that can be edited", edit.GetCommentId(), r)
	}
	return &pb.WriteResult{Number: edited.numberIn(r), Url: edited.URL, CommentId: edited.ID}, nil
}

// PostPull creates a pull request, with the fields that both forges need and those in body.
func (a *API) PostPull(ctx context.Context, r forge.Repo, plan *pb.NewPullRequest, body object) (*Pull, error) {
	body["head"], body["base"], body["body"] = plan.GetHead(), plan.GetBase(), plan.GetBody()
	var made Pull
	err := a.Call(ctx, transport.Get(r, "a pull request from "+plan.GetHead()+" to "+plan.GetBase(), "/pulls").Post(body), &made)
	if transport.HasStatus(err, http.StatusConflict, "already exists") || transport.HasStatus(err, http.StatusUnprocessableEntity, "already exists") {
		return nil, fault.New(codes.AlreadyExists, "a pull request from %s to %s is already open in %s", plan.GetHead(), plan.GetBase(), r)
	}
	return &made, err
}

// FinishPull requests the reviews of a new pull request, and returns the write's result.
func (a *API) FinishPull(ctx context.Context, r forge.Repo, plan *pb.NewPullRequest, made *Pull) *pb.WriteResult {
	result := made.result(plan.GetLabels(), nil, nil)
	if len(plan.GetReviewers()) > 0 {
		WarnFailed(result, "asking for reviews", a.Call(ctx, reviewersRequest(r, made.Number, plan.GetReviewers()), nil))
	}
	return result
}

func reviewersRequest(r forge.Repo, number int32, logins []string) transport.Request {
	return PullRequest(r, number, "/requested_reviewers").Post(object{"reviewers": logins})
}

// PostReview submits a review. The forges differ in the event for an approval, which is
// passed as approve, and in the fields of a line comment.
func (a *API) PostReview(ctx context.Context, r forge.Repo, plan *pb.NewReview, approve string, comments []object) (*pb.WriteResult, error) {
	body := object{"event": strings.ToUpper(cmp.Or(plan.GetEvent(), "comment")), "body": plan.GetBody()}
	if plan.GetEvent() == "approve" {
		body["event"] = approve
	}
	if plan.GetCommit() != "" {
		body["commit_id"] = plan.GetCommit()
	}
	if len(comments) > 0 {
		body["comments"] = comments
	}
	var made Review
	if err := a.Call(ctx, PullRequest(r, plan.GetNumber(), "/reviews").Post(body), &made); err != nil {
		return nil, err
	}
	return &pb.WriteResult{Number: plan.GetNumber(), Url: made.URL}, nil
}

// PullToMerge reads the pull request, and checks that it is still as the policy saw it. The forges'
// merge call can pin only the head, not the base.
func (a *API) PullToMerge(ctx context.Context, r forge.Repo, plan *pb.Merge) (*Pull, error) {
	var p Pull
	q := PullRequest(r, plan.GetNumber(), "")
	switch err := a.Call(ctx, q, &p); {
	case err != nil:
		return nil, err
	case p.State != "open":
		return nil, fault.Conflict("%s is no longer open", q.Subject())
	case plan.GetHeadCommit() == "" || p.Head.SHA != plan.GetHeadCommit():
		return nil, fault.Conflict("the forge says that the head of %s is now %s: read it again in a moment, before you merge", q.Subject(), p.Head.SHA)
	case p.Base.Ref != plan.GetBase():
		return nil, fault.Conflict("the base of %s is now %s: read it again before you merge", q.Subject(), p.Base.Ref)
	}
	return &p, nil
}

// MergeMethod returns the plan's method, by default "merge".
func MergeMethod(plan *pb.Merge) string { return cmp.Or(plan.GetMethod(), "merge") }

// PostRelease creates a release. tagged is the commit of the tag, if the tag exists already.
// It must match the plan, because the forges would then ignore the plan's commit.
func (a *API) PostRelease(ctx context.Context, r forge.Repo, plan *pb.NewRelease, tagged string) (*pb.WriteResult, error) {
	if tagged != "" && tagged != plan.GetCommit() {
		return nil, fault.Conflict("tag %s in %s is already at %s: name that commit, or another tag", plan.GetTag(), r, tagged)
	}
	var made Text
	err := a.Call(ctx, transport.Get(r, "release "+plan.GetTag(), "/releases").Post(object{
		"tag_name": plan.GetTag(), "target_commitish": plan.GetCommit(),
		"name": cmp.Or(plan.GetTitle(), plan.GetTag()), "body": plan.GetNotes(), "draft": plan.GetDraft(),
	}), &made)
	if transport.HasStatus(err, http.StatusConflict, "") || transport.HasStatus(err, http.StatusUnprocessableEntity, "already_exists") {
		return nil, fault.New(codes.AlreadyExists, "%s already has a release for tag %s: use another tag", r, plan.GetTag())
	}
	if err != nil {
		return nil, err
	}
	return &pb.WriteResult{Url: made.URL, Commit: plan.GetCommit()}, nil
}

// SetStatus implements forge.Writer.
func (a *API) SetStatus(ctx context.Context, r forge.Repo, plan *pb.NewStatus) (*pb.WriteResult, error) {
	commit := transport.Escape(plan.GetCommit())
	// GitHub refuses a description of more than 140 characters.
	body := object{"context": "forgegate", "state": plan.GetState(), "description": fmt.Sprintf("%.140s", plan.GetDescription())}
	if err := a.Call(ctx, transport.Get(r, "commit "+commit, "/statuses/"+commit).Post(body), nil); err != nil {
		return nil, err
	}
	return &pb.WriteResult{Url: a.RepoURL(r, "/commit/"+commit), Commit: plan.GetCommit()}, nil
}
