package ops

import (
	"context"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/gitcache"
)

var deleteBranch = operation[*pb.DeleteBranchRequest]{
	describe: func(req *pb.DeleteBranchRequest) (Intent, error) {
		return describeMove(actionDeleteBranch, req.GetBranch())
	},
	plan: func(ctx context.Context, w *facts.World, req *pb.DeleteBranchRequest, _ Draft) (*Write, error) {
		return planMove(ctx, w, req.GetBranch(), func(view *gitcache.View) (*gitcache.Change, error) { return view.Delete(ctx, req.GetBranch()) })
	},
	step: branchStep,
}
