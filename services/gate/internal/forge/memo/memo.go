// Package memo caches a back end's look-ups, each for its own lifetime.
package memo

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"
)

const maxEntries = 4096

// Cache keeps one result for each key, which includes the credential. Calls that miss at the same time share one look-up.
type Cache[K comparable, V any] struct {
	// With pointers, all value types share one copy of otter's code, which is large.
	results *otter.Cache[K, *result[V]]
}

// result includes the error, because otter never stores a load that fails.
type result[V any] struct {
	value   V
	err     error
	expires time.Time
}

// New returns an empty cache.
func New[K comparable, V any]() *Cache[K, V] {
	return &Cache[K, V]{results: otter.Must(&otter.Options[K, *result[V]]{
		MaximumSize: maxEntries,
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[K, *result[V]]) time.Duration {
			// Otter takes a duration of zero or less to mean that the entry never expires.
			return max(time.Until(e.Value.expires), time.Nanosecond)
		}),
	})}
}

// Get returns the result for a key, and calls lookUp if there is none. lookUp also returns
// the lifetime of its value or error, counted from the start of the look-up.
func (m *Cache[K, V]) Get(ctx context.Context, key K, lookUp func(context.Context) (V, time.Duration, error)) (V, error) {
	if cached, ok := m.results.GetIfPresent(key); ok {
		return cached.value, cached.err
	}
	load := otter.LoaderFunc[K, *result[V]](func(ctx context.Context, _ K) (*result[V], error) {
		start := time.Now()
		value, lifetime, err := lookUp(ctx)
		return &result[V]{value, err, start.Add(lifetime)}, nil
	})
	// Otter loads on the calling goroutine. With a goroutine of its own, the look-up
	// goes on for the other callers when this one is cancelled.
	done := make(chan *result[V], 1)
	go func() {
		loaded, _ := m.results.Get(context.WithoutCancel(ctx), key, load) // load never fails.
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

// Forget drops the result for a key.
func (m *Cache[K, V]) Forget(key K) { m.results.Invalidate(key) }
