package rest

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
	"forgegate/services/gate/internal/names"
)

// Issue implements forge.Reader.
func (a *API) Issue(ctx context.Context, r forge.Repo, number int32) (*pb.Issue, error) {
	var found Issue
	if err := a.Call(ctx, IssueRequest(r, number, ""), &found); err != nil {
		return nil, err
	}
	a.dialect.Vet(ctx, r, &found.Text)
	return a.issueProto(&found), nil
}

// IssueRequest returns a read of an issue, or of a path below it.
func IssueRequest(r forge.Repo, number int32, below string) transport.Request {
	n := fmt.Sprint(number)
	return transport.Get(r, "issue "+n, "/issues/"+n+below)
}

func (a *API) issueProto(i *Issue) *pb.Issue {
	out := &pb.Issue{
		Number: i.Number, Title: i.Title, State: i.State, Author: i.User.Login, Body: i.Body, Url: i.URL,
		Labels: Map(i.Labels, (*Label).name), Assignees: Logins(i.Assignees),
		Milestone: i.Milestone.Title, CommentCount: i.Comments, UpdatedAt: timestamppb.New(i.Updated),
		IsPullRequest: i.PullRequest != nil, Untrusted: !i.Trusted, Attachments: a.dialect.Attachments(&i.Text),
	}
	if out.IsPullRequest {
		_, out.Title = a.dialect.SplitDraft(i.Title)
	}
	if i.State == "closed" {
		out.CloseReason = i.StateReason
	}
	return out
}

// IssuePage converts a page of issues. It drops pull requests, and issues that lack one
// of the labels or the milestone, since neither forge can filter by every name.
func (a *API) IssuePage(ctx context.Context, r forge.Repo, page forge.Page[Issue], filter forge.IssueFilter) forge.Page[*pb.Issue] {
	page.Items = slices.DeleteFunc(page.Items, func(i Issue) bool {
		return i.PullRequest != nil || len(names.Without(LabelNames(filter.Labels), Map(i.Labels, (*Label).name))) > 0 ||
			filter.Milestone != nil && i.Milestone.Title != filter.Milestone.GetTitle()
	})
	a.dialect.Vet(ctx, r, TextsOf(page.Items)...)
	return MapPage(page, a.issueProto)
}

// LabelFilter is the value of the query parameter "labels". It leaves out names with a comma, which cannot be escaped there.
func LabelFilter(labels []*pb.Label) string {
	return strings.Join(slices.DeleteFunc(LabelNames(labels), func(name string) bool { return strings.Contains(name, ",") }), ",")
}

// MilestoneFilter is the value of the query parameter for a milestone, which may be nil.
func MilestoneFilter(m *pb.Milestone) string {
	if m == nil {
		return ""
	}
	return fmt.Sprint(m.GetId())
}

// LabelNames returns the name of each label.
func LabelNames(labels []*pb.Label) []string {
	return Map(labels, func(l **pb.Label) string { return (*l).GetName() })
}

// FormatTime formats a time for a query. The zero time gives "".
func FormatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// Comment implements forge.Reader.
func (a *API) Comment(ctx context.Context, r forge.Repo, id int64) (*pb.Comment, int32, error) {
	var found comment
	q := commentRequest(r, id)
	if err := a.Call(ctx, q, &found); err != nil {
		return nil, 0, err
	}
	// Forgejo answers 204 for what is not a plain comment.
	number := found.numberIn(r)
	if number == 0 {
		return nil, 0, fault.NotFound("%s was not found among the comments on issues and pull requests", q.Subject())
	}
	a.dialect.Vet(ctx, r, &found.Text)
	return a.commentProto(&found.Text), number, nil
}

func commentRequest(r forge.Repo, id int64) transport.Request {
	return transport.Get(r, "comment "+fmt.Sprint(id), "/issues/comments/"+fmt.Sprint(id))
}

// numberIn returns the number of the comment's issue, or 0 if that is not in r.
func (c *comment) numberIn(r forge.Repo) int32 {
	address := cmp.Or(c.IssueURL, c.PullURL)
	number, err := strconv.ParseInt(path.Base(address), 10, 32)
	if err != nil || !EndsInRepo(path.Dir(path.Dir(address)), r) {
		return 0
	}
	return int32(number)
}

// EndsInRepo reports whether an address ends in the repository's name.
func EndsInRepo(address string, r forge.Repo) bool {
	return strings.HasSuffix(strings.ToLower(address), strings.ToLower("/"+r.String()))
}

func (a *API) commentProto(t *Text) *pb.Comment {
	return &pb.Comment{
		Id: t.ID, Author: t.User.Login, Body: t.Body, CreatedAt: timestamppb.New(t.Created), Edited: t.Updated.After(t.Created),
		Untrusted: !t.Trusted, Attachments: a.dialect.Attachments(t),
	}
}

// CommentPage converts a page of comments.
func (a *API) CommentPage(ctx context.Context, r forge.Repo, page forge.Page[Text]) forge.Page[*pb.Comment] {
	a.dialect.Vet(ctx, r, TextsOf(page.Items)...)
	return MapPage(page, a.commentProto)
}
