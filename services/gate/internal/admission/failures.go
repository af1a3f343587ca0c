package admission

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// A caller gets so many errors at once, and then so many a second. No error is held back for longer than maxDelay.
const (
	failureBurst, failuresPerSecond = 1000, 100
	maxDelay                        = time.Second
	// maxDelayed bounds the calls that are held back at once, since each holds its headers.
	maxDelayed = 1024
)

// failures has each caller's rate of errors.
type failures struct {
	rates   *otter.Cache[string, *rate.Limiter]
	delayed *semaphore.Weighted
}

func newFailures() failures {
	return failures{otter.Must(&otter.Options[string, *rate.Limiter]{MaximumSize: 20_000}), semaphore.NewWeighted(maxDelayed)}
}

// SlowDown holds back the error of a caller that gets many, so that an agent in a loop takes little of the processor.
func (d *Door) SlowDown(ctx context.Context, caller string) {
	limiter, _ := d.failures.rates.ComputeIfAbsent(caller, func() (*rate.Limiter, bool) {
		return rate.NewLimiter(failuresPerSecond, failureBurst), false
	})
	delay := maxDelay
	if limiter.Tokens() > -failuresPerSecond*maxDelay.Seconds() {
		delay = limiter.Reserve().Delay()
	}
	if delay > 0 && d.failures.delayed.TryAcquire(1) {
		defer d.failures.delayed.Release(1)
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
}
