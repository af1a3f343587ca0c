package reads

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/forge"
)

// ListPullRequests leaves out bodies, links and commits.
func ListPullRequests(ctx context.Context, w *facts.World, req *pb.ListPullRequestsRequest) (*pb.ListPullRequestsResponse, error) {
	filter := forge.PullFilter{State: req.GetState(), Head: req.GetHead(), Base: req.GetBase(), Author: login(req.GetAuthor())}
	if owner, branch, named := strings.Cut(filter.Head, ":"); named && strings.EqualFold(owner, w.Repo.Owner) {
		filter.Head = branch
	}
	pulls, next, err := paginate(req.GetPageToken(), pageBytes, func(number int) (forge.Page[*pb.PullRequest], error) {
		page, err := w.Forge.Pulls(ctx, w.Repo, filter, number)
		for _, pull := range page.Items {
			// A fork would have to be fetched, and on Forgejo no draft's conflicts are known.
			if !pull.GetDraft() && !strings.Contains(pull.GetHead(), ":") {
				lookForConflicts(ctx, w, pull)
			}
			pull.Body, pull.Url, pull.HeadCommit, pull.MergeCommit, pull.Attachments = "", "", "", "", nil
			presentPull(pull)
		}
		return page, err
	})
	return &pb.ListPullRequestsResponse{PullRequests: pulls, NextPageToken: next}, err
}

// GetPullRequest pages through one list: the pull request, its checks, reviews and threads, then its files.
func GetPullRequest(ctx context.Context, w *facts.World, req *pb.GetPullRequestRequest) (*pb.GetPullRequestResponse, error) {
	parts, next, err := paginate(req.GetPageToken(), pageBytes, func(number int) (forge.Page[proto.Message], error) { return pullPage(ctx, w, req, number) })
	answer := &pb.GetPullRequestResponse{NextPageToken: next}
	for _, part := range parts {
		switch part := part.(type) {
		case *pb.PullRequest:
			presentPull(part)
			answer.PullRequest = part
		case *pb.Check:
			answer.Checks = append(answer.Checks, part)
		case *pb.Review:
			presentComments(part.GetComment())
			answer.Reviews = append(answer.Reviews, part)
		case *pb.Thread:
			presentComments(part.GetComments()...)
			answer.Threads = append(answer.Threads, part)
		case *pb.ChangedFile:
			answer.Files = append(answer.Files, part)
		}
	}
	return answer, err
}

func pullPage(ctx context.Context, w *facts.World, req *pb.GetPullRequestRequest, number int) (forge.Page[proto.Message], error) {
	var files forge.Page[*pb.ChangedFile]
	var lookups errgroup.Group
	lookups.Go(func() (err error) {
		files, err = w.Forge.PullFiles(ctx, w.Repo, req.GetPullNumber(), number)
		return err
	})
	var first []proto.Message
	var err error
	if number == 1 {
		first, err = pullWithDiscussion(ctx, w, req)
	}
	err = cmp.Or(err, lookups.Wait())
	return forge.Page[proto.Message]{Items: append(first, messages(files.Items)...), More: files.More}, err
}

func pullWithDiscussion(ctx context.Context, w *facts.World, req *pb.GetPullRequestRequest) ([]proto.Message, error) {
	var reviews []*pb.Review
	var threads []*pb.Thread
	var discussion errgroup.Group
	discussion.Go(func() (err error) {
		reviews, threads, err = w.Forge.Discussion(ctx, w.Repo, req.GetPullNumber())
		return err
	})
	var checks []*pb.Check
	pull, err := w.Forge.Pull(ctx, w.Repo, req.GetPullNumber())
	if err == nil {
		checks, err = awaitChecks(ctx, w, forge.CheckQuery{Commit: pull.GetHeadCommit(), Pull: pull.GetNumber(), Detail: req.GetCheck()}, req.GetWaitSeconds())
	}
	if err = cmp.Or(err, discussion.Wait()); err != nil {
		return nil, err
	}
	lookForConflicts(ctx, w, pull)
	followThreads(ctx, w, pull, threads)
	return slices.Concat([]proto.Message{pull}, messages(checks), messages(reviews), messages(threads)), nil
}

// lookForConflicts asks git what the forge does not know. If git fails too, the answer says that it is unknown.
func lookForConflicts(ctx context.Context, w *facts.World, pull *pb.PullRequest) {
	if !pull.GetConflictsUnknown() {
		return
	}
	if view, err := w.View(ctx); err == nil {
		pull.HasConflicts, err = view.Conflicts(ctx, pull)
		pull.ConflictsUnknown = err != nil
	}
}

// followThreads gives threads the lines of the head. If git fails, a thread keeps the commit whose lines it has.
func followThreads(ctx context.Context, w *facts.World, pull *pb.PullRequest, threads []*pb.Thread) {
	for _, thread := range threads {
		if thread.GetCommit() == pull.GetHeadCommit() {
			thread.Commit = ""
		}
	}
	if slices.ContainsFunc(threads, func(t *pb.Thread) bool { return t.GetCommit() != "" }) {
		if view, err := w.View(ctx); err == nil {
			_ = view.Follow(ctx, pull, threads)
		}
	}
}

func messages[T proto.Message](items []T) (all []proto.Message) {
	for _, item := range items {
		all = append(all, item)
	}
	return all
}
