package pipeline

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/approval"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/poll"
	"forgegate/services/gate/internal/store"
)

const (
	// requestIDLife is how long a request_id returns its first result.
	requestIDLife = 7 * 24 * time.Hour
	// repeatWindow is how long identical creates without a request_id are one.
	repeatWindow = 2 * time.Minute
	// firstCallWait is how long a repeat waits for the first call, which outlasts the lease of a dead gate.
	firstCallWait = 2 * store.Lease
)

var errRequestIDTaken = fault.Invalid("request_id was used for a different request: give each write its own")

// idempotency returns what identifies a write across the calls that ask for it.
func idempotency(w *facts.World, j job) (key store.Idempotency, err error) {
	if j.intent.JudgeOnly {
		return key, nil
	}
	request, where := j.request.Message.ProtoReflect(), string(w.Key)+" "
	// A dry run has the key of the call that it tries, and a reason for asking makes no other write.
	for _, name := range []protoreflect.Name{"dry_run", "ask", "options"} {
		if field := request.Descriptor().Fields().ByName(name); field != nil && request.Has(field) {
			request = proto.Clone(request.Interface()).ProtoReflect()
			request.Clear(field)
		}
	}
	key.Subject = j.intent.Subject(w.Key)
	if j.intent.Creates {
		key.KeepFor = repeatWindow
	}
	if r, ok := j.request.Message.(interface{ GetRequestId() string }); ok && r.GetRequestId() != "" {
		key.Key, key.KeepFor = "id "+store.SHA256([]byte(where + r.GetRequestId()))[:32], requestIDLife
	}
	if held := w.Call.Approved; held != nil {
		key.Key, key.Fingerprint = held.Key, held.Fingerprint
		return key, nil
	}
	data, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(where+string(request.Descriptor().FullName())+" "), request.Interface())
	key.Fingerprint = store.SHA256(data)[:32]
	key.Key = cmp.Or(key.Key, key.Fingerprint)
	return key, err
}

// earlierResult records and returns the answer to an earlier call that this one repeats. It is nil
// if there was none. It also waits for the caller's other write to the same thing, if there is one.
func (p *Pipeline) earlierResult(ctx context.Context, w *facts.World, key store.Idempotency) (*pb.WriteResult, error) {
	if w.Call.Operation == "" {
		return nil, p.checkRequestID(ctx, w, key)
	}
	first, err := p.awaitEarlier(ctx, w, key)
	repeated := first.Fingerprint != ""
	if err == nil && key.Subject != "" && (!repeated || !key.Explicit()) {
		err = w.AwaitOutcome(ctx, string(key.Subject))
		if err == nil && repeated {
			first, err = p.awaitEarlier(ctx, w, key) // That write may have reverted the first.
		}
	}
	var result *pb.WriteResult
	switch {
	case err != nil:
	case first.Fingerprint != "":
		result = first.Result
		result.Note = strings.TrimSpace(result.GetNote() + " This repeats an earlier call: here is its result, and nothing new was made.")
		if !key.Explicit() {
			result.Note += " To do the same again on purpose, pass a new request_id."
		}
	case first.Held && w.Call.Approved == nil:
		result, err = p.earlierHold(ctx, w, key)
	}
	if result == nil {
		return nil, err
	}
	return result, p.Audit.Note(ctx, w, repeatRow(w, result))
}

// checkRequestID fails a dry run or a trial whose request_id would fail the live call.
func (p *Pipeline) checkRequestID(ctx context.Context, w *facts.World, key store.Idempotency) error {
	if !key.Explicit() {
		return nil
	}
	first, err := p.Store.Earlier(ctx, w.Call.Caller.GetId(), key.Key)
	switch {
	case first.Fingerprint != "" && first.Fingerprint != key.Fingerprint:
		return errRequestIDTaken
	case first.Fingerprint == "" && first.Held:
		_, err = p.earlierHold(ctx, w, key)
	}
	return err
}

// awaitEarlier waits for the end of a write that has the key.
func (p *Pipeline) awaitEarlier(ctx context.Context, w *facts.World, key store.Idempotency) (first store.Earlier, err error) {
	ended, err := poll.Until(ctx, firstCallWait, func() (bool, error) {
		first, err = p.Store.Earlier(ctx, w.Call.Caller.GetId(), key.Key)
		return first.Fingerprint != key.Fingerprint || first.Result.GetStatus() != "", err
	})
	switch {
	case err != nil:
		return first, err
	case !ended:
		return first, fault.Later(10*time.Second, "the same write is under way, and its end is not known yet")
	case first.Fingerprint != "" && first.Fingerprint != key.Fingerprint:
		return first, errRequestIDTaken
	}
	return first, nil
}

// earlierHold gives a repeat the hold that the first call got, and keeps other requests off its request_id.
func (p *Pipeline) earlierHold(ctx context.Context, w *facts.World, key store.Idempotency) (*pb.WriteResult, error) {
	caller := w.Call.Caller.GetId()
	held, err := p.Store.LastHold(ctx, caller, key)
	switch {
	case err != nil:
		return nil, err
	case approval.Open(held):
		return approval.Answer(w, held), nil
	case held.GetState() == store.Rejected && key.Explicit():
		return nil, fault.Refuse(&pb.Violation{Rule: "rejected", Message: "a person rejected this request: " + held.GetReason()})
	}
	reserved, err := p.Store.Reserved(ctx, caller, key)
	if reserved {
		return nil, errRequestIDTaken
	}
	return nil, err
}

// repeatRow has no operation id, since nothing new is done.
func repeatRow(w *facts.World, result *pb.WriteResult) *pb.Record {
	row := audit.Row(w, store.Allowed, audit.Decision{})
	row.OperationId, row.Payload.Made, row.Payload.Detail = "", result, "repeats an earlier call"
	if result.GetStatus() == store.Held {
		row.Result, row.Rules = store.Held, audit.RuleNames(result.GetHolds())
		row.Payload.Made = &pb.WriteResult{Status: store.Held, ApprovalId: result.GetApprovalId()}
	}
	return row
}
