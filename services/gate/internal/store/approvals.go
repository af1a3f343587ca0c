package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/fault"
)

const (
	// MaxPendingHolds limits how many holds of one caller may wait at a time, and maxPendingBytes what they take together.
	MaxPendingHolds = 200
	maxPendingBytes = 256 << 20
	// maxSummaryBytes bounds a hold in a list. What a person reviews is always whole.
	maxSummaryBytes = 16 << 10
)

// heldBytes is what the hold of a row of approvals takes.
const heldBytes = `(SELECT length(shown) FROM held WHERE id = approvals.id) + coalesce((SELECT length(request) FROM held_requests WHERE id = approvals.id), 0)`

// Hold is a held write, ready to be stored.
type Hold struct {
	Idempotency
	summary        *pb.Approval
	shown, request []byte
	// behind is the hold that must land first, and waitsOnly is set if no person is needed beyond that.
	behind    string
	waitsOnly bool
}

// NewHold encodes an approval and the request from which its plan can be made again.
func NewHold(ctx context.Context, key Idempotency, approval *pb.Approval, request proto.Message) (*Hold, error) {
	if err := admission.Need(ctx, loadFactor*int64(proto.Size(approval)+proto.Size(request))); err != nil {
		return nil, err
	}
	shown, err := proto.Marshal(approval)
	if err != nil {
		return nil, err
	}
	wrapped, err := anypb.New(request)
	if err != nil {
		return nil, err
	}
	h := &Hold{Idempotency: key, shown: shown, summary: &pb.Approval{
		Id: approval.GetId(), Action: approval.GetAction(), Repo: approval.GetRepo(), RepoUrl: approval.GetRepoUrl(),
		Caller: approval.GetCaller(), Via: approval.GetVia(),
		Summary: approval.GetSummary(), Holds: approval.GetHolds(), PrivateRepos: approval.GetPrivateRepos(), PrivateRepoUrls: approval.GetPrivateRepoUrls(),
		CreatedAt: approval.GetCreatedAt(), ExpiresAt: approval.GetExpiresAt(),
	}}
	h.behind, h.waitsOnly = approval.GetBehind(), approval.GetState() == Waiting
	if update := approval.GetPlan().GetRefUpdate(); update != nil {
		h.summary.Plan = movement(update)
	} else if pull := approval.GetPlan().GetNewPullRequest(); pull != nil {
		h.summary.Plan = &pb.Plan{Change: &pb.Plan_NewPullRequest{NewPullRequest: &pb.NewPullRequest{Head: pull.GetHead(), Base: pull.GetBase()}}}
	}
	abridge(h.summary)
	h.request, err = proto.Marshal(wrapped)
	return h, err
}

func abridge(summary *pb.Approval) {
	if proto.Size(summary) > maxSummaryBytes {
		summary.Summary, summary.Holds = fault.Elide(summary.GetSummary(), maxSummaryBytes/4), fault.Brief(summary.GetHolds())
	}
}

// AddHold stores a hold and charges the budget. It fails with ErrClaimed if an open hold or a write has its key.
func (tx *Tx) AddHold(h *Hold, decision *pb.Record, budget *Budget) error {
	var open, bytes, same int
	_, err := tx.One(`SELECT count(*), coalesce(sum(`+heldBytes+`), 0), count(CASE WHEN retry_key = $3 THEN 1 END)
		+ (SELECT count(*) FROM writes WHERE caller = $2 AND retry_key = $3 AND (keep_until IS NULL OR keep_until > $1))
		FROM approvals WHERE caller = $2 AND `+openHold, []any{tx.Now.UnixMicro(), decision.GetCaller(), h.Key}, &open, &bytes, &same)
	switch {
	case err != nil:
		return err
	case same > 0:
		return ErrClaimed
	case open >= MaxPendingHolds:
		return fault.Refuse(&pb.Violation{
			Rule: "budget", Message: fmt.Sprintf("%d of your writes wait for a person already, which is the limit", open), Fix: "Wait until some are decided.",
		})
	case bytes+len(h.shown)+len(h.request) > maxPendingBytes:
		return fault.Refuse(&pb.Violation{
			Rule: "budget", Message: fmt.Sprintf("with this, your writes that wait for a person would take more than %d MiB, which is the limit", maxPendingBytes>>20),
			Fix: "Wait until some are decided, or send less.",
		})
	}
	if err := cmp.Or(tx.checkOpen(h.behind), tx.Admit(decision, budget)); err != nil {
		return err
	}
	state, decidedBy := Pending, ""
	if h.waitsOnly {
		state, decidedBy = Waiting, ByPolicy
	}
	_, err = tx.Exec(`INSERT INTO approvals (id, state, caller, retry_key, fingerprint, branch, expires_at, changed_at, summary, decided_by, behind)
		VALUES ($1, $9, $2, $3, $4, $5, $6, $7, $8, $10, $11)`,
		h.summary.GetId(), decision.GetCaller(), h.Key, h.Fingerprint, h.Subject, h.summary.GetExpiresAt().AsTime().UnixMicro(), tx.Now.UnixMicro(), Column{h.summary},
		state, decidedBy, h.behind)
	if err != nil {
		return err
	}
	if _, err = tx.Exec(`INSERT INTO held VALUES ($1, $2)`, h.summary.GetId(), h.shown); err != nil {
		return err
	}
	if _, err = tx.Exec(`INSERT INTO held_requests VALUES ($1, $2)`, h.summary.GetId(), h.request); err != nil {
		return err
	}
	return tx.spend(decision, budget)
}

// Approval returns a hold without its plan and diff.
func (s *Store) Approval(ctx context.Context, id string) (*pb.Approval, error) {
	found, err := s.approvals(ctx, `id = $2`, id)
	if len(found) == 0 {
		return nil, cmp.Or(err, NoApproval(id))
	}
	return found[0], err
}

// NoApproval is the answer for a hold that does not exist, or is not the caller's to see.
func NoApproval(id string) error { return fault.NotFound("there is no approval %q", id) }

// WholeApproval returns all that a person is shown, under the hash of its stored bytes.
func (s *Store) WholeApproval(ctx context.Context, id string) (*pb.Approval, error) {
	current, err := s.Approval(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := s.needRoom(ctx, `SELECT length(shown) FROM held WHERE id = $1`, id); err != nil {
		return nil, err
	}
	var shown []byte
	if _, err := s.one(ctx, `SELECT shown FROM held WHERE id = $1`, []any{id}, &shown); err != nil {
		return nil, err
	}
	whole := &pb.Approval{}
	if err := proto.Unmarshal(shown, whole); err != nil || whole.GetId() != id {
		return nil, fault.New(codes.DataLoss, "approval %s is unreadable in the store; the agent must ask again", id)
	}
	whole.Sha256 = SHA256(shown)
	whole.State, whole.DecidedBy, whole.Reason, whole.Result = current.GetState(), current.GetDecidedBy(), current.GetReason(), current.GetResult()
	whole.Behind = current.GetBehind()
	return whole, nil
}

// needRoom takes memory for a stored message, whose length the query gives.
func (s *Store) needRoom(ctx context.Context, query, id string) error {
	var bytes int64
	if _, err := s.one(ctx, query, []any{id}, &bytes); err != nil {
		return err
	}
	return admission.Need(ctx, loadFactor*bytes)
}

// SHA256 returns the hash of data in hex.
func SHA256(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// HeldWrite is all that is needed to plan a held write again.
type HeldWrite struct {
	Approval *pb.Approval
	Request  proto.Message
	// Key and Fingerprint are those that the hold has reserved.
	Key, Fingerprint string
	// History is the caller's when it asked. It is nil if the audit log no longer has it.
	History *pb.History
}

// HeldWrite returns a hold with its request. It fails with ErrClaimed if the hold has closed, and the request is gone.
func (s *Store) HeldWrite(ctx context.Context, id string) (held *HeldWrite, err error) {
	held = &HeldWrite{}
	if held.Approval, err = s.WholeApproval(ctx, id); err != nil {
		return nil, err
	}
	if err := s.needRoom(ctx, `SELECT length(request) FROM held_requests WHERE id = $1`, id); err != nil {
		return nil, err
	}
	var request anypb.Any
	var asked pb.Payload
	found, err := s.one(ctx, `SELECT request, retry_key, fingerprint,
		(SELECT payload FROM records WHERE operation = $1 AND operation <> '' AND result = 'held' ORDER BY seq LIMIT 1)
		FROM held_requests JOIN approvals USING (id) WHERE id = $1`, []any{id}, Column{&request}, &held.Key, &held.Fingerprint, Column{&asked})
	if !found {
		return nil, cmp.Or(err, ErrClaimed)
	}
	held.History = asked.GetInput().GetHistory()
	held.Request, err = request.UnmarshalNew()
	return held, err
}

// Approvals lists holds in a state, or in "all", with ids below before, newest first.
func (s *Store) Approvals(ctx context.Context, state, before string, limit int) ([]*pb.Approval, error) {
	const page = ` AND id < $2 ORDER BY id DESC LIMIT $3`
	switch state {
	case "all":
		return s.approvals(ctx, `TRUE`+page, before, limit)
	case Pending, Waiting:
		return s.approvals(ctx, `state = $4 AND expires_at > $1`+page, before, limit, state)
	case Expired:
		return s.approvals(ctx, expiredHold+page, before, limit)
	}
	return s.approvals(ctx, `state = $4`+page, before, limit, state)
}

// LastHold returns the caller's newest hold with the same key and request, or nil.
func (s *Store) LastHold(ctx context.Context, caller string, key Idempotency) (*pb.Approval, error) {
	found, err := s.approvals(ctx, `caller = $2 AND retry_key = $3 AND fingerprint = $4 ORDER BY id DESC LIMIT 1`, caller, key.Key, key.Fingerprint)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// Reserved reports whether an open hold of the caller's has the key for another request.
func (s *Store) Reserved(ctx context.Context, caller string, key Idempotency) (bool, error) {
	found, err := s.approvals(ctx, `caller = $2 AND retry_key = $3 AND fingerprint <> $4 AND `+openHold, caller, key.Key, key.Fingerprint)
	return len(found) > 0, err
}

// OpenHolds lists the caller's holds on a branch that may still land.
func (s *Store) OpenHolds(ctx context.Context, caller string, branch Thing) ([]*pb.Approval, error) {
	return s.approvals(ctx, `caller = $2 AND branch = $3 AND `+openHold+` ORDER BY id`, caller, branch)
}

// Unlanded is OpenHolds with the superseded ones, until they would have expired.
func (s *Store) Unlanded(ctx context.Context, caller string, branch Thing) ([]*pb.Approval, error) {
	return s.approvals(ctx, `caller = $2 AND branch = $3 AND (`+openHold+` OR state = 'superseded' AND expires_at > $1) ORDER BY id`, caller, branch)
}

// OpenHoldsOf lists all of a caller's holds that may still land, newest first.
func (s *Store) OpenHoldsOf(ctx context.Context, caller string) ([]*pb.Approval, error) {
	return s.approvals(ctx, `caller = $2 AND `+openHold+` ORDER BY id DESC`, caller)
}

// Followers lists the open holds that wait behind one.
func (s *Store) Followers(ctx context.Context, id string) ([]*pb.Approval, error) {
	return s.approvals(ctx, isBehind+` AND `+openHold+` ORDER BY id`, id)
}

// Unperformed lists the approved holds that nothing has happened to for a while.
func (s *Store) Unperformed(ctx context.Context, idle time.Duration) ([]*pb.Approval, error) {
	return s.approvals(ctx, `state = 'approved' AND changed_at < $2 ORDER BY id LIMIT 200`, s.now().Add(-idle).UnixMicro())
}

// approvals runs a query in which $1 is the time. A hold expires by the clock alone.
func (s *Store) approvals(ctx context.Context, where string, args ...any) (found []*pb.Approval, err error) {
	err = s.each(ctx, `SELECT summary, CASE WHEN `+expiredHold+` THEN 'expired' ELSE state END, decided_by, reason, result, behind
		FROM approvals WHERE `+where, append([]any{s.now().UnixMicro()}, args...), func(rows *sql.Rows) error {
		a, result := &pb.Approval{}, &pb.WriteResult{}
		var reason []byte
		err := rows.Scan(Column{a}, &a.State, &a.DecidedBy, &reason, Column{result}, &a.Behind)
		abridge(a) // A store of format 2 or older has them whole.
		a.Reason = string(reason)
		if a.GetDecidedBy() == ByPolicy && a.GetState() != Approved && a.GetState() != Done {
			a.DecidedBy = ""
		}
		if a.GetState() == Done {
			a.Result = result
		}
		found = append(found, a)
		return err
	})
	return found, err
}
