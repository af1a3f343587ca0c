package mcp

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forgegate/fair"
)

// answerWithin keeps every answer under 50 seconds, since MCP clients give up at 60.
const answerWithin = 49 * time.Second

var (
	errSlowRead  = status.Error(codes.DeadlineExceeded, "the forge has not answered in time: try again")
	errSlowWrite = status.Error(codes.DeadlineExceeded, "the outcome is not known yet: the forge is slow, and the write may still land. "+
		"To learn it, repeat this call now, with exactly the same arguments: that gives the first result, and does not write twice")
)

// allowForUpload keeps a slow upload from using up the time of its call.
func (x *exchange) allowForUpload() {
	if least := time.Now().Add(answerWithin - fair.Wait); least.After(x.deadline) {
		x.deadline = least
	}
}

// inTime returns by the deadline, whether or not the call does. A write that has been sent goes on in the gate.
func inTime(ctx context.Context, deadline time.Time, reads bool, call func(context.Context) error) (err error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	late := errSlowRead
	if reads {
		err = call(ctx)
	} else {
		late = errSlowWrite
		ended := make(chan error, 1)
		go func() { ended <- call(ctx) }()
		select {
		case err = <-ended:
		case <-ctx.Done():
			err = status.FromContextError(ctx.Err()).Err()
		}
	}
	if status.Code(err) == codes.DeadlineExceeded || err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return late
	}
	return err
}
