package forge

import (
	"context"
	"slices"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// The Find methods read plain lists, never a search: a search index lags, so it can miss a write that landed.

// clockSkew is how far the forge's clock may be behind the gate's.
const clockSkew = 15 * time.Minute

// errNoMarker refuses an empty marker, which every body would match.
var errNoMarker = fault.Conflict("a write without a marker cannot be found again on the forge")

// FindIssue implements forge.Finder.
func (s *shared) FindIssue(ctx context.Context, r Repo, plan *pb.NewIssue, m Marker) (*pb.WriteResult, error) {
	made, err := s.findRecent(ctx, repoGet(r, "the list of issues", "/issues").with("state", "all"), m)
	if made == nil {
		return nil, err
	}
	return made.result(plan.GetLabels(), plan.GetAssignees(), plan.GetMilestone()), nil
}

// FindPull implements forge.Finder.
func (s *shared) FindPull(ctx context.Context, r Repo, plan *pb.NewPullRequest, m Marker) (*pb.WriteResult, error) {
	made, err := s.findRecent(ctx, pullsRequest(r, "all"), m)
	if made == nil {
		return nil, err
	}
	result := made.result(plan.GetLabels(), nil, nil)
	if len(plan.GetReviewers()) > 0 {
		warn(result, "no review was asked for, because the forge's answer was lost: ask with update_pull_request")
	}
	return result, nil
}

// FindComment implements forge.Finder.
func (s *shared) FindComment(ctx context.Context, r Repo, plan *pb.NewComment, m Marker) (*pb.WriteResult, error) {
	if plan.GetThreadId() != "" {
		result, err := s.findLineComment(ctx, r, plan.GetNumber(), m)
		if result != nil && plan.GetResolve() {
			warn(result, "the thread was not resolved, because the forge's answer was lost: resolve it at %s", result.GetUrl())
		}
		return result, err
	}
	made, err := s.findFirst(ctx, issueRequest(r, plan.GetNumber(), "/comments").with("since", timeParameter(m.Since.Add(-clockSkew))), m)
	if made == nil {
		return nil, err
	}
	return &pb.WriteResult{Number: plan.GetNumber(), Url: made.URL, CommentId: made.ID}, nil
}

// FindReview implements forge.Finder. The marker may be in the review's body or in one of its comments.
func (s *shared) FindReview(ctx context.Context, r Repo, plan *pb.NewReview, m Marker) (*pb.WriteResult, error) {
	if m.Text == "" {
		return nil, errNoMarker
	}
	reviews, err := s.submittedReviews(ctx, r, plan.GetNumber())
	if err != nil {
		return nil, err
	}
	for _, v := range reviews {
		if v.contains(m) {
			return &pb.WriteResult{Number: plan.GetNumber(), Url: v.URL}, nil
		}
	}
	return s.findLineComment(ctx, r, plan.GetNumber(), m)
}

// FindRelease implements forge.Finder.
func (s *shared) FindRelease(ctx context.Context, r Repo, plan *pb.NewRelease, m Marker) (*pb.WriteResult, error) {
	made, err := s.findFirst(ctx, repoGet(r, "the list of releases", "/releases"), m)
	if made == nil {
		return nil, err
	}
	return &pb.WriteResult{Url: made.URL, Commit: plan.GetCommit()}, nil
}

func (t *text) contains(m Marker) bool { return strings.Contains(t.Body, m.Text) }

// findRecent reads a list that is newest first, back to the marker's time. Of several
// matches it returns the oldest, since the others only quote it.
func (s *shared) findRecent(ctx context.Context, q request, m Marker) (*issue, error) {
	if m.Text == "" {
		return nil, errNoMarker
	}
	matches := func(i issue) bool { return i.contains(m) }
	issues, err := allUntil[bare[issue]](ctx, s.client, q, func(page []issue) bool {
		return slices.ContainsFunc(page, matches) || len(page) > 0 && page[len(page)-1].Created.Before(m.Since.Add(-clockSkew))
	})
	for _, i := range slices.Backward(issues) {
		if matches(i) {
			return &i, nil
		}
	}
	return nil, err
}

// findFirst returns the first item of a list that has the marker.
func (s *shared) findFirst(ctx context.Context, q request, m Marker) (*text, error) {
	if m.Text == "" {
		return nil, errNoMarker
	}
	matches := func(t text) bool { return t.contains(m) }
	texts, err := allUntil[bare[text]](ctx, s.client, q, func(page []text) bool { return slices.ContainsFunc(page, matches) })
	if i := slices.IndexFunc(texts, matches); i >= 0 {
		return &texts[i], nil
	}
	return nil, err
}

func (s *shared) findLineComment(ctx context.Context, r Repo, number int32, m Marker) (*pb.WriteResult, error) {
	if m.Text == "" {
		return nil, errNoMarker
	}
	comments, err := s.own.lineComments(ctx, r, number)
	for _, c := range comments {
		if c.contains(m) {
			return &pb.WriteResult{Number: number, Url: c.URL}, nil
		}
	}
	return nil, err
}
