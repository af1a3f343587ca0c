package forgejo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
)

// The forge stores no threads. Here they are the comments on the same line of the same commit.

func (f *backEnd) openThreads(ctx context.Context, r forge.Repo, number int32, reviews []rest.Review) (open []*pb.Thread, err error) {
	comments, err := f.commentsOf(ctx, r, number, reviews)
	f.Vet(ctx, r, rest.TextsOf(comments)...)
	type place struct {
		path, commit         string
		line, oldLine, extra int32
	}
	placeOf := func(c *rest.LineComment) place {
		return place{c.Path, c.Commit, c.Position, c.OldPosition, c.ExtraLines}
	}
	for _, t := range rest.GroupThreads(comments, placeOf) {
		if t[0].Resolver == nil {
			open = append(open, f.threadProto(t))
		}
	}
	return open, err
}

func (f *backEnd) threadProto(t rest.Thread) *pb.Thread {
	thread, first := f.ThreadProto(t), t[0]
	if thread.Line, thread.Commit = first.Position, first.Commit; first.Position == 0 {
		thread.Side, thread.Line, thread.Commit = forge.OldSide, first.OldPosition, ""
	}
	if first.ExtraLines > 0 {
		thread.StartLine, thread.Line = thread.GetLine(), thread.GetLine()+first.ExtraLines
	}
	return thread
}

func (f *backEnd) LineComments(ctx context.Context, r forge.Repo, number int32) ([]rest.LineComment, error) {
	reviews, err := f.SubmittedReviews(ctx, r, number)
	if err != nil {
		return nil, err
	}
	return f.commentsOf(ctx, r, number, reviews)
}

// commentsOf returns the comments oldest first. On every version, Position is then a line of Commit, and OldPosition one of the base.
func (f *backEnd) commentsOf(ctx context.Context, r forge.Repo, number int32, reviews []rest.Review) ([]rest.LineComment, error) {
	if !slices.ContainsFunc(reviews, func(review rest.Review) bool { return review.CommentCount > 0 }) {
		return nil, nil
	}
	v, err := f.version(ctx, r)
	if err != nil {
		return nil, err
	}
	lists := make([][]rest.LineComment, len(reviews))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i, review := range reviews {
		if review.CommentCount == 0 {
			continue
		}
		group.Go(func() error {
			err := f.Call(ctx, rest.PullRequest(r, number, "/reviews/"+fmt.Sprint(review.ID)+"/comments"), &lists[i])
			for j := range lists[i] {
				if c := &lists[i][j]; !v.blames() {
					c.Commit = review.Commit
				} else if last := lastOldLine(c.Hunk); c.OldPosition != 0 && last > c.ExtraLines {
					c.OldPosition, c.Commit = last-c.ExtraLines, ""
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	comments := slices.Concat(lists...)
	slices.SortFunc(comments, func(a, b rest.LineComment) int { return cmp.Compare(a.ID, b.ID) })
	return comments, nil
}

// lastOldLine returns the base's line at which a hunk ends, or 0. A comment's hunk ends at its last line.
func lastOldLine(hunk string) (last int32) {
	header, lines, _ := strings.Cut(hunk, "\n")
	if _, err := fmt.Sscanf(header, "@@ -%d", &last); err != nil {
		return 0
	}
	for line := range strings.Lines(lines) {
		if line[0] == '-' || line[0] == ' ' {
			last++
		}
	}
	return last - 1
}

// reply is a review with one comment on the same place, the only reply that both Forgejo and Gitea accept.
func (f *backEnd) reply(ctx context.Context, r forge.Repo, plan *pb.NewComment) (*pb.WriteResult, error) {
	comments, err := f.LineComments(ctx, r, plan.GetNumber())
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(comments, func(c rest.LineComment) bool { return fmt.Sprint(c.ID) == plan.GetThreadId() })
	if i < 0 {
		return nil, rest.NoThreadError(r, plan)
	}
	// It reviews the thread's commit, in which the position is right however the file has shifted since.
	first := comments[i]
	review := &pb.NewReview{Number: plan.GetNumber(), Commit: first.Commit}
	result, err := f.PostReview(ctx, r, review, "", []object{{
		"path": first.Path, "new_position": first.Position, "old_position": first.OldPosition, "extra_lines_count": first.ExtraLines, "body": plan.GetBody(),
	}})
	if err == nil && plan.GetResolve() {
		rest.Warn(result, "this forge's API cannot resolve a thread: a person can at %s", first.URL)
	}
	return result, err
}

// Review puts a comment on its last line if the forge cannot take its range.
func (f *backEnd) Review(ctx context.Context, r forge.Repo, plan *pb.NewReview) (*pb.WriteResult, error) {
	var comments []object
	var warnings pb.WriteResult
	for _, c := range plan.GetComments() {
		first := cmp.Or(c.GetStartLine(), c.GetLine())
		if first != c.GetLine() {
			v, err := f.version(ctx, r)
			if err != nil {
				return nil, err
			}
			if c.GetLine()-first >= v.maxCommentLines() {
				rest.Warn(&warnings, "this forge takes no comment on lines %d-%d of %s, so it is on the last of them", first, c.GetLine(), c.GetPath())
				first = c.GetLine()
			}
		}
		comments = append(comments, object{"path": c.GetPath(), cmp.Or(c.GetSide(), forge.NewSide) + "_position": first, "extra_lines_count": c.GetLine() - first, "body": c.GetBody()})
	}
	result, err := f.PostReview(ctx, r, plan, "APPROVED", comments)
	if err == nil {
		result.Warnings = warnings.GetWarnings()
	}
	return result, err
}
