package store_test

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/store"
	"forgegate/tests/rig"
)

// eachStore runs a test on both databases, with a clock that only the test moves.
func eachStore(t *testing.T, test func(t *testing.T, s *store.Store, pass func(time.Duration))) {
	for name, address := range map[string]string{"sqlite": "", "postgres": rig.Postgres(t)} {
		t.Run(name, func(t *testing.T) {
			var elapsed atomic.Int64
			start := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
			s, err := store.Open(t.Context(), address, t.TempDir(), func() time.Time { return start.Add(time.Duration(elapsed.Load())) })
			require.NoError(t, err)
			defer s.Close()
			test(t, s, func(d time.Duration) { elapsed.Add(int64(d)) })
		})
	}
}

const app = store.RepoKey("https://forge.example/acme/app")

func newWrite(operation string, key store.Idempotency) *store.Write {
	return store.NewWrite(key, app, &pb.Plan{}, &pb.Record{Caller: "claude", OperationId: operation})
}

func claim(ctx context.Context, s *store.Store, w *store.Write) error {
	return s.Change(ctx, func(tx *store.Tx) error { return tx.Claim(w, nil) })
}

func hold(ctx context.Context, s *store.Store, id string, key store.Idempotency) error {
	return s.Change(ctx, func(tx *store.Tx) error {
		held, err := store.NewHold(ctx, key, &pb.Approval{Id: id, ExpiresAt: timestamppb.New(tx.Now.Add(time.Hour))}, &pb.AddCommentRequest{})
		return cmp.Or(err, tx.AddHold(held, &pb.Record{Caller: "claude"}, nil))
	})
}

func TestALeaseRunsOutByTheGivenClock(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, pass func(time.Duration)) {
		require.NoError(t, claim(t.Context(), s, newWrite("o1", store.Idempotency{Key: "k", Fingerprint: "k", Subject: app.Branch("work")})))
		for subject, want := range map[string]bool{"o1": true, string(app.Branch("work")): true, "o2": false} {
			inFlight, err := s.InFlight(t.Context(), "claude", subject)
			require.NoError(t, err)
			assert.Equal(t, want, inFlight, subject)
		}
		for _, want := range []int{0, 1} {
			pass(store.Lease - time.Second)
			orphans, err := s.Orphans(t.Context())
			require.NoError(t, err)
			assert.Len(t, orphans, want)
		}
	})
}

func TestOneWriteOrHoldTakesARequestID(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, _ func(time.Duration)) {
		for round := range 20 {
			var winners atomic.Int32
			var calls sync.WaitGroup
			for i := range 8 {
				id, key := fmt.Sprintf("o%d-%d", round, i), store.Idempotency{Key: fmt.Sprint("id ", round), Fingerprint: fmt.Sprint(i)}
				take := func() error { return claim(t.Context(), s, newWrite(id, key)) }
				if (round+i)%2 == 0 {
					take = func() error { return hold(t.Context(), s, id, key) }
				}
				calls.Go(func() {
					if err := take(); err == nil {
						winners.Add(1)
					} else {
						assert.ErrorIs(t, err, store.ErrClaimed)
					}
				})
			}
			calls.Wait()
			assert.EqualValues(t, 1, winners.Load())
		}
	})
}

func TestAnApprovedWriteIsClaimedOnlyWhileItsApprovalStands(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, pass func(time.Duration)) {
		approved := func(id string) *store.Write {
			key := store.Idempotency{Key: id, Fingerprint: id}
			require.NoError(t, hold(t.Context(), s, id, key))
			require.NoError(t, s.Change(t.Context(), func(tx *store.Tx) error { return tx.Approve(id, "admin") }))
			w := newWrite(id, key)
			w.Decision.Payload = &pb.Payload{ApprovedBy: "admin"}
			return w
		}
		reject := func(id string) error {
			return s.Change(t.Context(), func(tx *store.Tx) error { return tx.Reject(id, "admin", "No") })
		}
		sent, rejected, late := approved("sent"), approved("rejected"), approved("late")
		require.NoError(t, claim(t.Context(), s, sent))
		assert.ErrorIs(t, reject("sent"), store.ErrClaimed)
		require.NoError(t, reject("rejected"))
		assert.ErrorContains(t, claim(t.Context(), s, rejected), "is rejected")
		pass(time.Hour)
		assert.ErrorIs(t, claim(t.Context(), s, late), store.ErrApprovalExpired)
	})
}

func TestACancelledCallChangesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, _ func(time.Duration)) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, s.Change(ctx, func(tx *store.Tx) error { return tx.Pause("", nil) }), context.Canceled)
		_, err := s.Pauses(ctx)
		assert.ErrorIs(t, err, context.Canceled)
		paused, err := s.Pauses(t.Context())
		require.NoError(t, err)
		assert.Empty(t, paused)
	})
}

func TestKeysByNameAreConvertedOnceForEachForge(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, _ func(time.Duration)) {
		ctx, second := t.Context(), store.RepoKey("https://second.example/acme/app")
		require.NoError(t, s.Change(ctx, func(tx *store.Tx) error {
			_, err := tx.Exec(`INSERT INTO owned (thing, caller, head, sole) VALUES ('a:acme/app branch work', 'claude', 'abc', TRUE), ('aa:acme/app branch other', 'claude', '', TRUE)`)
			return cmp.Or(err, tx.Remember(store.Taint("claude", "b:acme/app"), tx.Now),
				tx.Remember(store.FlowClearance("claude", "b:acme/app", "a:acme/app"), tx.Now.Add(time.Hour)))
		}))
		owner := func(thing store.Thing) string {
			found, err := s.Owner(ctx, thing)
			require.NoError(t, err)
			return found.Caller
		}
		require.NoError(t, cmp.Or(s.ConvertKeys(ctx, "a", "https://forge.example"), s.ConvertKeys(ctx, "b", "https://second.example")))
		assert.Equal(t, []string{"claude", ""}, []string{owner(app.Branch("work")), owner(app.Branch("other"))})
		taints, err := s.Taints(ctx, "claude", app)
		require.NoError(t, err)
		require.Len(t, taints, 1)
		assert.Equal(t, string(second), taints[0].GetRepo())
		assert.True(t, taints[0].GetCleared())

		taints, err = s.Taints(ctx, "claude", second)
		require.NoError(t, err)
		assert.False(t, taints[0].GetSameRepo(), "it may have been a namesake")
		require.NoError(t, cmp.Or(s.ConvertKeys(ctx, "a", "https://later.example"), s.ConvertKeys(ctx, "https", "https://odd.example")))
		taints, err = s.Taints(ctx, "claude", "https://later.example/acme/app")
		require.NoError(t, err)
		assert.Equal(t, string(second), taints[0].GetRepo())
		assert.False(t, taints[0].GetCleared(), "a later forge of the same name gets no clearance")

		deleted := store.Made{Thing: app.Branch("work"), From: "abc"}
		require.NoError(t, s.Change(ctx, func(tx *store.Tx) error {
			return tx.Complete(newWrite("o1", store.Idempotency{}), &pb.WriteResult{}, deleted)
		}))
		require.NoError(t, s.ConvertKeys(ctx, "a", "https://forge.example"))
		assert.Empty(t, owner(app.Branch("work")), "a second start brings nothing back")
	})
}

func TestARowIsHiddenWithItsRepositoryAndNotItsNamesake(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, _ func(time.Duration)) {
		for _, address := range []string{string(app), "https://second.example/acme/app"} {
			require.NoError(t, s.Append(t.Context(), &pb.Record{Result: store.Allowed, Repo: "acme/app", Payload: &pb.Payload{RepoUrl: address}}))
		}
		rows := listed(t, s, store.Filter{Visible: func(repo string) bool { return repo == "acme/app" || repo == string(app) }})
		require.Len(t, rows, 1)
		assert.Equal(t, string(app), rows[0].GetPayload().GetRepoUrl())
	})
}
