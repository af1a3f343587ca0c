// Package fault has the errors that a caller may read. Any other error is logged,
// and reaches the caller only as "internal error".
package fault

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "forgegate/proto/forgegate/v1"
)

// Error says what failed, on which thing, and what to do next.
type Error struct {
	Code    codes.Code
	Message string
	// RetryAfter is set when the same call may succeed later.
	RetryAfter time.Duration
	// Violations are the reasons for a refusal.
	Violations []*pb.Violation
	// Temporary marks a refusal that a person is expected to lift. An approved write outwaits it.
	Temporary bool
}

func (e *Error) Error() string {
	if len(e.Violations) == 0 {
		return e.Message
	}
	var text strings.Builder
	text.WriteString(refused)
	for _, v := range e.Violations {
		text.WriteString(lines(v))
	}
	return text.String()
}

const refused = "Refused, and nothing was done."

func lines(v *pb.Violation) string {
	text := fmt.Sprintf("\n- [%s] %s", v.GetRule(), v.GetMessage())
	if v.GetFix() != "" {
		text += "\n  Fix: " + v.GetFix()
	}
	return text
}

// GRPCStatus lets grpc-go send the error, in brief.
func (e *Error) GRPCStatus() *status.Status {
	brief := e.Brief()
	s := status.New(e.Code, brief.Error())
	if len(e.Violations) > 0 {
		s, _ = s.WithDetails(&pb.Refusal{Violations: brief.Violations})
	}
	if e.RetryAfter > 0 {
		s, _ = s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(e.RetryAfter)})
	}
	return s
}

// New returns an Error with any code.
func New(code codes.Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Refuse is the gate's no, with every reason.
func Refuse(violations ...*pb.Violation) error {
	return &Error{Code: codes.PermissionDenied, Violations: violations}
}

// Invalid is a request that is wrong whatever the state of the forge, or past a limit.
func Invalid(format string, args ...any) error { return New(codes.InvalidArgument, format, args...) }

// NotFound is a request that names something that does not exist.
func NotFound(format string, args ...any) error { return New(codes.NotFound, format, args...) }

// Conflict is a request that the present state of things rules out.
func Conflict(format string, args ...any) error {
	return New(codes.FailedPrecondition, format, args...)
}

// Later is a failure that may have passed after the wait. Its message ends with that advice.
func Later(wait time.Duration, format string, args ...any) error {
	wait = max(wait.Round(time.Second), time.Second)
	message := fmt.Sprintf("%s; try again in %s", fmt.Sprintf(format, args...), wait)
	return &Error{Code: codes.Unavailable, Message: message, RetryAfter: wait}
}

// Is reports whether err is an Error with the code.
func Is(err error, code codes.Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// IsCallers reports whether the caller can mend the error by changing its request.
func IsCallers(err error) bool {
	return Is(err, codes.InvalidArgument) || Is(err, codes.NotFound) || Is(err, codes.AlreadyExists) || Is(err, codes.FailedPrecondition)
}

// MayPass reports whether the same call may succeed later, with nothing changed on the caller's side.
func MayPass(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Code == codes.Unavailable || e.Code == codes.Internal || e.Temporary)
}

// Violations returns the reasons for a refusal, or none for any other error.
func Violations(err error) []*pb.Violation {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Violations
	}
	return nil
}

// Guard runs work, and turns its panic into an error, so that one call cannot end all the others.
func Guard(work func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
	}()
	return work()
}

// ErrPageToken is the answer to a page token that a list did not give.
var ErrPageToken = Invalid("page_token is not from this list: pass the last answer's next_page_token, or leave it out to start again")

// ErrStale says that the forge changed after a write was planned. Nothing was written, so it can be planned again.
var ErrStale = errors.New("the forge changed after the write was planned")

// ErrAnswerLost is wrapped by the error of a write that may or may not have reached
// the forge: the connection broke, the wait ran out, or the answer was a 5xx. A
// write that fails with any other error has changed nothing.
var ErrAnswerLost = errors.New("the forge's answer was lost")
