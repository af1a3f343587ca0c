package facts

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

// Taint stores that the caller reads a repository that is not known to be public. Call it before any content returns.
func (s *Sources) Taint(ctx context.Context, w *World) error {
	if w.host == nil || w.public() {
		return nil
	}
	// Rounding up spares all but one write a minute, and errs towards holding.
	return s.remember(ctx, store.Taint(w.Call.Caller.GetId(), w.Key), s.Now().Truncate(time.Minute).Add(time.Minute))
}

// NoteIssueRead stores that the caller has read an issue.
func (s *Sources) NoteIssueRead(ctx context.Context, w *World, number int32) error {
	return s.remember(ctx, store.IssueRead(w.Call.Caller.GetId(), w.Key.Issue(number)), s.Now().Truncate(24*time.Hour))
}

func (s *Sources) remember(ctx context.Context, item store.HistoryItem, at time.Time) error {
	if durable, ok := s.remembered.GetIfPresent(item); ok && !durable.Before(at) {
		return nil
	}
	if err := s.Store.Change(ctx, func(tx *store.Tx) error { return tx.Remember(item, at) }); err != nil {
		return err
	}
	s.remembered.Set(item, at)
	return nil
}

// HasRead reports whether the caller has read an issue through the gate.
func (w *World) HasRead(ctx context.Context, number int32) (bool, error) {
	at, err := w.sources.Store.Recall(ctx, store.IssueRead(w.Call.Caller.GetId(), w.Key.Issue(number)))
	return !at.IsZero(), err
}

// history returns the caller's private reads. For an approved write they are those of
// when it was held, since what the caller has read after that cannot be in it.
func (w *World) history(ctx context.Context) (*pb.History, error) {
	if held := w.Call.Approved; held != nil && held.History != nil {
		return held.History, nil
	}
	reads, err := w.sources.Store.Taints(ctx, w.Call.Caller.GetId(), w.Key)
	for _, read := range reads {
		read.Repo = w.sources.nameOf(store.RepoKey(read.GetRepo()))
	}
	return &pb.History{PrivateReads: reads}, err
}

// OpenHolds returns a sentence on the caller's earlier writes to a branch that wait for approval, or "" if none does.
func (w *World) OpenHolds(ctx context.Context, branch string) (string, error) {
	if branch == "" || w.Call.Approved != nil || w.host == nil {
		return "", nil
	}
	holds, err := w.sources.Store.OpenHolds(ctx, w.Call.Caller.GetId(), w.Key.Branch(branch))
	if len(holds) == 0 {
		return "", err
	}
	ids := strings.Join(names.Of(holds, (*pb.Approval).GetId), ", ")
	return fmt.Sprintf("An earlier write to %s is not on the forge yet: it waits for approval %s.", branch, ids), nil
}

// BlameHolds adds to an error about a branch the caller's open holds on it, which may be its cause.
func (w *World) BlameHolds(ctx context.Context, branch string, failure error) error {
	f, ok := errors.AsType[*fault.Error](failure)
	if !ok || !fault.IsCallers(failure) {
		return failure
	}
	if holds, _ := w.OpenHolds(ctx, branch); holds != "" { // Without the hint, the failure still stands.
		return fault.Conflict("%s. %s Wait for it with get_approval.", strings.TrimSuffix(f.Message, "."), holds)
	}
	return failure
}
