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
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/poll"
)

// checkPoll is how often a wait for checks asks the forge, which may ration requests.
const checkPoll = 2 * time.Second

// ListPullRequests leaves out bodies, links and commits.
func ListPullRequests(ctx context.Context, w *facts.World, req *pb.ListPullRequestsRequest) (*pb.ListPullRequestsResponse, error) {
	pulls, next, err := paginate(req.GetPageToken(), pageBytes, func(number int) (forge.Page[*pb.PullRequest], error) {
		page, err := w.Forge.Pulls(ctx, w.Repo, cmp.Or(req.GetState(), "open"), number)
		for _, pull := range page.Items {
			// A fork would have to be fetched, and on Forgejo no draft's conflicts are known.
			if !pull.GetDraft() && !strings.Contains(pull.GetHead(), ":") {
				lookForConflicts(ctx, w, pull)
			}
			pull.Body, pull.Url, pull.HeadCommit, pull.MergeCommit = "", "", "", ""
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
		checks, err = awaitChecks(ctx, w, pull, req)
	}
	if err = cmp.Or(err, discussion.Wait()); err != nil {
		return nil, err
	}
	lookForConflicts(ctx, w, pull)
	followThreads(ctx, w, pull, threads)
	return slices.Concat([]proto.Message{pull}, messages(checks), messages(reviews), messages(threads)), nil
}

func awaitChecks(ctx context.Context, w *facts.World, pull *pb.PullRequest, req *pb.GetPullRequestRequest) (checks []*pb.Check, err error) {
	_, err = poll.Every(ctx, checkPoll, time.Duration(req.GetWaitSeconds())*time.Second, func() (bool, error) {
		checks, err = w.Forge.Checks(ctx, w.Repo, forge.CheckQuery{Commit: pull.GetHeadCommit(), Pull: pull.GetNumber(), Detail: req.GetCheck()})
		// Just after a push no check has reported yet.
		return len(checks) > 0 && !slices.ContainsFunc(checks, func(c *pb.Check) bool { return c.GetState() == "pending" }), err
	})
	if known := names.Of(checks, (*pb.Check).GetName); err == nil && req.GetCheck() != "" && !slices.Contains(known, req.GetCheck()) {
		return nil, names.Unknown("check", req.GetCheck(), known)
	}
	for _, check := range checks {
		w.MaskAll(check)
	}
	return checks, err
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
