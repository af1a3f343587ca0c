package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/store"
)

// reported is an error that is fit for the caller, and needs no further row or line.
type reported struct{ told *fault.Error }

func (r reported) Error() string              { return r.told.Brief().Error() }
func (r reported) Unwrap() error              { return r.told }
func (r reported) GRPCStatus() *status.Status { return r.told.GRPCStatus() }

// Report is the one place where an error becomes what a caller reads. It adds no row.
func (l *Log) Report(ctx context.Context, w *facts.World, err error) error {
	if done, ok := errors.AsType[reported](err); ok {
		return done
	}
	if err == nil {
		return nil
	}
	told := explain(ctx, w, err)
	if told.Code == codes.Unavailable || told.Code == codes.Internal {
		l.Failure(ctx, w, "call failed", w.Mask(err.Error()))
	}
	return reported{told}
}

func explain(ctx context.Context, w *facts.World, err error) *fault.Error {
	if moved, ok := errors.AsType[*forge.MovedError](err); ok {
		if there := w.Neighbour(moved.To); there != nil {
			return &fault.Error{Code: codes.NotFound, Message: fmt.Sprintf("%s was renamed or moved: use %q", w.Name, there.Name)}
		}
		return &fault.Error{Code: codes.NotFound, Message: moved.Error() + ": list_repos shows what you may use"}
	}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		masked, reasons := *f, proto.CloneOf(&pb.Refusal{Violations: f.Violations})
		w.MaskAll(reasons)
		masked.Message, masked.Violations = strings.ToValidUTF8(w.Mask(f.Message), "?"), reasons.GetViolations()
		return &masked
	}
	if ctx.Err() != nil {
		return &fault.Error{Code: status.FromContextError(ctx.Err()).Code(), Message: "the call was cancelled or ran out of time"}
	}
	if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
		return explain(ctx, w, fault.Later(2*time.Second, "the gate cannot use its data folder, whose disk may be full"))
	}
	return &fault.Error{Code: codes.Internal, Message: "internal error: the gate's log has it under request id " + w.Call.Trace}
}

// Deny records the policy's refusal, and returns it.
func (l *Log) Deny(ctx context.Context, w *facts.World, decision Decision) error {
	l.appendRefusal(ctx, w, Row(w, store.Refused, decision))
	return reported{&fault.Error{Code: codes.PermissionDenied, Violations: decision.Verdict.GetDeny()}}
}

// Fail reports an error with which the gate, and not the policy, ends a call, and records the
// call as refused. It leaves alone nil, and an error that was reported before.
func (l *Log) Fail(ctx context.Context, w *facts.World, decision Decision, err error) error {
	if _, done := errors.AsType[reported](err); done || err == nil {
		return l.Report(ctx, w, err)
	}
	err = l.Report(ctx, w, err)
	// An approved write is tried again after such an error, and would add a row each time.
	if w.Call.Approved == nil || !fault.MayPass(err) {
		l.appendRefusal(ctx, w, FailureRow(w, decision, err))
	}
	return err
}

// FailureRow returns the row of a call that the gate has ended. The error must be fit for the caller.
func FailureRow(w *facts.World, decision Decision, err error) *pb.Record {
	if violations := fault.Violations(err); len(violations) > 0 {
		decision.Verdict = &pb.Verdict{Deny: violations}
	}
	row := Row(w, store.Refused, decision)
	row.Payload.Detail = err.Error()
	switch {
	case len(row.GetRules()) > 0:
	case fault.IsCallers(err):
		row.Rules = []string{"request"}
	default:
		row.Rules = []string{"unavailable"}
	}
	return row
}

// appendRefusal does not fail: the answer is no either way, and the gate's own log has it.
func (l *Log) appendRefusal(ctx context.Context, w *facts.World, row *pb.Record) {
	// The end of an approved write is always recorded: its hold has paid for it.
	if w.Call.Approved == nil && !l.admit(w, refusals, row, lineBytes) {
		return
	}
	rules := slog.String("rules", strings.Join(row.GetRules(), " "))
	if err := l.Store.Append(context.WithoutCancel(ctx), row); err != nil {
		l.Line(ctx, w, slog.LevelError, "a refusal could not be recorded", rules, slog.Any("error", err))
		return
	}
	l.Line(ctx, w, slog.LevelInfo, "refused", rules)
}
