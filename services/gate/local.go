package gate

import (
	"context"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/server"
)

// Conn connects to the gate inside the process. Its calls meet the same checks as any.
func (g *Gate) Conn() grpc.ClientConnInterface { return g.local }

// localConn runs a unary call on the caller's goroutine, which spares it HTTP/2 and
// a quarter of its time. Streams go through a real server on a pipe.
type localConn struct {
	*grpc.ClientConn
	server *grpc.Server
	api    *server.Server
	// open is held for reading by each call, and for good by close.
	open sync.RWMutex
}

func (g *Gate) connect() (*localConn, error) {
	pipe := bufconn.Listen(256 << 10)
	conn, err := grpc.NewClient("passthrough:///gate",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(pb.MaxMessageBytes)),
	)
	if err != nil {
		return nil, err
	}
	local := &localConn{ClientConn: conn, server: g.Server(), api: g.api}
	go func() { _ = local.server.Serve(pipe) }() // It ends when close stops the server.
	return local, nil
}

func (c *localConn) Invoke(ctx context.Context, fullMethod string, request, reply any, options ...grpc.CallOption) error {
	call := c.api.Unary(fullMethod)
	if call == nil {
		return c.ClientConn.Invoke(ctx, fullMethod, request, reply, options...)
	}
	if !c.open.TryRLock() {
		return status.Error(codes.Unavailable, "the gate is stopping")
	}
	defer c.open.RUnlock()
	md, _ := metadata.FromOutgoingContext(ctx)
	answer, err := call(metadata.NewIncomingContext(ctx, md), request.(proto.Message))
	if err != nil {
		return status.Convert(err).Err()
	}
	return transfer(answer, reply.(proto.Message))
}

// transfer copies a message through its wire form, so that it meets the checks that it would on a network.
func transfer(from, to proto.Message) error {
	data, err := proto.Marshal(from)
	switch {
	case err != nil:
		return status.Errorf(codes.InvalidArgument, "the message cannot be sent: %v", err)
	case len(data) > pb.MaxMessageBytes:
		return status.Errorf(codes.ResourceExhausted, "the message has %d bytes, and the limit is %d", len(data), pb.MaxMessageBytes)
	}
	return proto.Unmarshal(data, to)
}

// close waits for the calls under way.
func (c *localConn) close() error {
	c.open.Lock()
	c.server.GracefulStop()
	return c.Close()
}
