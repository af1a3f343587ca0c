// Package poll waits for something that another call or another gate does.
package poll

import (
	"context"
	"time"
)

// Until calls check, at growing intervals, until it is satisfied or fails, or the wait is over.
func Until(ctx context.Context, wait time.Duration, check func() (bool, error)) (bool, error) {
	return run(ctx, wait, 10*time.Millisecond, 250*time.Millisecond, check)
}

// Every is Until at a fixed interval, for a check that costs a request to the forge.
func Every(ctx context.Context, interval, wait time.Duration, check func() (bool, error)) (bool, error) {
	return run(ctx, wait, interval, interval, check)
}

func run(ctx context.Context, wait, shortest, longest time.Duration, check func() (bool, error)) (bool, error) {
	// The caller should get an answer, and not its own time-out.
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)-time.Second)
	}
	end := time.Now().Add(wait)
	for pause := shortest; ; pause = min(2*pause, longest) {
		if ok, err := check(); ok || err != nil || !time.Now().Before(end) {
			return ok, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(min(pause, time.Until(end))):
		}
	}
}
