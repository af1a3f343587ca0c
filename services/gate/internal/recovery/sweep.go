package recovery

import (
	"context"
	"errors"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/store"
)

// giveUpAfter ends the search in a repository or with a credential that is gone for good.
const giveUpAfter = 7 * 24 * time.Hour

// Sweep takes over the writes whose lease has run out: those that a dead gate left in
// flight, and those that a live one could not reconcile or record.
func (r *Recovery) Sweep(ctx context.Context, spawn func(func())) error {
	orphans, err := r.Store.Orphans(ctx)
	for _, write := range orphans {
		w := r.Sources.World(facts.Call{Caller: write.Decision.GetPayload().GetInput().GetCaller()}).Serving(write.Repo, write.Decision.GetRepo())
		if w == nil && r.age(write) <= giveUpAfter {
			continue
		}
		if r.Store.Change(ctx, func(tx *store.Tx) error { return tx.Adopt(write) }) == nil {
			spawn(func() { r.settle(ctx, w, write) })
		}
	}
	return err
}

// settle looks for an orphan once. The world is nil if this gate does not serve its repository.
func (r *Recovery) settle(ctx context.Context, w *facts.World, write *store.Write) {
	age, settled := r.age(write), r.Settle+store.Lease/3 // The age is taken before the look, which may be slow.
	result, err := r.findAsCaller(ctx, w, write)
	switch {
	case result != nil:
		r.complete(ctx, write, result)
	case err == nil && age < settled:
		// Its gate died, and the forge may still be at work on it.
		r.extend(ctx, write, min(store.Lease, settled-age))
	case err == nil && write.Approved() && mayBeUndone(write):
		r.Audit.Outcome(ctx, write, store.Failed, detail(notFound), func(tx *store.Tx) error {
			return tx.Abandon(write, notFound+". Someone may have changed it back, so it is not sent again; the agent can ask again")
		})
	case err == nil:
		r.release(ctx, write, store.Failed, notFound)
	case age > giveUpAfter:
		r.release(ctx, write, store.Unknown, "gave up looking: "+r.Sources.Secrets.Mask(err.Error()))
	case age < time.Hour:
		r.extend(ctx, write, 2*time.Second)
	}
}

const notFound = "the write was cut off, and the forge does not bear it out"

// mayBeUndone reports whether a write leaves no trace once someone changes the same thing again: an edit, or a deletion.
func mayBeUndone(write *store.Write) bool {
	return write.Decision.GetPayload().GetChange().GetReplaced() != nil && write.Plan.GetRefUpdate().GetNewCommit() == ""
}

func (r *Recovery) findAsCaller(ctx context.Context, w *facts.World, write *store.Write) (*pb.WriteResult, error) {
	if w == nil {
		return nil, errors.New("no gate serves its repository any more")
	}
	ctx, cancel := context.WithTimeout(ctx, store.Lease-time.Second)
	defer cancel()
	w, err := w.Authorize(ctx)
	if err != nil {
		return nil, err
	}
	return r.find(ctx, w, write)
}
