package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"buf.build/go/protovalidate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/pipeline"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/store"
)

// serve takes one call from its token to its status. The stream is nil for a unary RPC.
func (s *Server) serve(ctx context.Context, m method, decode func(any) error, stream grpc.ServerStream) (answer proto.Message, err error) {
	start := time.Now()
	defer func() {
		s.inFlight.Add(-1)
		s.Metrics.calls.WithLabelValues(m.action, status.Code(err).String()).Inc()
		s.Metrics.duration.WithLabelValues(m.action).Observe(time.Since(start).Seconds())
	}()
	if s.inFlight.Add(1) > pipeline.MaxCallsInFlight {
		return nil, fault.Later(time.Second, "the gate has %d calls in flight, which is its limit", pipeline.MaxCallsInFlight)
	}
	call, err := s.authenticate(ctx, m)
	w := s.Sources.World(call)
	if err != nil {
		return nil, s.Audit.Report(ctx, w, err) // No row, or strangers could fill the audit log.
	}
	request := m.request.New().Interface()
	if err := decode(request); err != nil {
		return nil, err
	}
	err = fault.Guard(func() (err error) {
		if err := cmp.Or(checkCaller(call, m, authn.Header(ctx, pb.HeaderTeam)), validate(request)); err != nil {
			return err
		}
		answer, err = m.handler.serve(forge.WithTrace(ctx, call.Trace), w, request, stream)
		return err
	})
	if call.Token != nil && (m.judged || fault.Is(err, codes.PermissionDenied)) {
		return answer, s.Audit.Fail(ctx, w, audit.Decision{}, err)
	}
	return answer, s.Audit.Report(ctx, w, err)
}

// authenticate returns the call as its metadata describes it. Only the token says who calls.
func (s *Server) authenticate(ctx context.Context, m method) (facts.Call, error) {
	call := facts.Call{
		Caller: &pb.Caller{}, Action: m.action, Via: "grpc", Mode: policy.Live,
		Gateway: s.plainHeader(ctx, pb.HeaderGateway), Trace: s.plainHeader(ctx, pb.HeaderTrace),
	}
	if call.Trace == "" {
		call.Trace = facts.NewID()
	}
	if via := authn.Header(ctx, pb.HeaderVia); slices.Contains([]string{"mcp", "rest", "git", "console", "cli"}, via) {
		call.Via = via
	}
	if len(m.kinds) == 0 {
		return call, nil
	}
	token, err := s.Tokens.FromMetadata(ctx)
	if err != nil {
		return call, err
	}
	call.Token, call.Caller = token, token.GetCaller()
	return call, nil
}

// plainHeader returns what a gateway says of itself, if that is well formed.
func (s *Server) plainHeader(ctx context.Context, key string) string {
	if value := authn.Header(ctx, key); value != "" && names.Plain(key, value) == nil {
		return s.Sources.Secrets.Mask(value)
	}
	return ""
}

// checkCaller refuses a token that is not for this RPC, or not for the gateway's team.
func checkCaller(call facts.Call, m method, team string) error {
	caller := call.Caller
	switch {
	case call.Token == nil:
	case call.Token.Purpose == store.LoginCode && m.action != "start_session":
		return fault.New(codes.Unauthenticated, "a login code only signs in to the console")
	case caller.GetPerson() != "" && m.action == "create_login_link":
		// Otherwise one session could beget the next, and the forge would never be asked again.
		return fault.Refuse(&pb.Violation{Rule: "caller", Message: "a session from a forge's sign-in cannot start another", Fix: "Sign in at the forge again."})
	case !slices.Contains(m.kinds, caller.GetKind()):
		return fault.Refuse(&pb.Violation{
			Rule: "caller", Message: fmt.Sprintf("%s is not open to this %s token", m.action, caller.GetKind()),
			Fix: "It is for a token of kind " + strings.Join(m.kinds, " or ") + ".",
		})
	case team != "" && team != caller.GetTeam():
		return fault.Refuse(&pb.Violation{Rule: "caller", Message: "this gateway serves another team", Fix: "Use your own team's gateway."})
	}
	return nil
}

// validate checks a request against the field rules in the proto.
func validate(request proto.Message) error {
	err := protovalidate.Validate(request)
	invalid, ok := errors.AsType[*protovalidate.ValidationError](err)
	if !ok {
		return err
	}
	var flaws []string
	for _, v := range invalid.Violations[:min(len(invalid.Violations), 20)] {
		flaw := protovalidate.FieldPathString(v.Proto.GetField()) + ": " + v.Proto.GetMessage()
		if strings.HasPrefix(flaw, "repo:") {
			_, missing := names.ParseRepo("")
			flaw = missing.Error()
		}
		flaws = append(flaws, flaw)
	}
	return fault.Invalid("%s", strings.Join(flaws, "; "))
}
