// Package fakegate is a gRPC server that stands in for the gate in the gateways' tests.
package fakegate

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
)

// Token is the one token that the gate knows.
const Token = "known-token"

// Call is an RPC that the gate received.
type Call struct {
	Method   string
	Metadata metadata.MD
	Request  proto.Message
}

// Gate records calls and answers them as it is told. It shows every tool but merge_pull_request.
type Gate struct {
	Addr   string
	Health *health.Server
	Server *grpc.Server

	mu     sync.Mutex
	calls  []Call
	answer func(context.Context, Call) (proto.Message, error)
}

// Start starts a gate on a free loopback port.
func Start(t testing.TB, opts ...grpc.ServerOption) *Gate { return StartAt(t, "127.0.0.1:0", opts...) }

// StartAt starts a gate on an address.
func StartAt(t testing.TB, addr string, opts ...grpc.ServerOption) *Gate {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", addr)
	require.NoError(t, err)
	g := &Gate{Addr: listener.Addr().String(), Health: health.NewServer()}
	g.Answer(&emptypb.Empty{}, nil)
	g.Server = grpc.NewServer(append(opts, grpc.UnknownServiceHandler(g.serve), grpc.MaxRecvMsgSize(pb.MaxMessageBytes))...)
	healthpb.RegisterHealthServer(g.Server, g.Health)
	go func() { _ = g.Server.Serve(listener) }()
	t.Cleanup(g.Server.Stop)
	return g
}

// Conn returns a connection to the gate.
func (g *Gate) Conn(t testing.TB) *grpc.ClientConn {
	t.Helper()
	conn, err := relay.Dial(g.Addr, relay.DialOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Answer sets the answer to every call but GetCaller.
func (g *Gate) Answer(answer proto.Message, err error) {
	g.AnswerWith(func(context.Context, Call) (proto.Message, error) { return answer, err })
}

// AnswerWith sets the function that answers every call but GetCaller.
func (g *Gate) AnswerWith(answer func(context.Context, Call) (proto.Message, error)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.answer = answer
}

// Calls returns the calls since it was last asked.
func (g *Gate) Calls() []Call {
	g.mu.Lock()
	defer g.mu.Unlock()
	calls := g.calls
	g.calls = nil
	return calls
}

// Received requires that there was exactly one call, with this request, and returns it. The check of a new token may come first.
func (g *Gate) Received(t testing.TB, want proto.Message) Call {
	t.Helper()
	calls := g.Calls()
	if len(calls) == 2 && calls[0].Method == "GetCaller" {
		calls = calls[1:]
	}
	require.Len(t, calls, 1)
	require.True(t, proto.Equal(want, calls[0].Request), "want %v\ngot  %v", want, calls[0].Request)
	return calls[0]
}

// Refusal returns the error of a call that breaks one rule.
func Refusal(rule, message, fix string) error {
	refusal, _ := status.Newf(codes.PermissionDenied, "refused: %s: %s Fix: %s", rule, message, fix).
		WithDetails(&pb.Refusal{Violations: []*pb.Violation{{Rule: rule, Message: message, Fix: fix}}})
	return refusal.Err()
}

func (g *Gate) serve(_ any, stream grpc.ServerStream) error {
	route, _ := grpc.MethodFromServerStream(stream)
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(route[1:], "/", ".")))
	if err != nil {
		return err
	}
	method, _ := found.(protoreflect.MethodDescriptor)
	call := Call{Method: string(method.Name()), Request: dynamicpb.NewMessage(method.Input())}
	call.Metadata, _ = metadata.FromIncomingContext(stream.Context())
	if err := stream.RecvMsg(call.Request); err != nil {
		return err
	}
	g.mu.Lock()
	g.calls = append(g.calls, call)
	answer := g.answer
	g.mu.Unlock()

	if !slices.Equal(call.Metadata[pb.HeaderAuthorization], []string{"Bearer " + Token}) {
		return status.Error(codes.Unauthenticated, "the token is unknown")
	}
	if call.Method == "GetCaller" {
		return stream.SendMsg(caller())
	}
	message, err := answer(stream.Context(), call)
	if err != nil {
		return err
	}
	return stream.SendMsg(message)
}

func caller() *pb.GetCallerResponse {
	caller := new(pb.GetCallerResponse)
	for _, method := range pb.Operations() {
		if action := pb.Action(method); action != "merge_pull_request" {
			caller.Tools = append(caller.Tools, action)
		}
	}
	return caller
}
