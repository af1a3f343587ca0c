package gate

import (
	"time"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	pb "forgegate/proto/forgegate/v1"
)

// Server returns a gRPC server with all services, health and reflection. The gate's
// own services check each call themselves, and run no unary interceptor.
func (g *Gate) Server(options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(pb.MaxMessageBytes),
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
