// Package memo caches a back end's look-ups, each for its own lifetime.
package memo

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"

	"forgegate/services/gate/internal/forge"
)

const maxEntries = 4096

// Cache keeps one result for each repository and credential. Calls that miss at the same time share one look-up.
type Cache[V any] struct {
	// With pointers, all value types share one copy of otter's code, which is large.
	results *otter.Cache[forge.Repo, *result[V]]
}

// result includes the error, because otter never stores a load that fails.
type result[V any] struct {
	value   V
	err     error
	expires time.Time
}

// New returns an empty cache.
func New[V any]() *Cache[V] {
	return &Cache[V]{results: otter.Must(&otter.Options[forge.Repo, *result[V]]{
		MaximumSize: maxEntries,
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[forge.Repo, *result[V]]) time.Duration {
			// Otter takes a duration of zero or less to mean that the entry never expires.
			return max(time.Until(e.Value.expires), time.Nanosecond)
		}),
	})}
}

// Get returns the result for r, and calls lookUp if there is none. lookUp also returns
// the lifetime of its value or error, counted from the start of the look-up.
func (m *Cache[V]) Get(ctx context.Context, r forge.Repo, lookUp func(context.Context) (V, time.Duration, error)) (V, error) {
	if cached, ok := m.results.GetIfPresent(r); ok {
		return cached.value, cached.err
	}
	load := otter.LoaderFunc[forge.Repo, *result[V]](func(ctx context.Context, _ forge.Repo) (*result[V], error) {
		start := time.Now()
		value, lifetime, err := lookUp(ctx)
		return &result[V]{value, err, start.Add(lifetime)}, nil
	})
	// Otter loads on the calling goroutine. With a goroutine of its own, the look-up
	// goes on for the other callers when this one is cancelled.
	done := make(chan *result[V], 1)
	go func() {
		loaded, _ := m.results.Get(context.WithoutCancel(ctx), r, load) // load never fails.
		done <- loaded
	}()
	select {
	case loaded := <-done:
		return loaded.value, loaded.err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}

// Forget drops the result for r.
func (m *Cache[V]) Forget(r forge.Repo) { m.results.Invalidate(r) }
