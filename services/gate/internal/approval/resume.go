package approval

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/store"
)

// retryEvery is how long an approved write rests before it is tried again.
const retryEvery = 5 * time.Second

// Resume performs what was approved and then left, by a crash, a pause or a forge that was down.
// It stops what has expired meanwhile, whichever gate serves it.
func (d *Desk) Resume(ctx context.Context, spawn func(func())) error {
	approved, err := d.Store.Unperformed(ctx, retryEvery)
	for _, held := range approved {
		switch {
		case !d.Sources.Now().Before(held.GetExpiresAt().AsTime()):
			row := audit.FailureRow(d.Sources.World(callOf(held)), audit.Decision{}, store.ErrApprovalExpired)
			err = errors.Join(err, d.conclude(ctx, held.GetId(), store.Stopped, store.ErrApprovalExpired.Error(), rowAbout(held, row)))
		case d.serves(held):
			spawn(func() {
				if err := d.perform(ctx, held.GetId()); err != nil && ctx.Err() == nil {
					d.Audit.Logger.Error("an approved write could not be resumed", "operation", held.GetId(), "error", err)
				}
			})
		}
	}
	return errors.Join(err, d.Store.DropExpiredRequests(ctx))
}

func callOf(held *pb.Approval) facts.Call {
	return facts.Call{Caller: held.GetCaller(), Action: held.GetAction(), Via: held.GetVia(), Mode: policy.Live, Trace: held.GetId(), Operation: held.GetId()}
}

func (d *Desk) serves(held *pb.Approval) bool {
	return d.Sources.World(callOf(held)).Serving(repoOf(held), held.GetRepo()) != nil
}

// perform takes an approved write through the pipeline again, as its caller. Any number of
// gates may do so at once: only one can claim the write, and the transaction that records
// its outcome also closes the approval.
func (d *Desk) perform(ctx context.Context, id string) error {
	if _, running := d.performing.LoadOrStore(id, true); running {
		return nil
	}
	defer d.performing.Delete(id)
	ctx = forge.WithTrace(context.WithoutCancel(ctx), id)
	held, err := d.Store.HeldWrite(ctx, id)
	if errors.Is(err, store.ErrClaimed) {
		return nil
	}
	if err != nil || held.Approval.GetState() != store.Approved {
		return err
	}
	call := callOf(held.Approval)
	call.Approved = held
	w, err := d.Sources.World(call).At(repoOf(held.Approval), held.Approval.GetRepo())
	if err != nil {
		return err
	}
	if result := landed(ctx, w, held.Approval.GetPlan()); result != nil {
		return d.Store.Change(ctx, func(tx *store.Tx) error { return tx.Fulfil(id, result) })
	}
	result, err := d.writeAgain(ctx, w, held.Request)
	if errors.Is(err, ErrStillHeld) {
		d.Announce(held.Approval, link(w, held.Approval))
		return d.unlessClosed(ctx, func(tx *store.Tx) error { return tx.Reopen(id) })
	}
	switch err = d.Audit.Fail(ctx, w, audit.Decision{}, err); {
	case err == nil && result.GetStatus() == store.Held: // It needs a second branch, whose hold the result names.
		return d.unlessClosed(ctx, func(tx *store.Tx) error { return tx.Postpone(id, result.GetApprovalId()) })
	case err == nil:
		return d.Store.Change(ctx, func(tx *store.Tx) error { return tx.Fulfil(id, result) })
	case fault.MayPass(err):
		return d.conclude(ctx, id, store.Approved, err.Error())
	}
	return d.conclude(ctx, id, store.Stopped, err.Error())
}

func (d *Desk) writeAgain(ctx context.Context, w *facts.World, request proto.Message) (result *pb.WriteResult, err error) {
	revoked, err := d.Store.Revoked(ctx, w.Call.Caller.GetId())
	if err != nil {
		return nil, err
	}
	if revoked {
		return nil, fault.Conflict("the caller's token was revoked since it asked")
	}
	if err := d.checkCurrentToken(ctx, w); err != nil {
		return nil, err
	}
	err = fault.Guard(func() (err error) {
		result, err = d.Write(ctx, w, ops.Request{Message: request.(ops.Message)})
		return err
	})
	return result, err
}

func (d *Desk) conclude(ctx context.Context, id, state, reason string, rows ...*pb.Record) error {
	return d.unlessClosed(ctx, func(tx *store.Tx) error { return tx.Conclude(id, state, reason) }, rows...)
}

// unlessClosed leaves alone a hold that is closed, or that its write's outcome will close.
func (d *Desk) unlessClosed(ctx context.Context, change func(*store.Tx) error, rows ...*pb.Record) error {
	err := d.Store.Change(ctx, change, rows...)
	if errors.Is(err, store.ErrClaimed) {
		return nil
	}
	return err
}
