package ops

import (
	"context"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/gitcache"
)

var createBranch = operation[*pb.CreateBranchRequest]{
	describe: func(req *pb.CreateBranchRequest) (Intent, error) {
		return describeMove("create_branch", req.GetBranch())
	},
	plan: func(ctx context.Context, w *facts.World, req *pb.CreateBranchRequest, _ Draft) (*Write, error) {
		return planMove(ctx, w, req.GetBranch(), func(view *gitcache.View) (*gitcache.Change, error) {
			return view.Branch(ctx, req.GetBranch(), req.GetBase())
		})
	},
	step: branchStep,
}
