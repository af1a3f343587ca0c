package rest

import (
	"context"
	"slices"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
)

// The Find methods read plain lists, never a search: a search index lags, so it can miss a write that landed.

// clockSkew is how far the forge's clock may be behind the gate's.
const clockSkew = 15 * time.Minute

// errNoMarker refuses an empty marker, which every body would match.
var errNoMarker = fault.Conflict("a write without a marker cannot be found again on the forge")

// FindIssue implements forge.Finder.
func (a *API) FindIssue(ctx context.Context, r forge.Repo, plan *pb.NewIssue, m forge.Marker) (*pb.WriteResult, error) {
	made, err := a.findRecent(ctx, transport.Get(r, "the list of issues", "/issues").WithQuery("state", "all"), m)
	if made == nil {
		return nil, err
	}
	return made.result(plan.GetLabels(), plan.GetAssignees(), plan.GetMilestone()), nil
}

// FindPull implements forge.Finder.
func (a *API) FindPull(ctx context.Context, r forge.Repo, plan *pb.NewPullRequest, m forge.Marker) (*pb.WriteResult, error) {
	made, err := a.findRecent(ctx, PullsRequest(r, "all"), m)
	if made == nil {
		return nil, err
	}
	result := made.result(plan.GetLabels(), nil, nil)
	if len(plan.GetReviewers()) > 0 {
		Warn(result, "no review was asked for, because the forge's answer was lost: ask with update_pull_request")
	}
	return result, nil
}

// FindComment implements forge.Finder.
func (a *API) FindComment(ctx context.Context, r forge.Repo, plan *pb.NewComment, m forge.Marker) (*pb.WriteResult, error) {
	if plan.GetThreadId() != "" {
		result, err := a.findLineComment(ctx, r, plan.GetNumber(), m)
		if result != nil && plan.GetResolve() {
			Warn(result, "the thread was not resolved, because the forge's answer was lost: resolve it at %s", result.GetUrl())
		}
		return result, err
	}
	made, err := a.findFirst(ctx, IssueRequest(r, plan.GetNumber(), "/comments").WithQuery("since", FormatTime(m.Since.Add(-clockSkew))), m)
	if made == nil {
		return nil, err
	}
	return &pb.WriteResult{Number: plan.GetNumber(), Url: made.URL, CommentId: made.ID}, nil
}

// FindReview implements forge.Finder. The marker may be in the review's body or in one of its comments.
func (a *API) FindReview(ctx context.Context, r forge.Repo, plan *pb.NewReview, m forge.Marker) (*pb.WriteResult, error) {
	if m.Text == "" {
		return nil, errNoMarker
	}
	reviews, err := a.SubmittedReviews(ctx, r, plan.GetNumber())
	if err != nil {
		return nil, err
	}
	for _, v := range reviews {
		if v.contains(m) {
			return &pb.WriteResult{Number: plan.GetNumber(), Url: v.URL}, nil
		}
	}
	return a.findLineComment(ctx, r, plan.GetNumber(), m)
}

// FindRelease implements forge.Finder.
func (a *API) FindRelease(ctx context.Context, r forge.Repo, plan *pb.NewRelease, m forge.Marker) (*pb.WriteResult, error) {
	made, err := a.findFirst(ctx, transport.Get(r, "the list of releases", "/releases"), m)
	if made == nil {
		return nil, err
	}
	return &pb.WriteResult{Url: made.URL, Commit: plan.GetCommit()}, nil
}

func (t *Text) contains(m forge.Marker) bool { return strings.Contains(t.Body, m.Text) }

// findRecent reads a list that is newest first, back to the marker's time. Of several
// matches it returns the oldest, since the others only quote it.
func (a *API) findRecent(ctx context.Context, q transport.Request, m forge.Marker) (*Issue, error) {
	if m.Text == "" {
		return nil, errNoMarker
	}
	matches := func(i Issue) bool { return i.contains(m) }
	issues, err := transport.ListUntil[transport.Array[Issue]](ctx, a.Client, q, func(page []Issue) bool {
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
func (a *API) findFirst(ctx context.Context, q transport.Request, m forge.Marker) (*Text, error) {
	if m.Text == "" {
		return nil, errNoMarker
	}
	matches := func(t Text) bool { return t.contains(m) }
	texts, err := transport.ListUntil[transport.Array[Text]](ctx, a.Client, q, func(page []Text) bool { return slices.ContainsFunc(page, matches) })
	if i := slices.IndexFunc(texts, matches); i >= 0 {
		return &texts[i], nil
	}
	return nil, err
}

func (a *API) findLineComment(ctx context.Context, r forge.Repo, number int32, m forge.Marker) (*pb.WriteResult, error) {
	if m.Text == "" {
		return nil, errNoMarker
	}
	comments, err := a.dialect.LineComments(ctx, r, number)
	for _, c := range comments {
		if c.contains(m) {
			return &pb.WriteResult{Number: number, Url: c.URL}, nil
		}
	}
	return nil, err
}
