package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
)

var rerunChecks = operation[*pb.RerunChecksRequest]{
	describe: func(req *pb.RerunChecksRequest) (Intent, error) {
		ref := strings.TrimPrefix(req.GetRef(), branchPrefix)
		return Intent{Action: "rerun_checks", Branch: ref}, names.Ref("ref", ref)
	},
	plan: planRerun,
	step: step[*pb.Rerun]{apply: viaAPI(forge.Writer.Rerun), find: findRerun},
}

func planRerun(ctx context.Context, w *facts.World, req *pb.RerunChecksRequest, d Draft) (*Write, error) {
	name := strings.TrimPrefix(req.GetRef(), branchPrefix)
	branch, view, err := w.Branch(ctx, name)
	if err != nil {
		return nil, err
	}
	// One commit can be on several branches, each with runs of its own.
	if view.Head(name) == "" {
		return nil, fault.NotFound("%s has no branch %q: give the branch whose checks failed, not a commit or a tag", w.Name, name)
	}
	write, rerun := newWrite(d), &pb.Rerun{Branch: name, Commit: view.Head(name)}
	if err := lookAtGuards(ctx, w, branch, true).Wait(); err != nil {
		return nil, err
	}
	write.Facts.Branch = branch
	if err := write.lookAtTwins(ctx, w, view, rerun.GetCommit()); err != nil {
		return nil, err
	}
	if rerun.Runs, err = w.Forge.FailedRuns(ctx, w.Repo, name, rerun.GetCommit(), req.GetCheck()); err != nil {
		return write, err
	}
	if len(rerun.GetRuns()) == 0 {
		if err := checkIsKnown(ctx, w, rerun.GetCommit(), req.GetCheck()); err != nil {
			return write, err
		}
		write.Unchanged = &pb.WriteResult{
			Commit: rerun.GetCommit(),
			Note:   "Nothing was started: no such job of the forge's own CI has failed on this branch, in a run that is over. get_checks shows them.",
		}
	}
	write.Summary = fmt.Sprintf("Run %s again on %s", names.Quoted(names.Of(rerun.GetRuns(), (*pb.FailedRun).GetName)), name)
	write.Plan = &pb.Plan{Change: &pb.Plan_Rerun{Rerun: rerun}}
	return write, nil
}

func checkIsKnown(ctx context.Context, w *facts.World, commit, check string) error {
	if check == "" {
		return nil
	}
	checks, err := w.Forge.Checks(ctx, w.Repo, forge.CheckQuery{Commit: commit})
	if known := names.Of(checks, (*pb.Check).GetName); err == nil && names.Spelling(known, check) == "" {
		return names.Unknown("check", check, known)
	}
	return err
}

// findRerun looks at the first run, whose request is the one that an error can be about.
func findRerun(ctx context.Context, w *facts.World, rerun *pb.Rerun, _ forge.Marker) (*pb.WriteResult, error) {
	failed, err := w.Forge.FailedRuns(ctx, w.Repo, rerun.GetBranch(), rerun.GetCommit(), "")
	first := rerun.GetRuns()[0]
	if err != nil || slices.ContainsFunc(failed, func(run *pb.FailedRun) bool {
		return run.GetId() == first.GetId() && run.GetAttempt() == first.GetAttempt()
	}) {
		return nil, err
	}
	result := &pb.WriteResult{Commit: rerun.GetCommit()}
	if len(rerun.GetRuns()) > 1 {
		result.Warnings = []string{"Only " + first.GetName() + " is known to have started: call again for the rest."}
	}
	return result, nil
}
