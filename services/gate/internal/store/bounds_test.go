package store_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/store"
)

// listed returns the decisions, oldest first.
func listed(t *testing.T, s *store.Store, filter store.Filter) (rows []*pb.Record) {
	require.NoError(t, s.Records(t.Context(), filter, math.MaxInt64, func(row *pb.Record) bool {
		rows = append(rows, row)
		return true
	}))
	slices.Reverse(rows)
	return rows
}

func files(count int) (all []*pb.FileFacts) {
	for i := range count {
		all = append(all, &pb.FileFacts{Path: fmt.Sprintf("services/billing/internal/invoices/testdata/case-%06d.json", i), Status: "added", Kind: "file", Size: 900, Lines: 30})
	}
	return all
}

func holds(count int) (all []*pb.Violation) {
	for _, file := range files(count) {
		all = append(all, &pb.Violation{Rule: "held_files", Message: file.GetPath() + " needs a person's review", Subjects: &pb.Subjects{Paths: []string{file.GetPath()}}})
	}
	return all
}

func TestARecordHasAGreatestSize(t *testing.T) {
	history := &pb.History{PrivateReads: slices.Repeat([]*pb.PrivateRead{{Repo: "acme/vault"}}, 70_000)}
	eachStore(t, func(t *testing.T, s *store.Store, _ func(time.Duration)) {
		for _, payload := range []*pb.Payload{
			{Input: &pb.Input{Files: files(20_000)}},
			{Input: &pb.Input{Files: files(20_000)}, Verdict: &pb.Verdict{Hold: holds(20_000)}},
			{Input: &pb.Input{Files: files(100_000), History: history}},
			{Input: &pb.Input{Action: "list_files"}, Detail: strings.Repeat("€", 3<<20)},
		} {
			require.NoError(t, s.Append(t.Context(), &pb.Record{Result: store.Allowed, Payload: payload}))
		}
		rows := listed(t, s, store.Filter{})
		for i, want := range [][2]bool{{false, false}, {true, false}, {true, true}, {true, false}} {
			payload := rows[i].GetPayload()
			assert.Equal(t, want, [2]bool{payload.GetShortened(), payload.GetInputShortened()}, i)
			stored, err := proto.Marshal(payload)
			require.NoError(t, err)
			assert.LessOrEqual(t, len(stored), store.MaxPayloadBytes)
			assert.Equal(t, store.SHA256(stored), rows[i].GetPayloadSha256(), "it is shortened before it is stored")
		}
		assert.Greater(t, len(rows[1].GetPayload().GetVerdict().GetHold()), 5_000)
		assert.Greater(t, len(rows[2].GetPayload().GetInput().GetFiles()), 20_000)
		assert.Len(t, rows[2].GetPayload().GetInput().GetHistory().GetPrivateReads(), 70_000, "they say who may see the row")
	})
}

func TestAPayloadGoesWithAHistoryThatDoesNotFit(t *testing.T) {
	history := &pb.History{PrivateReads: slices.Repeat([]*pb.PrivateRead{{Repo: "acme/vault"}}, 1000)}
	short := store.Shorten(&pb.Payload{Input: &pb.Input{History: history}, Detail: "from the vault", RepoUrl: "url"}, store.MinPayloadBytes)
	assert.True(t, proto.Equal(&pb.Payload{Shortened: true, InputShortened: true, RepoUrl: "url"}, short), "%v", short)
}

func TestHugeRecordsOfAnOlderGateAreReadShortened(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, _ func(time.Duration)) {
		for _, size := range []int{33 << 20, 5 << 20, 1} {
			payload := &pb.Payload{Input: &pb.Input{Paths: []string{strings.Repeat("x", size)}}}
			require.NoError(t, s.AppendWhole(t.Context(), &pb.Record{Result: store.Allowed, OperationId: "o1", Payload: payload}))
		}
		var exported []*pb.Record
		require.NoError(t, s.Export(t.Context(), 0, func(row *pb.Record) error {
			exported = append(exported, row)
			return nil
		}))
		shown, err := s.Operation(t.Context(), "o1")
		require.NoError(t, err)
		for _, rows := range [][]*pb.Record{exported, shown, listed(t, s, store.Filter{})} {
			require.Len(t, rows, 3)
			for i, row := range rows {
				assert.LessOrEqual(t, proto.Size(row.GetPayload()), store.MaxPayloadBytes)
				assert.Equal(t, i < 2, row.GetPayload().GetInputShortened())
				assert.Equal(t, i > 0, row.GetPayload().GetInput() != nil)
			}
		}
		verified, err := s.Verify(t.Context(), "")
		require.NoError(t, err)
		assert.EqualValues(t, 3, verified.GetRecords())
	})
}

func TestActivityCountsRepeats(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, _ func(time.Duration)) {
		for _, repeats := range []int64{0, 41} {
			require.NoError(t, s.Append(t.Context(), &pb.Record{Result: store.Refused, Rules: []string{"repos"}, Payload: &pb.Payload{Repeats: repeats}}))
		}
		activity, err := s.Activity(t.Context(), store.Filter{})
		require.NoError(t, err)
		assert.EqualValues(t, 42, activity.GetHours()[0].GetRefused())
		assert.EqualValues(t, 42, activity.GetRules()[0].GetRefused())
	})
}

func TestACallersOpenHoldsHaveAGreatestSize(t *testing.T) {
	request := &pb.AddCommentRequest{Body: strings.Repeat("x", 60<<20)}
	eachStore(t, func(t *testing.T, s *store.Store, _ func(time.Duration)) {
		add := func(caller, id string, request proto.Message) error {
			shown := &pb.Approval{Id: id, Holds: holds(1000), ExpiresAt: timestamppb.Now()}
			held, err := store.NewHold(t.Context(), store.Idempotency{Key: id}, shown, request)
			return cmp.Or(err, s.Change(t.Context(), func(tx *store.Tx) error { return tx.AddHold(held, &pb.Record{Caller: caller}, nil) }))
		}
		for _, id := range []string{"a", "b", "c", "d"} {
			require.NoError(t, add("claude", id, request))
		}
		require.ErrorContains(t, add("claude", "e", request), "256 MiB")
		require.NoError(t, add("claude", "f", &pb.AddCommentRequest{}))
		require.NoError(t, s.Change(t.Context(), func(tx *store.Tx) error { return tx.Reject("a", "ann", "") }))
		require.NoError(t, add("claude", "e", request))

		summary, err := s.Approval(t.Context(), "f")
		require.NoError(t, err)
		assert.Len(t, summary.GetHolds(), 6)
		whole, err := s.WholeApproval(t.Context(), "f")
		require.NoError(t, err)
		assert.Len(t, whole.GetHolds(), 1000)
	})
}

func TestUnreleasedInstructionsHaveAGreatestSize(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, pass func(time.Duration)) {
		save := func(caller, id string, size int) error {
			return s.Change(t.Context(), func(tx *store.Tx) error {
				h := &store.Handoff{ID: id, Source: &pb.Caller{Id: caller}, Summary: &pb.Instruction{SavedAt: timestamppb.New(tx.Now)}, Instruction: make([]byte, size)}
				return tx.AddHandoff(h, &pb.Record{Caller: caller}, nil)
			})
		}
		require.NoError(t, save("claude", "a", 64<<20))
		require.ErrorContains(t, save("claude", "b", 1), "nobody has released")
		require.NoError(t, save("codex", "c", 1))
		pass(7 * 24 * time.Hour)
		require.NoError(t, save("claude", "b", 1))
	})
}

func TestACallerGetsOnlySoManyTokensAnHour(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, pass func(time.Duration)) {
		mint := func(caller string, count int) error {
			return s.Change(t.Context(), func(tx *store.Tx) (err error) {
				for i := 0; i < count && err == nil; i++ {
					if err = tx.AdmitToken(caller); err == nil {
						err = tx.AddToken(store.Token{Token: &pb.Token{Caller: &pb.Caller{Id: caller}}, Purpose: store.Session, Hash: fmt.Append(nil, caller, tx.Now, i)})
					}
				}
				return err
			})
		}
		require.NoError(t, mint("ann", 1000))
		require.ErrorContains(t, mint("ann", 1), "which is the limit")
		require.NoError(t, mint("bob", 1))
		pass(time.Hour)
		require.NoError(t, mint("ann", 1))
	})
}

func TestALaterWriteFreesOnlyAKeyWhoseCallerHadItsAnswer(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, pass func(time.Duration)) {
		start := func(key, fingerprint string, awaited bool) *store.Write {
			pass(time.Second)
			plan := &pb.Plan{Change: &pb.Plan_NewComment{NewComment: &pb.NewComment{Number: 1}}}
			w := store.NewWrite(store.Idempotency{Key: key, Fingerprint: fingerprint, KeepFor: time.Minute}, app, plan, &pb.Record{Caller: "claude", OperationId: key})
			w.Awaited = func() bool { return awaited }
			require.NoError(t, s.Change(t.Context(), func(tx *store.Tx) error {
				w.Decision.Time = timestamppb.New(tx.Now)
				return tx.Claim(w, nil)
			}))
			return w
		}
		end := func(w *store.Write) {
			pass(time.Second)
			require.NoError(t, s.Change(t.Context(), func(tx *store.Tx) error { return tx.Complete(w, &pb.WriteResult{Status: store.Done}, store.Made{}) }))
		}
		end(start("answered", "answered", true))
		end(start("abandoned", "abandoned", false))
		end(start("request_id", "its request", true))
		first, second := start("concurrent", "concurrent", true), start("last", "last", true)
		end(first)
		end(second)
		for key, kept := range map[string]bool{"answered": false, "abandoned": true, "request_id": true, "concurrent": true, "last": true} {
			earlier, err := s.Earlier(t.Context(), "claude", key)
			require.NoError(t, err)
			assert.Equal(t, kept, earlier.Fingerprint != "", key)
		}
	})
}
