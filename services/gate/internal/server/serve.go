package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"buf.build/go/protovalidate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/store"
)

const (
	// maxAnonymousBytes limits a request that needs no token.
	maxAnonymousBytes = 256 << 10
	// maxStreamedBytes limits each message of a push or a fetch, which is held while its client is silent.
	maxStreamedBytes = 4 << 20
	// maxWatches limits the streams of health and reflection.
	maxWatches = 512
)

// serve takes one call from its token to its status. The stream is nil for a call in process, which gets the answer back.
func (s *Server) serve(ctx context.Context, m method, from wire, stream grpc.ServerStream) (answer proto.Message, err error) {
	start := time.Now()
	call, err := s.authenticate(ctx, m)
	w := s.Sources.World(call)
	if err == nil {
		answer, err = s.admit(ctx, w, m, from, stream)
	}
	// Without a row, or strangers and calls that found no room could fill the audit log.
	if err = s.Audit.Report(ctx, w, err); err != nil {
		s.Door.SlowDown(ctx, call.Caller.GetId())
	}
	s.Metrics.calls.WithLabelValues(m.action, status.Code(err).String()).Inc()
	s.Metrics.duration.WithLabelValues(m.action).Observe(time.Since(start).Seconds())
	return answer, err
}

// admit is the one step at which a call gets its place, and only then is its request read.
func (s *Server) admit(ctx context.Context, w *facts.World, m method, from wire, stream grpc.ServerStream) (answer proto.Message, err error) {
	call, limit := w.Call, pb.MaxMessageBytes
	if m.streamed {
		limit = maxStreamedBytes
	}
	var ticket *admission.Ticket
	if call.Token == nil {
		limit = maxAnonymousBytes
		ctx, ticket, err = s.Door.EnterAsStranger(ctx)
	} else {
		ctx, ticket, err = s.Door.Enter(ctx, call.Caller.GetId(), slices.Contains(people, call.Caller.GetKind()))
	}
	if err != nil {
		return nil, err
	}
	defer ticket.Leave()
	err = fault.Guard(func() (err error) {
		if err := checkCaller(call, m, authn.Header(ctx, pb.HeaderTeam)); err != nil {
			return err
		}
		request := m.request.New().Interface()
		giveBack, err := receive(ctx, from, limit, request)
		if errors.Is(err, io.EOF) {
			err = errCutShort
		}
		if err != nil {
			return err
		}
		defer giveBack()
		if err := validate(request); err != nil {
			return err
		}
		rest := &admittedStream{ServerStream: stream, ctx: ctx, from: from, giveBack: func() {}}
		defer func() { rest.giveBack() }()
		answer, err = m.handler.serve(forge.WithTrace(ctx, call.Trace), w, request, rest)
		return err
	})
	if call.Token != nil && (m.judged || fault.Is(err, codes.PermissionDenied)) {
		err = s.Audit.Fail(ctx, w, audit.Decision{}, err)
	}
	if err == nil && answer != nil && stream != nil {
		send(stream, ticket, answer)
	}
	return answer, err
}

// AdmitOthers is the interceptor for health and reflection, whose streams need no token and can stay open.
func (s *Server) AdmitOthers(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if strings.HasPrefix(info.FullMethod, "/grpc.") {
		defer s.watching.Add(-1)
		if s.watching.Add(1) > maxWatches {
			// With this code a client goes on without the watch. Any other would make it shun the gate.
			return status.Errorf(codes.Unimplemented, "the gate has %d health watches and reflection streams open, which is its limit", maxWatches)
		}
	}
	return handle(service, stream)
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
