package ops

import (
	"context"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/gitcache"
)

// lookAtTwins is for a write that can start checks on a commit. Checks belong to the commit, so
// they can replace a failure that keeps the scheduled merge of another branch waiting.
func (w *Write) lookAtTwins(ctx context.Context, world *facts.World, view *gitcache.View, commit string) error {
	branch := w.Facts.GetBranch()
	twins := slices.DeleteFunc(view.BranchesAt(commit), func(name string) bool {
		return name == branch.GetName() || name == view.DefaultBranch()
	})
	if len(twins) == 0 {
		return nil
	}
	checks, err := world.Forge.Checks(ctx, world.Repo, forge.CheckQuery{Commit: commit})
	if err != nil || !slices.ContainsFunc(checks, hasFailed) {
		return err
	}
	for _, twin := range twins {
		if scheduled, err := world.Forge.AutoMerges(ctx, world.Repo, twin); scheduled || err != nil {
			branch.ScheduledTwin = twin
			return err
		}
	}
	return nil
}

func hasFailed(check *pb.Check) bool { return check.GetState() == "failure" }
