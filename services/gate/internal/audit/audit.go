// Package audit says what came of a call: in the audit log, in the gate's own log, and in the error that the caller reads.
package audit

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/store"
)

// Log writes to the audit log and to the gate's own.
type Log struct {
	Store  *store.Store
	Logger *slog.Logger
	Now    func() time.Time

	rates   rates
	repeats repeats
}

// New returns a Log. Call Flush every FlushEvery, and before the store is closed.
func New(db *store.Store, logger *slog.Logger, now func() time.Time) *Log {
	return &Log{Store: db, Logger: logger, Now: now, rates: rates{buckets: map[account]*bucket{}}, repeats: repeats{tallies: map[string]*tally{}}}
}

// Decision is what the policy was asked, masked, and what it said. It is zero if the policy was not asked.
type Decision struct {
	Input   *pb.Input
	Verdict *pb.Verdict
}

// Row returns a call's row for the audit log. The result is Allowed, Held or Refused.
func Row(w *facts.World, result string, decision Decision) *pb.Record {
	call := w.Call
	row := &pb.Record{
		Time: timestamppb.New(w.Now()), OperationId: call.Operation, Result: result, Action: call.Action,
		Caller: call.Caller.GetId(), Agent: call.Caller.GetAgent(), Team: call.Caller.GetTeam(), Via: call.Via, Repo: w.Name,
		Payload: &pb.Payload{
			Input: decision.Input, Verdict: decision.Verdict, Revision: w.Revision(), Gateway: call.Gateway, TraceId: call.Trace,
			RepoUrl: string(w.Key), DryRun: call.Mode != policy.Live && call.Operation == "",
		},
	}
	if call.Approved != nil {
		row.Payload.ApprovedBy = call.Approved.Approval.GetDecidedBy()
	}
	switch result {
	case store.Refused:
		row.Rules = RuleNames(decision.Verdict.GetDeny())
	case store.Held:
		row.Rules = RuleNames(decision.Verdict.GetHold())
	}
	return row
}

// Act returns the row of a change to the gate's own state that the policy has no say in, such as a new token.
func Act(w *facts.World, detail string) *pb.Record {
	row := Row(w, store.Allowed, Decision{})
	row.Payload.Detail = w.Mask(detail)
	return row
}

// Following returns a row of the same operation with another payload.
func Following(first *pb.Record, payload *pb.Payload) *pb.Record {
	return &pb.Record{
		Time: first.GetTime(), OperationId: first.GetOperationId(), Action: first.GetAction(), Caller: first.GetCaller(),
		Agent: first.GetAgent(), Team: first.GetTeam(), Via: first.GetVia(), Repo: first.GetRepo(), Payload: payload,
	}
}

// RuleNames returns the rules behind violations, each once and in order.
func RuleNames(violations []*pb.Violation) []string {
	rules := names.Of(violations, (*pb.Violation).GetRule)
	slices.Sort(rules)
	return slices.Compact(rules)
}

// Outcome makes the end of a write durable, with its change to the store. If the store
// fails, the write's lease runs out and recovery records it.
func (l *Log) Outcome(ctx context.Context, write *store.Write, result string, payload *pb.Payload, change func(*store.Tx) error) {
	payload.TraceId, payload.RepoUrl = write.Decision.GetPayload().GetTraceId(), string(write.Repo)
	row := Following(write.Decision, payload)
	row.Result, row.Time = result, timestamppb.New(l.Now())
	level, attrs := slog.LevelInfo, []slog.Attr{
		slog.String("request_id", payload.GetTraceId()), slog.String("action", row.GetAction()), slog.String("caller", row.GetCaller()),
		slog.String("repo", row.GetRepo()), slog.String("operation", row.GetOperationId()),
	}
	if err := l.Store.Change(context.WithoutCancel(ctx), change, row); err != nil {
		level, attrs = slog.LevelError, append(attrs, slog.Any("not_recorded", err))
	}
	l.Logger.LogAttrs(ctx, level, result, attrs...)
}

// Exposed tells the operator that the repository of a call holds a credential of the gate's.
func (l *Log) Exposed(ctx context.Context, w *facts.World) {
	const advice = "a forge token or gate token of this gate is in the repository. Answers mask it, but a clone has it: replace the token"
	row := Act(w.Doing("credential_exposed"), advice)
	row.OperationId = ""
	_ = l.Store.Note(context.WithoutCancel(ctx), row) // The gate's own log has it either way.
	l.Line(ctx, w, slog.LevelError, advice)
}

// Line writes a line about a call to the gate's own log.
func (l *Log) Line(ctx context.Context, w *facts.World, level slog.Level, message string, more ...slog.Attr) {
	l.Logger.LogAttrs(ctx, level, message, append([]slog.Attr{
		slog.String("request_id", w.Call.Trace), slog.String("action", w.Call.Action),
		slog.String("caller", w.Call.Caller.GetId()), slog.String("repo", w.Name),
	}, more...)...)
}
