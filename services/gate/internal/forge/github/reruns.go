package github

import (
	"context"
	"fmt"
	"net/http"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

// FailedRuns leaves out the runs of a fork's branch that has the same name.
func (g *backEnd) FailedRuns(ctx context.Context, r forge.Repo, branch, commit, check string) ([]*pb.FailedRun, error) {
	return g.FailedRunsWhere(ctx, r, commit, check, func(run rest.Run) bool { return run.Branch == branch && run.HeadRepo == run.Repo })
}

func (g *backEnd) Rerun(ctx context.Context, r forge.Repo, plan *pb.Rerun) (*pb.WriteResult, error) {
	result, err := g.PostReruns(ctx, r, plan, func(run *pb.FailedRun) transport.Request {
		return transport.Get(r, "the job "+run.GetName(), fmt.Sprint("/actions/jobs/", run.GetJobId(), "/rerun"))
	})
	if transport.HasStatus(err, http.StatusForbidden, "not accessible") {
		return nil, fault.Conflict("GitHub does not let the credential run checks again in %s: it needs write access to Actions", r)
	}
	return result, err
}
