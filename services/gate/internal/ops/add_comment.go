package ops

import (
	"context"
	"fmt"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

var addComment = operation[*pb.AddCommentRequest]{
	describe: func(req *pb.AddCommentRequest) (Intent, error) {
		intent := Intent{Action: "add_comment", Creates: true, Draft: Draft{Body: &req.Body}}
		if req.GetResolve() && req.GetThreadId() == "" {
			return intent, fault.Invalid("resolve needs the thread_id of a thread from get_pull_request")
		}
		return intent, nil
	},
	plan: planComment,
	step: step[*pb.NewComment]{
		apply: viaAPI(forge.Writer.AddComment),
		find:  byMarker(forge.Finder.FindComment),
		made: func(repo store.RepoKey, comment *pb.NewComment, result *pb.WriteResult) store.Made {
			return store.Made{Thing: repo.Comment(result.GetCommentId()), To: facts.TextVersion(comment.GetBody())}
		},
	},
}

func planComment(ctx context.Context, w *facts.World, req *pb.AddCommentRequest, d Draft) (*Write, error) {
	write, number := newWrite(d), req.GetIssueNumber()
	issue, err := write.lookAtIssue(ctx, w, number)
	if err != nil {
		return nil, err
	}
	if err := checkThread(ctx, w, issue, req.GetThreadId()); err != nil {
		return nil, err
	}
	if req.GetResolve() {
		write.Facts.Pull = &pb.PullFacts{}
		if write.Facts.Pull.AutoMerge, err = w.Forge.WillMerge(ctx, w.Repo, number); err != nil {
			return nil, err
		}
	}
	write.Facts.ThreadId, write.Facts.Resolve = req.GetThreadId(), req.GetResolve()
	write.Summary = fmt.Sprintf("Comment on #%d", number)
	write.Plan = &pb.Plan{Change: &pb.Plan_NewComment{NewComment: &pb.NewComment{
		Number: number, Body: sign(w, *d.Body), ThreadId: req.GetThreadId(), Resolve: req.GetResolve(),
	}}}
	return write, nil
}

// checkThread keeps a reply inside the pull request that was judged: a thread's id alone could name any.
func checkThread(ctx context.Context, w *facts.World, issue *pb.Issue, id string) error {
	if id == "" {
		return nil
	}
	if !issue.GetIsPullRequest() {
		return fault.Invalid("#%d is an issue, which has no review threads: leave thread_id out", issue.GetNumber())
	}
	_, threads, err := w.Forge.Discussion(ctx, w.Repo, issue.GetNumber())
	if open := names.Of(threads, (*pb.Thread).GetId); err == nil && !slices.Contains(open, id) {
		return names.Unknown("open thread", id, open)
	}
	return err
}
