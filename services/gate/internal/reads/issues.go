package reads

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
)

// ListIssues leaves out links, and bodies unless they are asked for.
func ListIssues(ctx context.Context, w *facts.World, req *pb.ListIssuesRequest) (*pb.ListIssuesResponse, error) {
	filter, err := issueFilter(ctx, w, req)
	if err != nil {
		return nil, err
	}
	issues, next, err := paginate(req.GetPageToken(), pageBytes, func(number int) (forge.Page[*pb.Issue], error) {
		page, err := w.Forge.Issues(ctx, w.Repo, filter, number)
		if err == nil && filter.Query != "" {
			page.Items, err = withoutMaskedMatches(ctx, w, page.Items, filter.Query)
		}
		for _, issue := range page.Items {
			issue.Url = ""
			if !req.GetWithBodies() {
				issue.Body, issue.Attachments = "", nil
			}
			presentIssue(issue)
		}
		return page, err
	})
	return &pb.ListIssuesResponse{Issues: issues, NextPageToken: next}, err
}

// withoutMaskedMatches drops the issues that a search found only by a credential of the gate's,
// since it could otherwise spell the credential out. Forgejo searches the comments too.
func withoutMaskedMatches(ctx context.Context, w *facts.World, found []*pb.Issue, query string) ([]*pb.Issue, error) {
	matches := func(texts []string) bool {
		masked := strings.ToLower(w.MaskOwn(ctx, strings.Join(texts, "\n")))
		return !slices.ContainsFunc(strings.Fields(strings.ToLower(query)), func(word string) bool { return !strings.Contains(masked, word) })
	}
	var lookups errgroup.Group
	lookups.SetLimit(8)
	for i, issue := range found {
		lookups.Go(func() (err error) {
			texts := []string{issue.GetTitle(), issue.GetBody()}
			if matches(texts) {
				return nil
			}
			var comments []*pb.Comment
			if issue.GetCommentCount() > 0 {
				comments, err = forge.AllPages("comments", func(page int) (forge.Page[*pb.Comment], error) {
					return w.Forge.Comments(ctx, w.Repo, issue.GetNumber(), page)
				})
			}
			texts = append(texts, names.Of(comments, (*pb.Comment).GetBody)...)
			if w.Exposes(ctx, texts...) && !matches(texts) {
				found[i] = nil
			}
			return err
		})
	}
	err := lookups.Wait()
	return slices.DeleteFunc(found, func(issue *pb.Issue) bool { return issue == nil }), err
}

func login(name string) string { return strings.TrimPrefix(name, "@") }

func issueFilter(ctx context.Context, w *facts.World, req *pb.ListIssuesRequest) (filter forge.IssueFilter, err error) {
	filter = forge.IssueFilter{
		Query: req.GetQuery(), State: cmp.Or(req.GetState(), "open"),
		Assignee: login(req.GetAssignee()), Author: login(req.GetAuthor()), Mentions: login(req.GetMentions()),
	}
	if title := req.GetMilestone(); title != "" {
		if filter.Milestone, err = w.Milestone(ctx, title, "all"); err != nil {
			return filter, err
		}
	}
	if since := req.GetSince(); since != "" {
		layout := time.RFC3339
		if len(since) == len(time.DateOnly) {
			layout = time.DateOnly
		}
		if filter.Since, err = time.Parse(layout, since); err != nil {
			return filter, fault.Invalid("since %.40q is not a date: write 2026-01-31 (midnight UTC) or 2026-01-31T09:00:00+09:00", since)
		}
	}
	if len(req.GetLabels()) == 0 {
		return filter, nil
	}
	// Gitea ignores a label that it does not know, and would list everything.
	all, err := w.Labels(ctx, req.GetLabels()...)
	if err != nil {
		return filter, err
	}
	for _, name := range req.GetLabels() {
		label := all.Find(name)
		if label == nil {
			return filter, names.Unknown("label", name, all.Names())
		}
		filter.Labels = append(filter.Labels, label)
	}
	return filter, nil
}

// GetIssue returns an issue with as many comments as fit.
func GetIssue(ctx context.Context, w *facts.World, req *pb.GetIssueRequest) (*pb.GetIssueResponse, error) {
	issue, err := w.Forge.Issue(ctx, w.Repo, req.GetIssueNumber())
	if err != nil {
		return nil, err
	}
	presentIssue(issue)
	answer := &pb.GetIssueResponse{Issue: issue}
	if issue.GetCommentCount() > 0 {
		answer.Comments, answer.NextPageToken, err = comments(ctx, w, issue.GetNumber(), "", pageBytes-proto.Size(issue))
	}
	return answer, err
}

// GetIssueComments returns a page of comments.
func GetIssueComments(ctx context.Context, w *facts.World, req *pb.GetIssueCommentsRequest) (*pb.GetIssueCommentsResponse, error) {
	page, next, err := comments(ctx, w, req.GetIssueNumber(), req.GetPageToken(), pageBytes)
	return &pb.GetIssueCommentsResponse{Comments: page, NextPageToken: next}, err
}

func comments(ctx context.Context, w *facts.World, number int32, token string, room int) ([]*pb.Comment, string, error) {
	page, next, err := paginate(token, room, func(page int) (forge.Page[*pb.Comment], error) { return w.Forge.Comments(ctx, w.Repo, number, page) })
	presentComments(page...)
	return page, next, err
}
