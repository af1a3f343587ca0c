package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"forgegate/cmd/forgegate/internal/trail"
	"forgegate/gateways/relay"
	"forgegate/services/gate"
)

// Gate is a gate that stays open, with its gateways.
type Gate struct {
	*gate.Gate
	Web  *Web
	mark io.Closer
}

// Open opens a gate behind a listener. name is that of its note in the data folder.
func Open(ctx context.Context, name string, cfg gate.Config, opts WebOptions) (*Gate, error) {
	web, err := Listen(opts)
	if err != nil {
		return nil, err
	}
	cfg.PublicURL, cfg.Log, cfg.Metrics, cfg.MemoryBytes = web.PublicURL, opts.Log, web.metrics, web.MemoryBytes
	g := &Gate{Web: web}
	if g.Gate, err = gate.Open(ctx, cfg); err != nil {
		return nil, errors.Join(err, web.Close())
	}
	console := ""
	if slices.Contains(opts.Gateways, "console") || opts.PublicURL != "" {
		console = web.PublicURL
	}
	if err = web.Mount(g.Conn()); err == nil {
		g.mark, err = trail.Leave(name, cfg, console)
	}
	if err != nil {
		return nil, errors.Join(err, web.Close(), g.Close())
	}
	g.Start()
	return g, nil
}

// Serve serves until ctx ends, lets the calls in flight finish, and closes the gate. rpc may be nil.
func (g *Gate) Serve(ctx context.Context, rpc *RPC) error {
	servers, ctx := errgroup.WithContext(ctx)
	servers.Go(func() error { return g.Web.Serve(ctx) })
	if rpc != nil {
		servers.Go(func() error { return rpc.serve(ctx, g.Gate) })
	}
	return errors.Join(servers.Wait(), g.mark.Close(), g.Close())
}

// While serves the gateways for as long as work takes, and closes the gate.
func (g *Gate) While(ctx context.Context, work func() error) error {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- g.Serve(ctx, nil) }()
	err := work()
	stop()
	return errors.Join(err, <-served)
}

// RPCOptions say how the gate serves gRPC.
type RPCOptions struct {
	Listen            string
	CertFile, KeyFile string
	TrustedNetwork    bool
}

// RPC is the gate's gRPC listener.
type RPC struct {
	// Address is where this machine reaches it.
	Address string

	listener net.Listener
	options  []grpc.ServerOption
}

// ListenRPC takes the port. Tokens cross it, so off loopback it needs TLS or a trusted network.
func ListenRPC(opts RPCOptions) (*RPC, error) {
	rpc := &RPC{}
	switch host, _, err := net.SplitHostPort(opts.Listen); {
	case (opts.CertFile == "") != (opts.KeyFile == ""):
		return nil, errors.New("--tls-cert and --tls-key go together: pass both")
	case opts.CertFile != "":
		transport, err := credentials.NewServerTLSFromFile(opts.CertFile, opts.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("read the PEM files of --tls-cert and --tls-key: %w", err)
		}
		rpc.options = append(rpc.options, grpc.Creds(transport))
	case err == nil && !relay.Loopback(host) && !opts.TrustedNetwork:
		return nil, fmt.Errorf("gRPC on %s would take tokens in plain text from other machines: pass --tls-cert and --tls-key, or --trusted-network", opts.Listen)
	}
	var err error
	if rpc.listener, err = listen("--grpc-listen", opts.Listen); err != nil {
		return nil, err
	}
	rpc.Address = reachable(rpc.listener)
	return rpc, nil
}

func (r *RPC) serve(ctx context.Context, g *gate.Gate) error {
	server, failed := g.Server(r.options...), make(chan error, 1)
	go func() { failed <- server.Serve(r.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	g.Drain()
	defer time.AfterFunc(stopWait, server.Stop).Stop()
	server.GracefulStop()
	return nil
}
