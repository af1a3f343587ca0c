package facts

import (
	"context"
	"slices"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/store"
)

// Taint stores that the caller hears from a repository that is not known to be public. Call it before any content returns.
func (s *Sources) Taint(ctx context.Context, w *World) error {
	if w.host == nil || w.public() {
		return nil
	}
	return s.TaintWith(ctx, w, w.Key)
}

// TaintWith stores that the caller gets content that may come from those private repositories.
func (s *Sources) TaintWith(ctx context.Context, w *World, keys ...store.RepoKey) error {
	for _, key := range keys {
		// Rounding up spares all but one write a minute, and errs towards holding.
		if err := s.remember(ctx, store.Taint(w.Call.Caller.GetId(), key), s.Now().Truncate(time.Minute).Add(time.Minute)); err != nil {
			return err
		}
	}
	return nil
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

// RefreshForWrite is Refresh with the caller's private reads. For an approved write they are
// those of when it was held, since what the caller has read after that cannot be in it.
// A push may bring content that the gate has never seen.
func (w *World) RefreshForWrite(ctx context.Context, push bool) (*World, error) {
	fresh, err := w.Refresh(ctx)
	if err != nil {
		return w, err
	}
	if held := w.Call.Approved; held != nil && held.History != nil {
		fresh.privateReads = held.History.GetPrivateReads()
	} else if fresh.privateReads, err = w.sources.Store.Taints(ctx, w.Call.Caller.GetId(), w.Key); err == nil {
		for _, read := range fresh.privateReads {
			read.Repo = w.sources.NameOf(store.RepoKey(read.GetRepo()))
		}
	}
	elsewhere := func(read *pb.PrivateRead) bool { return !read.GetSameRepo() && w.counts(read) }
	if err == nil && fresh.details.GetPrivate() && (push || slices.ContainsFunc(fresh.privateReads, elsewhere)) {
		// If it has just turned public, the cached answer would let private content out.
		fresh.details, err = w.lookUpRepoAfresh(ctx)
	}
	return fresh, err
}

func (w *World) counts(read *pb.PrivateRead) bool {
	window := w.Rules.FlowWindow()
	return window > 0 && w.Now().Sub(read.GetAt().AsTime()) < window
}

// Taints returns the private repositories that the caller has read lately enough to count.
func (w *World) Taints(ctx context.Context) (keys store.RepoKeys, err error) {
	reads, err := w.sources.Store.Taints(ctx, w.Call.Caller.GetId(), "")
	for _, read := range reads {
		if w.counts(read) {
			keys = append(keys, store.RepoKey(read.GetRepo()))
		}
	}
	return keys, err
}

// ClosedLately counts the issues of others that the caller has closed in the last hour.
func (w *World) ClosedLately(ctx context.Context) (int32, error) {
	count, err := w.sources.Store.ClosedLately(ctx, w.Call.Caller.GetId())
	return int32(count), err
}
