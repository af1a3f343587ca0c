package gitcache

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/fault"
)

var errStillFetching = fault.Later(10*time.Second, "the gate is still fetching the repository from the forge")

// fetch brings ids into s, by the refs that sources names for those still missing when
// its turn comes. If that takes long, it goes on alone.
func (v *View) fetch(ctx context.Context, s *store, ids []string, sources func(missing []string) []string) error {
	c, from, name := v.cache, v.remote, "fetch-"+v.repo.name
	ctx, cancel := context.WithTimeoutCause(ctx, c.fetchWait, errStillFetching)
	defer cancel()
	leave, err := v.admitFetch(ctx, name)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	work := func(ctx context.Context) error {
		lock, err := c.lock(ctx, name, (*flock.Flock).TryLockContext)
		if err != nil {
			return err
		}
		defer lock.Close()
		if ids, err = s.missing(ctx, ids); err != nil || len(ids) == 0 {
			return err
		}
		env, err := s.fetchEnv(ctx, from)
		if err != nil {
			return err
		}
		err = s.try(ctx, call{
			args: []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--stdin", "--", from.URL},
			env:  env, in: strings.NewReader(strings.Join(sources(ids), "\n") + "\n"),
		})
		if err == nil {
			c.tidy(s, true)
		}
		return s.blame(ctx, err, func(reason string) error {
			return fault.Later(5*time.Second, "fetching from the forge failed: %s", reason)
		})
	}
	done := make(chan error, 1)
	if !c.background(func() { defer leave(); done <- work(c.ctx) }) {
		leave()
		return c.ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// admitFetch waits for the repository's turn, for room, and for a place among the fetches.
// The caller pays for the fetch until it ends, even if the call ends first.
func (v *View) admitFetch(ctx context.Context, name string) (leave func(), err error) {
	endTurn, err := v.cache.takeTurn(ctx, name)
	if err != nil {
		return nil, err
	}
	memory := gitBytes + packingBytes + v.refs.gitBytes()
	if len(oldestFirst(filepath.Join(v.store.objects, "pack"))) == 0 {
		memory += firstFetchBytes
	}
	giveBack, err := admission.Child(ctx, memory)
	if err != nil {
		endTurn()
		return nil, err
	}
	freeSlot, err := takeSlot(ctx, v.cache.fetches)
	if err != nil {
		giveBack()
		endTurn()
		return nil, err
	}
	return func() { freeSlot(); giveBack(); endTurn() }, nil
}
