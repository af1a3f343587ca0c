package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// Lease is how long a write in flight is left to its gate without a sign of life.
const Lease = 15 * time.Second

// ErrClaimed says that another call was first to take the same key, write or hold.
var ErrClaimed = fault.New(codes.Aborted, "the same write is under way")

// Idempotency identifies a write across the calls that ask for it.
type Idempotency struct {
	// Key is unique within one caller. Without a request_id, it is the fingerprint.
	Key string
	// Fingerprint is the hash of the request.
	Fingerprint string
	// Subject is the branch that the write moves, or the thing that it edits, if any.
	Subject Thing
	// KeepFor is how long after its end the result answers repeats.
	KeepFor time.Duration
}

// Explicit reports whether the caller chose the key, as its request_id.
func (i Idempotency) Explicit() bool { return i.Key != i.Fingerprint }

// Write is an allowed write, with all that another gate needs to reconcile it.
type Write struct {
	Idempotency
	Repo RepoKey
	// Decision is its row in the audit log. The payload has only what the outcome will need.
	Decision *pb.Record
	Plan     *pb.Plan
	// History is what the claim adds to the caller's.
	History []HistoryItem
	// Invitation, if set, starts its clearance with the claim.
	Invitation *Invitation
	// Awaited, if set, reports whether the caller still waits for the answer.
	Awaited func() bool
	// effect names a commit's change to its files, and undo the change that would revert it.
	effect, undo string
	// paths names the set of those files. It is not stored.
	paths string
}

// NewWrite keeps of a plan only what it takes to find the write on the forge.
func NewWrite(key Idempotency, repo RepoKey, plan *pb.Plan, decision *pb.Record) *Write {
	w := &Write{Idempotency: key, Repo: repo, Decision: decision, Plan: plan}
	update := plan.GetRefUpdate()
	if update == nil {
		return w
	}
	w.Plan = movement(update)
	var effect, undo, paths []string
	for _, commit := range update.GetCommits() {
		for _, f := range commit.GetFiles() {
			from, to := f.GetOldMode()+f.GetOldBlob(), f.GetNewMode()+f.GetNewBlob()
			effect, undo = append(effect, f.GetPath()+" "+from+" "+to), append(undo, f.GetPath()+" "+to+" "+from)
			paths = append(paths, f.GetPath())
		}
	}
	w.effect, w.undo, w.paths = hashOfSet(effect), hashOfSet(undo), hashOfSet(paths)
	return w
}

// movement is the plan of an update without its commits.
func movement(update *pb.RefUpdate) *pb.Plan {
	return &pb.Plan{Change: &pb.Plan_RefUpdate{RefUpdate: &pb.RefUpdate{
		Branch: update.GetBranch(), OldCommit: update.GetOldCommit(), NewCommit: update.GetNewCommit(), Rewrite: update.GetRewrite(), Pushed: update.GetPushed(),
	}}}
}

func hashOfSet(lines []string) string {
	if lines == nil {
		return ""
	}
	slices.Sort(lines)
	return SHA256([]byte(strings.Join(lines, "\n")))[:32]
}

func (w *Write) row(more ...any) []any {
	return append([]any{w.Decision.GetCaller(), w.Key, w.Decision.GetOperationId()}, more...)
}

// Approved reports whether the write was held first.
func (w *Write) Approved() bool { return w.Decision.GetPayload().GetApprovedBy() != "" }

func (w *Write) byPolicy() bool { return w.Decision.GetPayload().GetApprovedBy() == ByPolicy }

// storedPlan is nil if the decision has an exact copy of the plan, so that a long text is not stored twice.
func (w *Write) storedPlan() *pb.Plan {
	if change := w.Decision.GetPayload().GetChange(); change != nil && len(change.GetAlterations()) == 0 {
		return nil
	}
	return w.Plan
}

const inFlight = `caller = $1 AND retry_key = $2 AND operation = $3 AND lease_until IS NOT NULL`

// Claim checks pause and budget, takes the idempotency key and leases the write. A nil budget charges nothing.
func (tx *Tx) Claim(w *Write, budget *Budget) error {
	if err := cmp.Or(tx.checkHolds(w), tx.checkUnaccepted(w.Invitation)); err != nil {
		return err
	}
	if w.Subject != "" {
		// If this write changed the subject again, recovery could no longer tell whether the earlier one had landed.
		if busy, err := tx.inFlight(w.Decision.GetCaller(), string(w.Subject)); busy || err != nil {
			return cmp.Or(err, ErrClaimed)
		}
	}
	if err := tx.Admit(w.Decision, budget); err != nil {
		return err
	}
	n, err := tx.Exec(`INSERT INTO writes (caller, retry_key, operation, fingerprint, branch, keep_for, lease_until, decision, plan, repo_url, undo, effect)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $11, $12, $13) ON CONFLICT (caller, retry_key) DO UPDATE SET operation = $3, fingerprint = $4,
		branch = $5, keep_for = $6, lease_until = $7, decision = $8, plan = $9, repo_url = $11, undo = $12, effect = $13,
		keep_until = NULL, result = NULL, target = '', product = '' WHERE writes.keep_until <= $10`,
		w.row(w.Fingerprint, w.Subject, w.KeepFor.Microseconds(), tx.Now.Add(Lease).UnixMicro(), Column{w.Decision}, Column{w.storedPlan()},
			tx.Now.UnixMicro(), w.Repo, w.undo, w.effect)...)
	if n == 0 {
		return cmp.Or(err, ErrClaimed)
	}
	for _, item := range w.History {
		if err := tx.Remember(item, tx.Now); err != nil {
			return err
		}
	}
	if w.byPolicy() {
		if err := tx.Approve(w.Decision.GetOperationId(), ByPolicy); err != nil && !errors.Is(err, ErrClaimed) { // It need not be pending.
			return err
		}
	}
	if w.Invitation != nil {
		if err := tx.accept(w.Invitation, w.Decision); err != nil {
			return err
		}
	}
	return tx.spend(w.Decision, budget)
}

// checkHolds lets an approved write through only while its approval stands, and keeps any other off a request_id that a hold has reserved.
func (tx *Tx) checkHolds(w *Write) error {
	if w.Approved() {
		return tx.checkApproved(w.Decision.GetOperationId(), w.byPolicy())
	}
	if !w.Explicit() {
		return nil
	}
	reserved, err := tx.One(`SELECT 1 FROM approvals WHERE caller = $2 AND retry_key = $3 AND `+openHold,
		[]any{tx.Now.UnixMicro(), w.Decision.GetCaller(), w.Key}, new(int))
	if reserved {
		return ErrClaimed
	}
	return err
}

// Extend keeps recovery away from a write in flight for a while.
func (tx *Tx) Extend(w *Write, by time.Duration) error {
	_, err := tx.Exec(`UPDATE writes SET lease_until = $4 WHERE `+inFlight, w.row(tx.Now.Add(by).UnixMicro())...)
	return err
}

// Complete ends a write that landed. Its result answers repeats, the caller owns
// what it made, and its approval, if it has one, is done.
func (tx *Tx) Complete(w *Write, result *pb.WriteResult, made Made) (err error) {
	if err := tx.freeEarlierKeys(w, made); err != nil {
		return err
	}
	if w.KeepFor == 0 {
		err = tx.freeKey(w)
	} else {
		target, product := w.freedBy(made)
		_, err = tx.Exec(`UPDATE writes SET lease_until = NULL, decision = NULL, plan = NULL, keep_until = $4, result = $5, target = $6, product = $7
			WHERE `+inFlight, w.row(tx.Now.Add(w.KeepFor).UnixMicro(), Column{result}, target, product)...)
	}
	if err == nil && w.Approved() {
		err = tx.closeAsDone(w.Decision.GetOperationId(), result)
	}
	if err != nil {
		return err
	}
	return tx.own(w, made)
}

// Release ends a write that did not land, and frees its idempotency key.
func (tx *Tx) Release(w *Write) error {
	if err := tx.forgetReplaced(w); err != nil {
		return err
	}
	return tx.freeKey(w)
}

func (tx *Tx) freeKey(w *Write) error {
	_, err := tx.Exec(`DELETE FROM writes WHERE `+inFlight, w.row()...)
	return err
}

// Abandon is Release for an approved write that must not be sent again. Its hold stops.
func (tx *Tx) Abandon(w *Write, reason string) error {
	if err := tx.Release(w); err != nil {
		return err
	}
	if err := tx.Conclude(w.Decision.GetOperationId(), Stopped, reason); !errors.Is(err, ErrClaimed) {
		return err
	}
	return nil
}

// Earlier is what earlier calls with the same idempotency key have come to.
type Earlier struct {
	// Fingerprint is that of the write that has the key, or empty if none has.
	Fingerprint string
	// Result is empty while that write is in flight.
	Result *pb.WriteResult
	// Held is set if a hold has had the key.
	Held bool
}

// Earlier looks an idempotency key up.
func (s *Store) Earlier(ctx context.Context, caller, key string) (Earlier, error) {
	e := Earlier{Result: &pb.WriteResult{}}
	_, err := s.one(ctx, `SELECT coalesce(fingerprint, ''), result, EXISTS (SELECT 1 FROM approvals WHERE caller = $1 AND retry_key = $2)
		FROM (SELECT 1) AS always LEFT JOIN writes ON caller = $1 AND retry_key = $2 AND (keep_until IS NULL OR keep_until > $3)`,
		[]any{caller, key, s.now().UnixMicro()}, &e.Fingerprint, Column{e.Result}, &e.Held)
	return e, err
}

// InFlight reports whether a write of the caller's still lacks its outcome. The write is named by its operation id, or by its Subject.
func (s *Store) InFlight(ctx context.Context, caller, write string) (found bool, err error) {
	err = s.Read(ctx, func(r Reader) error {
		found, err = r.inFlight(caller, write)
		return err
	})
	return found, err
}

func (r Reader) inFlight(caller, write string) (bool, error) {
	// The concatenation keeps the planner on the index of leases, which is the small one.
	return r.One(`SELECT 1 FROM writes WHERE lease_until > 0 AND caller || '' = $1 AND $2 IN (operation, branch) LIMIT 1`, []any{caller, write}, new(int))
}

// Orphans lists the writes in flight whose lease has run out.
func (s *Store) Orphans(ctx context.Context) (orphans []*Write, err error) {
	err = s.each(ctx, `SELECT retry_key, fingerprint, branch, repo_url, effect, undo, keep_for * 1000, decision, plan FROM writes
		WHERE lease_until < $1 ORDER BY lease_until LIMIT 200`, []any{s.now().UnixMicro()}, func(rows *sql.Rows) error {
		w := &Write{Decision: &pb.Record{}, Plan: &pb.Plan{}}
		orphans = append(orphans, w)
		err := rows.Scan(&w.Key, &w.Fingerprint, &w.Subject, &w.Repo, &w.effect, &w.undo, &w.KeepFor, Column{w.Decision}, Column{w.Plan})
		if w.storedPlan() == nil {
			w.Plan = w.Decision.GetPayload().GetChange().GetPlan()
		}
		return err
	})
	return orphans, err
}

// Adopt takes over an orphan's lease. It fails with ErrClaimed if another gate was first.
func (tx *Tx) Adopt(w *Write) error {
	n, err := tx.Exec(`UPDATE writes SET lease_until = $4 WHERE `+inFlight+` AND lease_until < $5`, w.row(tx.Now.Add(Lease).UnixMicro(), tx.Now.UnixMicro())...)
	if n == 0 {
		return cmp.Or(err, ErrClaimed)
	}
	return err
}
