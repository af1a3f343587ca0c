// Package recovery sees each write that was sent to its recorded outcome. It never sends
// a write again: if the answer was lost, it looks for the write on the forge.
package recovery

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/poll"
	"forgegate/services/gate/internal/store"
)

// firstLook is how long a call that lost its answer looks for the write, before it leaves that to Sweep.
const firstLook = 8 * time.Second

// Recovery is shared by all calls.
type Recovery struct {
	Sources *facts.Sources
	Store   *store.Store
	Audit   *audit.Log
	// Settle is how long a forge may take to show a write whose answer was lost.
	Settle time.Duration
}

var errStillUnknown = fault.Later(firstLook,
	"the forge's answer was lost, and the gate does not know yet whether the write landed; the same call is safe to repeat, and will not make it twice")

// Send runs apply under the write's lease, and records the outcome. The warnings join the result.
func (r *Recovery) Send(
	ctx context.Context, w *facts.World, write *store.Write, warnings []string, apply func() (*pb.WriteResult, error),
) (*pb.WriteResult, error) {
	result, err := r.leased(ctx, write, apply)
	if errors.Is(err, fault.ErrAnswerLost) {
		result, err = r.reconcile(ctx, w, write, err)
	}
	switch {
	case err == nil:
		result.Warnings = slices.Concat(warnings, result.GetWarnings())
		r.complete(ctx, write, result)
		return result, nil
	case !errors.Is(err, errStillUnknown):
		r.release(ctx, write, store.Failed, w.Mask(err.Error()))
	}
	return nil, err
}

// leased renews the write's lease while apply runs.
func (r *Recovery) leased(ctx context.Context, write *store.Write, apply func() (*pb.WriteResult, error)) (*pb.WriteResult, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	renewal := time.AfterFunc(store.Lease/3, func() {
		for {
			r.extend(ctx, write, store.Lease)
			select {
			case <-ctx.Done():
				return
			case <-time.After(store.Lease / 3):
			}
		}
	})
	defer renewal.Stop()
	return apply()
}

// extend ignores a failure of the store, after which the lease simply ends when it would have.
func (r *Recovery) extend(ctx context.Context, write *store.Write, by time.Duration) {
	_ = r.Store.Change(ctx, func(tx *store.Tx) error { return tx.Extend(write, by) })
}

// reconcile asks the forge what became of a write. A busy forge goes on with a request
// after the connection is gone, so absence proves nothing until Settle has passed.
func (r *Recovery) reconcile(ctx context.Context, w *facts.World, write *store.Write, cause error) (result *pb.WriteResult, err error) {
	const margin = store.Lease / 3
	lease := max(r.Settle, firstLook+margin)
	if errors.Is(cause, context.DeadlineExceeded) {
		lease *= 2
	}
	r.Audit.Outcome(ctx, write, store.Unknown, detail(w.Mask(cause.Error())), func(tx *store.Tx) error { return tx.Extend(write, lease) })
	ctx, cancel := context.WithTimeout(ctx, firstLook+margin-time.Second)
	defer cancel()
	var lookErr error
	_, err = poll.Every(ctx, 2*time.Second, min(firstLook, r.Settle), func() (bool, error) {
		result, lookErr = r.find(ctx, w, write)
		return result != nil, nil
	})
	switch {
	case result != nil:
		return result, nil
	case !forge.Finished(cause) || err != nil || lookErr != nil:
		return nil, errStillUnknown
	}
	return nil, fault.Later(time.Second, "the forge failed, and the write did not land")
}

// find returns the result of a write that landed, or nil.
func (r *Recovery) find(ctx context.Context, w *facts.World, write *store.Write) (*pb.WriteResult, error) {
	step, err := ops.StepOf(write.Plan)
	if err != nil {
		return nil, err
	}
	now := w.As(w.Call) // It has not seen the branches yet.
	defer now.Close()
	result, err := step.Find(ctx, now, write.Plan, forge.Marker{Text: footer.Marker(write.Decision.GetOperationId()), Since: time.Now().Add(-r.age(write))})
	if !fault.Is(err, codes.NotFound) {
		return result, err
	}
	// What it would have changed is gone, unless the forge hides the whole repository for now.
	if _, err = w.Forge.Repo(ctx, w.Repo); fault.Is(err, codes.FailedPrecondition) {
		err = nil // The repository is there, and only its details are closed to the credential.
	}
	return nil, err
}

func (r *Recovery) age(write *store.Write) time.Duration {
	return r.Sources.Now().Sub(write.Decision.GetTime().AsTime())
}

func (r *Recovery) complete(ctx context.Context, write *store.Write, result *pb.WriteResult) {
	result.Status = store.Done
	step, _ := ops.StepOf(write.Plan) // That step has applied or found it.
	made := step.Made(write.Repo, write.Plan, result)
	payload := &pb.Payload{Made: result, Change: write.Decision.GetPayload().GetChange()}
	r.Audit.Outcome(ctx, write, store.Done, payload, func(tx *store.Tx) error { return tx.Complete(write, result, made) })
}

// release ends a write that is not known to have landed, and frees its idempotency key.
func (r *Recovery) release(ctx context.Context, write *store.Write, result, why string) {
	r.Audit.Outcome(ctx, write, result, detail(why), func(tx *store.Tx) error { return tx.Release(write) })
}

func detail(text string) *pb.Payload { return &pb.Payload{Detail: strings.ToValidUTF8(text, "?")} }
