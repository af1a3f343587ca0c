package forge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

func pullRequest(r Repo, number int32, below string) request {
	n := fmt.Sprint(number)
	return repoGet(r, "pull request "+n, "/pulls/"+n+below)
}

func pullsRequest(r Repo, state string) request {
	return repoGet(r, "the list of pull requests", "/pulls").with("state", cmp.Or(state, "open"))
}

func (s *shared) Pulls(ctx context.Context, r Repo, state string, page int) (Page[*pb.PullRequest], error) {
	pulls, err := onePage[pull](ctx, s.client, pullsRequest(r, state), page)
	return convertPage(pulls, func(p *pull) *pb.PullRequest { return s.pull(ctx, r, p) }), err
}

func (s *shared) Pull(ctx context.Context, r Repo, number int32) (*pb.PullRequest, error) {
	var found pull
	if err := s.call(ctx, pullRequest(r, number, ""), &found); err != nil {
		return nil, err
	}
	return s.pull(ctx, r, &found), nil
}

func (s *shared) pull(ctx context.Context, r Repo, p *pull) *pb.PullRequest {
	mark, title := s.own.splitDraft(p.Title)
	out := &pb.PullRequest{
		Number: p.Number, Title: title, State: p.State, Author: p.User.Login, Body: p.Body, Url: p.URL,
		Head: s.head(p), Base: p.Base.Ref, HeadCommit: p.Head.SHA, Draft: p.Draft || mark != "",
		Labels: convert(p.Labels, (*label).name), Reviewers: logins(p.Reviewers),
		UpdatedAt: timestamppb.New(p.Updated), CommentCount: p.Comments, Untrusted: !s.own.trusts(ctx, r, &p.text),
	}
	// Forgejo calls every draft unmergeable.
	out.HasConflicts = p.State == "open" && p.Mergeable != nil && !*p.Mergeable && mark == ""
	// Before the merge, GitHub's merge commit is only a trial.
	if p.MergedAt != nil {
		out.State, out.MergeCommit = "merged", p.MergeCommit
	}
	return out
}

// head is the branch, after its owner if it is in a fork. A deleted fork has no owner.
func (s *shared) head(p *pull) string {
	if p.Head.Repo.ID == p.Base.Repo.ID {
		return s.own.headBranch(p)
	}
	return cmp.Or(p.Head.Repo.Owner.Login, "ghost") + ":" + s.own.headBranch(p)
}

var fileStatuses = map[string]string{"added": "added", "copied": "added", "removed": "deleted", "deleted": "deleted", "renamed": "renamed"}

func (s *shared) PullFiles(ctx context.Context, r Repo, number int32, page int) (Page[*pb.ChangedFile], error) {
	files, err := onePage[changedFile](ctx, s.client, pullRequest(r, number, "/files"), page)
	return convertPage(files, func(f *changedFile) *pb.ChangedFile {
		out := &pb.ChangedFile{Path: f.Name, Status: cmp.Or(fileStatuses[f.Status], "modified"), Additions: f.Additions, Deletions: f.Deletions}
		if out.Status == "renamed" {
			out.OldPath = f.OldName
		}
		return out
	}), err
}

// reviewStates lacks those of a review that is only asked for, or not yet submitted.
var reviewStates = map[string]string{
	"APPROVED": "approved", "DISMISSED": "dismissed",
	"CHANGES_REQUESTED": "changes_requested", "REQUEST_CHANGES": "changes_requested",
	"COMMENTED": "commented", "COMMENT": "commented",
}

func (s *shared) submittedReviews(ctx context.Context, r Repo, number int32) ([]review, error) {
	reviews, err := all[review](ctx, s.client, pullRequest(r, number, "/reviews"))
	reviews = slices.DeleteFunc(reviews, func(v review) bool { return reviewStates[v.State] == "" })
	slices.SortStableFunc(reviews, func(a, b review) int { return a.Submitted.Compare(b.Submitted) })
	return reviews, err
}

func (s *shared) reviews(ctx context.Context, r Repo, reviews []review) []*pb.Review {
	return convert(reviews, func(v *review) *pb.Review {
		v.Created = v.Submitted
		out := &pb.Review{State: reviewStates[v.State], Commit: v.Commit, Comment: s.comment(ctx, r, &v.text)}
		out.Comment.Id = 0 // A review's id would pass for a comment's.
		if v.Dismissed {
			out.State = "dismissed"
		}
		return out
	})
}

// A thread is the comments on one line, oldest first. Its id is that of the first.
type thread []lineComment

func (t thread) id() string { return fmt.Sprint(t[0].ID) }

// threadsBy groups comments that have the same key.
func threadsBy[K comparable](comments []lineComment, key func(*lineComment) K) []thread {
	var threads []thread
	places := map[K]int{}
	for _, c := range comments {
		place, ok := places[key(&c)]
		if !ok {
			place, threads = len(threads), append(threads, nil)
			places[key(&c)] = place
		}
		threads[place] = append(threads[place], c)
	}
	return threads
}

func (s *shared) thread(ctx context.Context, r Repo, t thread, line int32) *pb.Thread {
	return &pb.Thread{Id: t.id(), Path: t[0].Path, Line: line, Comments: convert(t, func(c *lineComment) *pb.Comment {
		return s.comment(ctx, r, &c.text)
	})}
}

func noThread(r Repo, c *pb.NewComment) error {
	return fault.NotFound("pull request %d in %s has no thread %.40q: take the id from get_pull_request", c.GetNumber(), r, c.GetThreadId())
}
