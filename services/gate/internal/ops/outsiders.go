package ops

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

// maxPullLookUps bounds how many pull requests one push asks the forge about. Any further one counts as an outsider's.
const maxPullLookUps = 30

// outsidePulls returns, by commit, the outsider's pull request that a pushed commit is from.
func outsidePulls(ctx context.Context, w *facts.World, heads gitcache.PullHeads, update *pb.RefUpdate) (map[string]int32, error) {
	pulls, err := w.PullsWith(ctx, heads, names.Of(update.GetCommits(), (*pb.PlannedCommit).GetId))
	outside, outsiders := map[string]int32{}, map[int32]bool{}
	for _, id := range slices.Sorted(maps.Keys(pulls)) {
		part, err := w.PartIn(ctx, id)
		sent := part != store.NoPart
		for _, number := range pulls[id] {
			if _, asked := outsiders[number]; !asked && !sent && err == nil {
				if outsiders[number] = len(outsiders) >= maxPullLookUps; !outsiders[number] {
					outsiders[number], err = isOutsiders(ctx, w, number)
				}
			}
			if outsiders[number] && !sent {
				outside[id] = number
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return outside, err
}

// isOutsiders reports whether someone without write access may have chosen a pull request's commits.
func isOutsiders(ctx context.Context, w *facts.World, number int32) (bool, error) {
	pull, err := w.Forge.Pull(ctx, w.Repo, number)
	if fault.Is(err, codes.NotFound) {
		return true, nil // The forge hides it, as GitHub does a spammer's.
	}
	if owner, _, fork := strings.Cut(pull.GetHead(), ":"); err != nil || fork && !strings.EqualFold(owner, pull.GetAuthor()) {
		return true, err
	}
	writes, err := w.Forge.Writes(ctx, w.Repo, pull.GetAuthor())
	return !writes, err
}
