package ops

import (
	"context"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/gitcache"
)

var commitFiles = operation[*pb.CommitFilesRequest]{describe: describeCommit, plan: planCommit, step: branchStep}

func describeCommit(req *pb.CommitFilesRequest) (Intent, error) {
	intent, err := describeMove(actionCommit, req.GetBranch())
	if len(req.GetFiles()) == 0 && req.GetMergeFrom() == "" {
		return intent, fault.Invalid(`files is required, as in [{"path": "docs/a.md", "content": "text"}]`)
	}
	intent.Creates, intent.Draft.Message = true, &req.Message
	return intent, err
}

func planCommit(ctx context.Context, w *facts.World, req *pb.CommitFilesRequest, d Draft) (*Write, error) {
	if *d.Message != req.GetMessage() {
		req = proto.CloneOf(req)
		req.Message = *d.Message
	}
	author, err := w.Author(ctx)
	if err != nil {
		return nil, err
	}
	return planMove(ctx, w, req.GetBranch(), func(view *gitcache.View) (*gitcache.Change, error) {
		return view.Commit(ctx, req, author)
	})
}
