package facts

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/store"
)

// cacheLife is how long a fact from the forge is used. For this long, a repository that
// turned public still counts as private (and the reverse), and a deleted label as existing.
const cacheLife = 30 * time.Second

// cacheKey keeps a cached fact to the callers whose credential fetched it.
type cacheKey struct {
	repo         store.RepoKey
	forge, grant string
}

func (w *World) cacheKey() cacheKey { return cacheKey{w.Key, w.host.Name, w.Call.Caller.GetGrant()} }

func newCache[K comparable, V any](life time.Duration) *otter.Cache[K, V] {
	return otter.Must(&otter.Options[K, V]{MaximumSize: 20_000, ExpiryCalculator: otter.ExpiryWriting[K, V](life)})
}

func cached[T any](ctx context.Context, cache *otter.Cache[cacheKey, T], key cacheKey, load func(context.Context) (T, error)) (T, error) {
	return cache.Get(ctx, key, otter.LoaderFunc[cacheKey, T](func(ctx context.Context, _ cacheKey) (T, error) {
		// Other calls wait for this answer too.
		return load(context.WithoutCancel(ctx))
	}))
}

// lookUpRepo returns nil for a repository whose details the credential may not read: `read:issue` alone does not.
func (w *World) lookUpRepo(ctx context.Context) (*pb.Repo, error) {
	return cached(ctx, w.sources.repos, w.cacheKey(), w.lookUpRepoAfresh)
}

func (w *World) lookUpRepoAfresh(ctx context.Context) (*pb.Repo, error) {
	found, err := w.Forge.Repo(ctx, w.Repo)
	if fault.Is(err, codes.FailedPrecondition) {
		return nil, nil //nolint:nilnil // unknown is an answer, and is cached
	}
	return found, err
}

// MayRead reports whether the calling person may see what concerns a repository.
func (w *World) MayRead(ctx context.Context, key store.RepoKey) bool {
	return w.access(ctx, key) != nil
}

// MayWrite reports whether the calling person may have a write made to a repository with someone else's credential.
func (w *World) MayWrite(ctx context.Context, key store.RepoKey) bool {
	found := w.access(ctx, key)
	return found != nil && !found.GetReadOnly()
}

// access asks the forge about a person who signed in there. It is nil if they have none.
func (w *World) access(ctx context.Context, key store.RepoKey) *pb.Repo {
	if key == "" || w.Call.Caller.GetGrant() == "" {
		return &pb.Repo{}
	}
	for _, there := range w.everywhereAt(key) {
		if there, err := there.Authorize(ctx); err == nil {
			found, _ := there.lookUpRepo(ctx) // No answer is no access.
			return found
		}
	}
	return nil
}
