package reads

import (
	"context"
	"slices"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/poll"
)

// checkPoll is how often a wait for checks asks the forge, which may ration requests.
const checkPoll = 2 * time.Second

// GetChecks returns what CI has said of a ref's commit.
func GetChecks(ctx context.Context, w *facts.World, req *pb.GetChecksRequest) (answer *pb.GetChecksResponse, err error) {
	view, err := w.View(ctx)
	if err != nil {
		return nil, err
	}
	answer = &pb.GetChecksResponse{}
	if answer.Commit, err = view.ResolveForRead(ctx, req.GetRef()); err != nil {
		return nil, w.BlameHolds(ctx, strings.TrimPrefix(req.GetRef(), branchPrefix), err)
	}
	checks, err := awaitChecks(ctx, w, forge.CheckQuery{Commit: answer.GetCommit(), Detail: req.GetCheck()}, req.GetWaitSeconds())
	if err != nil {
		return nil, err
	}
	if len(checks) == 0 {
		answer.Note = "No check has reported on this commit."
	}
	answer.Checks, answer.NextPageToken, err = paginateAll(req.GetPageToken(), checks)
	return answer, err
}

func awaitChecks(ctx context.Context, w *facts.World, query forge.CheckQuery, seconds int32) (checks []*pb.Check, err error) {
	_, err = poll.Every(ctx, checkPoll, time.Duration(seconds)*time.Second, func() (bool, error) {
		checks, err = w.Forge.Checks(ctx, w.Repo, query)
		// Just after a push no check has reported yet.
		return len(checks) > 0 && !slices.ContainsFunc(checks, func(c *pb.Check) bool { return c.GetState() == "pending" }), err
	})
	if known := names.Of(checks, (*pb.Check).GetName); err == nil && query.Detail != "" && !slices.Contains(known, query.Detail) {
		return nil, names.Unknown("check", query.Detail, known)
	}
	for _, check := range checks {
		w.MaskAll(check)
	}
	return checks, err
}
