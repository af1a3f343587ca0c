package forge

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
)

func (s *shared) CreateIssue(ctx context.Context, r Repo, plan *pb.NewIssue) (*pb.WriteResult, error) {
	body := struct {
		Title     string   `json:"title"`
		Body      string   `json:"body"`
		Labels    any      `json:"labels,omitempty"`
		Assignees []string `json:"assignees,omitempty"`
		Milestone int64    `json:"milestone,omitempty"`
	}{Title: plan.GetTitle(), Body: plan.GetBody(), Assignees: plan.GetAssignees(), Milestone: plan.GetMilestone().GetId()}
	if len(plan.GetLabels()) > 0 {
		body.Labels = s.own.labelRefs(plan.GetLabels())
	}
	var made issue
	if err := s.call(ctx, repoGet(r, "a new issue", "/issues").post(&body), &made); err != nil {
		return nil, err
	}
	return made.result(plan.GetLabels(), plan.GetAssignees(), plan.GetMilestone()), nil
}

// result describes the issue after a write, with a warning for each thing asked for that it lacks.
func (i *issue) result(labels []*pb.Label, assignees []string, milestone *pb.Milestone) *pb.WriteResult {
	result := &pb.WriteResult{Number: i.Number, Url: i.URL, Labels: convert(i.Labels, (*label).name)}
	dropped(result, "add the label", absent(labelNames(labels), result.Labels)...)
	dropped(result, "assign", absent(assignees, logins(i.Assignees))...)
	if milestone != nil && milestone.GetId() != cmp.Or(i.Milestone.Number, i.Milestone.ID) {
		dropped(result, "set the milestone to", milestone.GetTitle())
	}
	return result
}

// dropped warns of what the forge ignored without a word, as both do for an account without write access.
func dropped(result *pb.WriteResult, verb string, names ...string) {
	for _, name := range names {
		warn(result, "the forge did not %s %q: check that the token's account has write access", verb, name)
	}
}

func warn(result *pb.WriteResult, format string, args ...any) {
	result.Warnings = append(result.Warnings, fmt.Sprintf(format, args...))
}

// warnFailed reports the failure of a later part of a write whose first part has landed.
func warnFailed(result *pb.WriteResult, part string, err error) {
	switch {
	case errors.Is(err, fault.ErrAnswerLost):
		warn(result, "%s may or may not have worked: %v", part, err)
	case err != nil:
		warn(result, "%s failed: %v", part, err)
	}
}

func (s *shared) addComment(ctx context.Context, r Repo, plan *pb.NewComment) (*pb.WriteResult, error) {
	var made text
	if err := s.call(ctx, issueRequest(r, plan.GetNumber(), "/comments").post(object{"body": plan.GetBody()}), &made); err != nil {
		return nil, err
	}
	return &pb.WriteResult{Number: plan.GetNumber(), Url: made.URL, CommentId: made.ID}, nil
}

func (s *shared) EditComment(ctx context.Context, r Repo, edit *pb.CommentEdit) (*pb.WriteResult, error) {
	var edited comment
	if err := s.call(ctx, commentRequest(r, edit.GetCommentId()).as(http.MethodPatch, object{"body": edit.GetBody()}), &edited); err != nil {
		return nil, err
	}
	if edited.ID == 0 {
		return nil, fault.NotFound("comment %d in %s is not one that can be edited", edit.GetCommentId(), r)
	}
	return &pb.WriteResult{Number: edited.numberIn(r), Url: edited.URL, CommentId: edited.ID}, nil
}

// createPull sends what both forges need, and the fields in body.
func (s *shared) createPull(ctx context.Context, r Repo, plan *pb.NewPullRequest, body object) (*pull, error) {
	body["head"], body["base"], body["body"] = plan.GetHead(), plan.GetBase(), plan.GetBody()
	var made pull
	err := s.call(ctx, repoGet(r, "a pull request from "+plan.GetHead()+" to "+plan.GetBase(), "/pulls").post(body), &made)
	if answered(err, http.StatusConflict, "already exists") || answered(err, http.StatusUnprocessableEntity, "already exists") {
		return nil, fault.New(codes.AlreadyExists, "a pull request from %s to %s is already open in %s", plan.GetHead(), plan.GetBase(), r)
	}
	return &made, err
}

// finishPull asks for the reviews of a new pull request.
func (s *shared) finishPull(ctx context.Context, r Repo, plan *pb.NewPullRequest, made *pull) *pb.WriteResult {
	result := made.result(plan.GetLabels(), nil, nil)
	if len(plan.GetReviewers()) > 0 {
		warnFailed(result, "asking for reviews", s.call(ctx, reviewersRequest(r, made.Number, plan.GetReviewers()), nil))
	}
	return result
}

func reviewersRequest(r Repo, number int32, logins []string) request {
	return pullRequest(r, number, "/requested_reviewers").post(object{"reviewers": logins})
}

// review submits one. The forges name an approval, and the line of a comment, differently.
func (s *shared) review(ctx context.Context, r Repo, plan *pb.NewReview, approve string, comments []object) (*pb.WriteResult, error) {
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
	var made review
	if err := s.call(ctx, pullRequest(r, plan.GetNumber(), "/reviews").post(body), &made); err != nil {
		return nil, err
	}
	return &pb.WriteResult{Number: plan.GetNumber(), Url: made.URL}, nil
}

// pullToMerge checks that a pull request is still as it was judged. The forges pin only its head.
func (s *shared) pullToMerge(ctx context.Context, r Repo, plan *pb.Merge) (*pull, error) {
	var p pull
	q := pullRequest(r, plan.GetNumber(), "")
	switch err := s.call(ctx, q, &p); {
	case err != nil:
		return nil, err
	case p.State != "open":
		return nil, fault.Conflict("%s is no longer open", q.subject())
	case plan.GetHeadCommit() == "" || p.Head.SHA != plan.GetHeadCommit():
		return nil, fault.Conflict("the head of %s is now %s: read it again before you merge", q.subject(), p.Head.SHA)
	case p.Base.Ref != plan.GetBase():
		return nil, fault.Conflict("the base of %s is now %s: read it again before you merge", q.subject(), p.Base.Ref)
	}
	return &p, nil
}

func mergeMethod(plan *pb.Merge) string { return cmp.Or(plan.GetMethod(), "merge") }

// createRelease takes the commit at which the tag is, if it exists: the forges then ignore the one named.
func (s *shared) createRelease(ctx context.Context, r Repo, plan *pb.NewRelease, tagged string) (*pb.WriteResult, error) {
	if tagged != "" && tagged != plan.GetCommit() {
		return nil, fault.Conflict("tag %s in %s is already at %s: name that commit, or another tag", plan.GetTag(), r, tagged)
	}
	var made text
	err := s.call(ctx, repoGet(r, "release "+plan.GetTag(), "/releases").post(object{
		"tag_name": plan.GetTag(), "target_commitish": plan.GetCommit(),
		"name": cmp.Or(plan.GetTitle(), plan.GetTag()), "body": plan.GetNotes(), "draft": plan.GetDraft(),
	}), &made)
	if answered(err, http.StatusConflict, "") || answered(err, http.StatusUnprocessableEntity, "already_exists") {
		return nil, fault.New(codes.AlreadyExists, "%s already has a release for tag %s: use another tag", r, plan.GetTag())
	}
	if err != nil {
		return nil, err
	}
	return &pb.WriteResult{Url: made.URL, Commit: plan.GetCommit()}, nil
}

func (s *shared) SetStatus(ctx context.Context, r Repo, plan *pb.NewStatus) (*pb.WriteResult, error) {
	commit := segment(plan.GetCommit())
	// GitHub refuses a description of more than 140 characters.
	body := object{"context": "forgegate", "state": plan.GetState(), "description": fmt.Sprintf("%.140s", plan.GetDescription())}
	if err := s.call(ctx, repoGet(r, "commit "+commit, "/statuses/"+commit).post(body), nil); err != nil {
		return nil, err
	}
	return &pb.WriteResult{Url: s.page(r, "/commit/"+commit), Commit: plan.GetCommit()}, nil
}
