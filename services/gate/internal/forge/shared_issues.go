package forge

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
)

func (s *shared) Issue(ctx context.Context, r Repo, number int32) (*pb.Issue, error) {
	var found issue
	if err := s.call(ctx, issueRequest(r, number, ""), &found); err != nil {
		return nil, err
	}
	return s.issue(ctx, r, &found), nil
}

func issueRequest(r Repo, number int32, below string) request {
	n := fmt.Sprint(number)
	return repoGet(r, "issue "+n, "/issues/"+n+below)
}

func (s *shared) issue(ctx context.Context, r Repo, i *issue) *pb.Issue {
	out := &pb.Issue{
		Number: i.Number, Title: i.Title, State: i.State, Author: i.User.Login, Body: i.Body, Url: i.URL,
		Labels: convert(i.Labels, (*label).name), Assignees: logins(i.Assignees),
		Milestone: i.Milestone.Title, CommentCount: i.Comments, UpdatedAt: timestamppb.New(i.Updated),
		IsPullRequest: i.PullRequest != nil, Untrusted: !s.own.trusts(ctx, r, &i.text),
	}
	if out.IsPullRequest {
		_, out.Title = s.own.splitDraft(i.Title)
	}
	if i.State == "closed" {
		out.CloseReason = i.StateReason
	}
	return out
}

// issues keeps what has all the labels and is no pull request. Neither forge can filter by every label.
func (s *shared) issues(ctx context.Context, r Repo, page Page[issue], labels []*pb.Label) Page[*pb.Issue] {
	page.Items = slices.DeleteFunc(page.Items, func(i issue) bool {
		return i.PullRequest != nil || len(absent(labelNames(labels), convert(i.Labels, (*label).name))) > 0
	})
	return convertPage(page, func(i *issue) *pb.Issue { return s.issue(ctx, r, i) })
}

// labelList is for a filter, where a comma in a name cannot be escaped.
func labelList(labels []*pb.Label) string {
	return strings.Join(slices.DeleteFunc(labelNames(labels), func(name string) bool { return strings.Contains(name, ",") }), ",")
}

func labelNames(labels []*pb.Label) []string {
	return convert(labels, func(l **pb.Label) string { return (*l).GetName() })
}

// absent returns the wanted names that are not present in any letter case.
func absent(wanted, present []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return hasName(present, name) })
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

func timeParameter(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func (s *shared) Comment(ctx context.Context, r Repo, id int64) (*pb.Comment, int32, error) {
	var found comment
	q := commentRequest(r, id)
	if err := s.call(ctx, q, &found); err != nil {
		return nil, 0, err
	}
	// Forgejo answers 204 for what is not a plain comment.
	number := found.numberIn(r)
	if number == 0 {
		return nil, 0, fault.NotFound("%s was not found among the comments on issues and pull requests", q.subject())
	}
	return s.comment(ctx, r, &found.text), number, nil
}

func commentRequest(r Repo, id int64) request {
	return repoGet(r, "comment "+fmt.Sprint(id), "/issues/comments/"+fmt.Sprint(id))
}

// numberIn returns the number of the comment's issue, or 0 if that is not in r.
func (c *comment) numberIn(r Repo) int32 {
	address := cmp.Or(c.IssueURL, c.PullURL)
	number, err := strconv.ParseInt(path.Base(address), 10, 32)
	if err != nil || !ends(path.Dir(path.Dir(address)), r) {
		return 0
	}
	return int32(number)
}

// ends reports whether an address ends in the repository's name.
func ends(address string, r Repo) bool {
	return strings.HasSuffix(strings.ToLower(address), strings.ToLower("/"+r.String()))
}

func (s *shared) comment(ctx context.Context, r Repo, t *text) *pb.Comment {
	return &pb.Comment{
		Id: t.ID, Author: t.User.Login, Body: t.Body, CreatedAt: timestamppb.New(t.Created), Untrusted: !s.own.trusts(ctx, r, t),
	}
}

func (s *shared) comments(ctx context.Context, r Repo, page Page[text]) Page[*pb.Comment] {
	return convertPage(page, func(t *text) *pb.Comment { return s.comment(ctx, r, t) })
}
