package rest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
)

// PullRequest returns a read of a pull request, or of a path below it.
func PullRequest(r forge.Repo, number int32, below string) transport.Request {
	n := fmt.Sprint(number)
	return transport.Get(r, "pull request "+n, "/pulls/"+n+below)
}

// PullsRequest returns a read of the pull requests in a state, by default the open ones.
func PullsRequest(r forge.Repo, state string) transport.Request {
	return transport.Get(r, "the list of pull requests", "/pulls").WithQuery("state", cmp.Or(state, "open"))
}

// PullPage converts a page of pull requests. It drops those that the filter does not match, since each forge ignores a part of it.
func (a *API) PullPage(ctx context.Context, r forge.Repo, page forge.Page[Pull], filter forge.PullFilter) forge.Page[*pb.PullRequest] {
	page.Items = slices.DeleteFunc(page.Items, func(p Pull) bool {
		state := cmp.Or(filter.State, "open")
		return state != "all" && p.State != state || filter.Base != "" && p.Base.Ref != filter.Base ||
			filter.Head != "" && a.HeadName(&p) != filter.Head || filter.Author != "" && !strings.EqualFold(p.User.Login, filter.Author)
	})
	a.dialect.Vet(ctx, r, TextsOf(page.Items)...)
	return MapPage(page, a.PullProto)
}

// ReadPull returns a pull request as the forge gives it, vetted.
func (a *API) ReadPull(ctx context.Context, r forge.Repo, number int32) (*Pull, error) {
	var found Pull
	if err := a.Call(ctx, PullRequest(r, number, ""), &found); err != nil {
		return nil, err
	}
	a.dialect.Vet(ctx, r, &found.Text)
	return &found, nil
}

// PullProto converts a pull request.
func (a *API) PullProto(p *Pull) *pb.PullRequest {
	draftPrefix, title := a.dialect.SplitDraft(p.Title)
	out := &pb.PullRequest{
		Number: p.Number, Title: title, State: p.State, Author: p.User.Login, Body: p.Body, Url: p.URL,
		Head: a.HeadName(p), Base: p.Base.Ref, HeadCommit: p.Head.SHA, Draft: p.Draft || draftPrefix != "",
		Labels: Map(p.Labels, (*Label).name), Reviewers: Logins(p.Reviewers),
		UpdatedAt: timestamppb.New(p.Updated), CommentCount: p.Comments, Untrusted: !p.Trusted, Attachments: a.dialect.Attachments(&p.Text),
	}
	if p.State == "open" {
		out.HasConflicts, out.ConflictsUnknown = a.dialect.Conflicts(p)
	}
	// Before the merge, GitHub's merge commit is only a test merge.
	if p.MergedAt != nil {
		out.State, out.MergeCommit = "merged", p.MergeCommit
	}
	return out
}

// HeadName is the head branch, as "owner:branch" if it is in a fork. A deleted fork has no owner.
func (a *API) HeadName(p *Pull) string {
	if p.Head.Repo.ID == p.Base.Repo.ID {
		return a.dialect.HeadBranch(p)
	}
	return cmp.Or(p.Head.Repo.Owner.Login, "ghost") + ":" + a.dialect.HeadBranch(p)
}

var fileStatuses = map[string]string{"added": "added", "copied": "added", "removed": "deleted", "deleted": "deleted", "renamed": "renamed"}

// PullFiles implements forge.Reader.
func (a *API) PullFiles(ctx context.Context, r forge.Repo, number int32, page int) (forge.Page[*pb.ChangedFile], error) {
	files, err := transport.ListPage[changedFile](ctx, a.Client, PullRequest(r, number, "/files"), page)
	return MapPage(files, func(f *changedFile) *pb.ChangedFile {
		out := &pb.ChangedFile{Path: f.Name, Status: cmp.Or(fileStatuses[f.Status], "modified"), Additions: f.Additions, Deletions: f.Deletions}
		if out.Status == "renamed" {
			out.OldPath = f.OldName
		}
		return out
	}), err
}

// reviewStates leaves out the states of a review that is only requested, or not yet submitted.
var reviewStates = map[string]string{
	"APPROVED": "approved", "DISMISSED": "dismissed",
	"CHANGES_REQUESTED": "changes_requested", "REQUEST_CHANGES": "changes_requested",
	"COMMENTED": "commented", "COMMENT": "commented",
}

// SubmittedReviews returns a pull request's submitted reviews, oldest first.
func (a *API) SubmittedReviews(ctx context.Context, r forge.Repo, number int32) ([]Review, error) {
	reviews, err := transport.ListAll[Review](ctx, a.Client, PullRequest(r, number, "/reviews"))
	reviews = slices.DeleteFunc(reviews, func(v Review) bool { return reviewStates[v.State] == "" })
	slices.SortStableFunc(reviews, func(a, b Review) int { return a.Submitted.Compare(b.Submitted) })
	return reviews, err
}

// ReviewProtos converts reviews.
func (a *API) ReviewProtos(ctx context.Context, r forge.Repo, reviews []Review) []*pb.Review {
	a.dialect.Vet(ctx, r, TextsOf(reviews)...)
	return Map(reviews, func(v *Review) *pb.Review {
		v.Created, v.Updated = v.Submitted, v.Submitted
		out := &pb.Review{State: reviewStates[v.State], Commit: v.Commit, Comment: a.commentProto(&v.Text)}
		out.Comment.Id = 0 // A review's id would be mistaken for a comment's.
		if v.Dismissed {
			out.State = "dismissed"
		}
		return out
	})
}

// Thread is the comments on the same lines, oldest first.
type Thread []LineComment

// ID is the id of the thread's first comment.
func (t Thread) ID() string { return fmt.Sprint(t[0].ID) }

// GroupThreads groups comments that have the same key.
func GroupThreads[K comparable](comments []LineComment, key func(*LineComment) K) []Thread {
	var threads []Thread
	indexes := map[K]int{}
	for _, c := range comments {
		i, ok := indexes[key(&c)]
		if !ok {
			i = len(threads)
			threads = append(threads, nil)
			indexes[key(&c)] = i
		}
		threads[i] = append(threads[i], c)
	}
	return threads
}

// ThreadProto converts a thread whose comments are vetted. The back end adds its lines.
func (a *API) ThreadProto(t Thread) *pb.Thread {
	return &pb.Thread{Id: t.ID(), Path: t[0].Path, Side: forge.NewSide, Comments: Map(t, func(c *LineComment) *pb.Comment { return a.commentProto(&c.Text) })}
}

// NoThreadError is the error for a reply to a thread that does not exist.
func NoThreadError(r forge.Repo, c *pb.NewComment) error {
	return fault.NotFound("pull request %d in %s has no thread %.40q: take the id from get_pull_request", c.GetNumber(), r, c.GetThreadId())
}
