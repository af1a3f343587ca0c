package gate

import (
	"time"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	pb "forgegate/proto/forgegate/v1"
	api "forgegate/services/gate/internal/server"
)

// Server returns a gRPC server with all services, health and reflection. The gate's
// own services check each call themselves.
func (g *Gate) Server(options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		// This binds only health and reflection, which need no token. The gate's own services read their requests themselves.
		grpc.MaxRecvMsgSize(64 << 10),
		grpc.MaxHeaderListSize(16 << 10),
		grpc.StreamInterceptor(g.api.AdmitOthers),
		grpc.ForceServerCodecV2(api.Codec()),
		// A stream's window is what its client can send before the call is admitted.
		grpc.StaticStreamWindowSize(128 << 10),
		grpc.StaticConnWindowSize(16 << 20),
		grpc.MaxSendMsgSize(pb.MaxMessageBytes),
		grpc.WaitForHandlers(true),
		// Workers keep their stacks, which SQLite and OPA would otherwise grow anew for each call.
		grpc.NumStreamWorkers(64),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 10 * time.Second, PermitWithoutStream: true}),
	}, options...)...)
	for _, service := range g.services {
		server.RegisterService(service, nil)
	}
	healthpb.RegisterHealthServer(server, draining{g.health, g.drained})
	reflection.Register(server)
	return server
}
