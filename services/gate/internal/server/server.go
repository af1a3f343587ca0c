// Package server is the gate's gRPC face. It authenticates, admits and validates each call (serve.go),
// and passes it, with its caller's world, to the handler that handlers.go names for its RPC.
package server

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"forgegate/fair"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/approval"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/handoff"
	"forgegate/services/gate/internal/pipeline"
	"forgegate/services/gate/internal/signin"
	"forgegate/services/gate/internal/store"
)

// Server serves all of the API's services.
type Server struct {
	Sources   *facts.Sources
	Store     *store.Store
	Tokens    *authn.Tokens
	Door      *admission.Door
	Audit     *audit.Log
	Pipeline  *pipeline.Pipeline
	Approvals *approval.Desk
	Handoffs  *handoff.Desk
	SignIn    *signin.Server
	Metrics   Metrics

	watching atomic.Int32
	unary    map[string]Call
}

// A Call is a unary RPC as a function.
type Call func(context.Context, proto.Message) (proto.Message, error)

// access says who may call a service, and what the audit log keeps of that.
type access struct {
	// kinds are the kinds of caller that may call it. With none, it needs no token.
	kinds []string
	// judged is set for what agents do, of which every failure is recorded.
	judged bool
}

var (
	anyone = []string{authn.Agent, authn.Person, authn.Admin}
	people = []string{authn.Person, authn.Admin}

	accessTo = map[protoreflect.Name]access{
		"GateService":       {kinds: anyone, judged: true},
		"GitService":        {kinds: anyone, judged: true},
		"RulesService":      {kinds: anyone},
		"PeopleService":     {kinds: people},
		"ConnectionService": {kinds: people},
		"AdminService":      {kinds: []string{authn.Admin}},
		"SignInService":     {},
	}
)

// method is one RPC.
type method struct {
	// streamed is set if its client sends many messages.
	streamed bool
	access
	action  string
	request protoreflect.MessageType
	handler handler
}

// Services describes the services for a gRPC server. It fails if the protos have an RPC that nothing serves.
func (s *Server) Services() (services []*grpc.ServiceDesc, err error) {
	handlers := s.handlers()
	s.unary = map[string]Call{}
	for _, service := range pb.Services() {
		desc := &grpc.ServiceDesc{ServiceName: string(service.FullName()), Metadata: service.ParentFile().Path()}
		for _, rpc := range pb.Methods(service) {
			allowed, known := accessTo[service.Name()]
			m := method{access: allowed, action: pb.Action(rpc), request: pb.TypeOf(rpc.Input()), handler: handlers[rpc.Name()]}
			if pb.Writes(rpc) {
				m.handler = unary(s.write)
			}
			if !known || m.handler.serve == nil || !m.handler.fits(m.request.New().Interface(), pb.TypeOf(rpc.Output()).New().Interface()) {
				return nil, fmt.Errorf("%s has no handler for its messages", rpc.FullName())
			}
			desc.Streams = append(desc.Streams, s.describe(rpc, m))
			if !rpc.IsStreamingClient() && !rpc.IsStreamingServer() {
				s.unary[pb.FullMethod(rpc)] = func(ctx context.Context, request proto.Message) (proto.Message, error) {
					return s.serve(ctx, m, localWire{request}, nil)
				}
			}
		}
		services = append(services, desc)
	}
	return services, nil
}

// describe makes every RPC a stream to grpc-go, which would read a unary request before its handler could check the token.
func (s *Server) describe(rpc protoreflect.MethodDescriptor, m method) grpc.StreamDesc {
	patience := fair.Patience
	if rpc.IsStreamingClient() {
		patience, m.streamed = fair.GitPatience, true
	}
	return grpc.StreamDesc{
		StreamName: string(rpc.Name()), ClientStreams: rpc.IsStreamingClient(), ServerStreams: rpc.IsStreamingServer(),
		Handler: func(_ any, stream grpc.ServerStream) error {
			from, err := wireOf(stream, patience)
			if err != nil {
				return err
			}
			_, err = s.serve(stream.Context(), m, from, stream)
			return err
		},
	}
}

// Unary returns a unary RPC for callers in the gate's process, or nil if there is none of that name. Call Services first.
func (s *Server) Unary(fullMethod string) Call { return s.unary[fullMethod] }

// Metrics counts and times calls.
type Metrics struct {
	calls    *prometheus.CounterVec
	duration *prometheus.HistogramVec
}

// NewMetrics registers the server's metrics.
func NewMetrics(registry prometheus.Registerer) Metrics {
	m := Metrics{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "forgegate_calls_total", Help: "Calls to the gate, by action and gRPC code.",
		}, []string{"action", "code"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "forgegate_call_seconds", Help: "How long calls to the gate took.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"action"}),
	}
	registry.MustRegister(m.calls, m.duration)
	return m
}
