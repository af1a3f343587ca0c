package ops

import (
	"context"
	"fmt"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/forge"
)

// postStatus posts the verdict of `check pr`. The policy sees it as an update of the pull request.
var postStatus = operation[*pb.PostStatus]{
	describe: func(*pb.PostStatus) (Intent, error) { return Intent{Action: actionUpdatePull}, nil },
	plan:     planStatus,
	step:     step[*pb.NewStatus]{apply: viaAPI(forge.Writer.SetStatus), find: findStatus},
}

func planStatus(ctx context.Context, w *facts.World, req *pb.PostStatus, d Draft) (*Write, error) {
	write := newWrite(d)
	if _, err := write.lookAtPull(ctx, w, req.GetPullNumber()); err != nil {
		return nil, err
	}
	write.sets("status", true)
	write.Summary = fmt.Sprintf("Post the verdict on #%d: %s", req.GetPullNumber(), req.GetStatus().GetState())
	write.Plan = &pb.Plan{Change: &pb.Plan_NewStatus{NewStatus: req.GetStatus()}}
	return write, nil
}

func findStatus(ctx context.Context, w *facts.World, status *pb.NewStatus, _ forge.Marker) (*pb.WriteResult, error) {
	checks, err := w.Forge.Checks(ctx, w.Repo, forge.CheckQuery{Commit: status.GetCommit()})
	if !slices.ContainsFunc(checks, func(c *pb.Check) bool { return c.GetDescription() == status.GetDescription() }) {
		return nil, err
	}
	return &pb.WriteResult{Commit: status.GetCommit()}, nil
}
