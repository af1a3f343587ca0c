package facts

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/store"
)

// NotePullCommits stores whose the commits are that a fetch is about to hand out, so that every gate knows them if they come back in a push.
func (s *Sources) NotePullCommits(ctx context.Context, w *World, pulls map[string][]int32) error {
	const batch = 500 // Other writes wait for a transaction.
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(pulls)), batch) {
		err := s.Store.Change(ctx, func(tx *store.Tx) (err error) {
			for _, id := range ids {
				for _, pull := range pulls[id] {
					err = cmp.Or(err, tx.NotePullCommit(w.Key, id, pull))
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// PullsWith returns, by commit, the pull requests that have it as their head, or had it when a caller fetched them.
func (w *World) PullsWith(ctx context.Context, heads gitcache.PullHeads, ids []string) (map[string][]int32, error) {
	pulls, err := w.sources.Store.PullsWith(ctx, w.Key, ids)
	ids = slices.Sorted(slices.Values(ids))
	for number, head := range heads {
		if _, wanted := slices.BinarySearch(ids, head); wanted {
			pulls[head] = append(pulls[head], number)
		}
	}
	return pulls, err
}
