package memo

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/services/gate/internal/forge"
)

func TestLookUpOutlivesACancelledCaller(t *testing.T) {
	cache, finish := New[forge.Repo, string](), make(chan struct{})
	first, cancel := context.WithCancel(t.Context())
	var lookUps atomic.Int32
	lookUp := func(ctx context.Context) (string, time.Duration, error) {
		lookUps.Add(1)
		cancel()
		<-finish
		return "value", time.Hour, ctx.Err()
	}
	_, err := cache.Get(first, forge.Repo{}, lookUp)
	require.ErrorIs(t, err, context.Canceled)
	close(finish)
	value, err := cache.Get(t.Context(), forge.Repo{}, lookUp)
	require.NoError(t, err)
	assert.Equal(t, "value", value)
	assert.EqualValues(t, 1, lookUps.Load())
}

func TestResultIsKeptForItsLifetime(t *testing.T) {
	failure := errors.New("failure")
	for name, c := range map[string]struct {
		takes, lifetime time.Duration
		err             error
		lookUps         int
	}{
		"a value":                  {0, time.Hour, nil, 1},
		"an error":                 {0, time.Hour, failure, 1},
		"an error without one":     {0, 0, failure, 2},
		"a negative one":           {0, -time.Hour, nil, 2},
		"one spent on the look-up": {50 * time.Millisecond, 50 * time.Millisecond, nil, 2},
	} {
		cache, lookUps := New[forge.Repo, int](), 0
		for range 2 {
			_, err := cache.Get(t.Context(), forge.Repo{}, func(context.Context) (int, time.Duration, error) {
				lookUps++
				time.Sleep(c.takes)
				return 0, c.lifetime, c.err
			})
			assert.Equal(t, c.err, err, name)
			time.Sleep(time.Millisecond)
		}
		assert.Equal(t, c.lookUps, lookUps, name)
	}
}
