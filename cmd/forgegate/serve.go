package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"forgegate/cmd/forgegate/internal/config"
	"forgegate/cmd/forgegate/internal/host"
	"forgegate/cmd/forgegate/internal/trail"
	"forgegate/gateways/relay"
)

const (
	defaultListen     = "127.0.0.1:8470"
	defaultGRPCListen = "127.0.0.1:8471"
	anyLocalPort      = "127.0.0.1:0"
)

func (a *app) webOptions(listen string, gateways ...string) host.WebOptions {
	return host.WebOptions{
		Listen: listen, PublicURL: a.settings.PublicURL, Gateways: gateways, Version: version,
		MemoryBytes: a.settings.Memory, Log: slog.Default(),
	}
}

func (a *app) serveCommand() *cobra.Command {
	var listen string
	var rpc host.RPCOptions
	gateways := host.Gateways
	cmd := command("serve", "Run the gate and its gateways", func(ctx context.Context, _ []string) error {
		err := a.refuseFlags("without --signin-client-id", "signin-forge", "signin-use-gate-token", "signin-key-file")
		if err != nil && !a.settings.Given("signin-client-id") {
			return err
		}
		rpc.TrustedNetwork = a.settings.TrustedNetwork
		if slices.Equal(gateways, []string{"none"}) {
			gateways = nil
		}
		return a.serve(ctx, a.webOptions(listen, gateways...), rpc)
	})
	flags := cmd.Flags()
	flags.StringVar(&listen, "listen", defaultListen, "the `ADDR` of the gateways, /healthz, /readyz and /metrics")
	flags.StringVar(&rpc.Listen, "grpc-listen", defaultGRPCListen, "the `ADDR` of the gate's gRPC service")
	flags.Var(config.NewList(&gateways), "gateways", "a `LIST` of the gateways to run, or none")
	a.settings.AddSignInFlags(flags)
	config.Path(flags, &rpc.CertFile, "tls-cert", "a PEM `FILE` with the certificate for gRPC")
	config.Path(flags, &rpc.KeyFile, "tls-key", "a PEM `FILE` with its key")
	return cmd
}

func (a *app) serve(ctx context.Context, web host.WebOptions, rpcOptions host.RPCOptions) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	cfg, err := a.settings.Whole()
	if err != nil {
		return err
	}
	rpc, err := host.ListenRPC(rpcOptions)
	if err != nil {
		return err
	}
	g, err := host.Open(ctx, trail.Serve, cfg, web)
	if err != nil {
		return err
	}
	if len(cfg.Forges) == 0 {
		web.Log.Warn("no forge is configured, so the gate serves only handoffs")
	}
	web.Log.Info("serving", "http", g.Web.URL, "grpc", rpc.Address, "forges", trail.NoteOf(cfg).Forges, "policy", cfg.Policy.Dir, "version", version)
	a.printAddresses(g.Web, "grpc", rpc.Address)
	return g.Serve(ctx, rpc)
}

func (a *app) printAddresses(web *host.Web, more ...string) {
	fields := append([]string{"http", web.URL}, more...)
	for _, name := range web.Gateways {
		fields = append(fields, name, web.Address(name))
	}
	a.out.Fields(fields...)
}

func (a *app) gatewayCommand() *cobra.Command {
	var listen, name, team string
	cmd := command("gateway "+strings.Join(host.Gateways, "|"), "Run one gateway against a gate", func(ctx context.Context, args []string) error {
		ctx, stop := untilSignal(ctx)
		defer stop()
		if a.settings.Gate == "" {
			return errors.New("a gateway needs the gate's address: pass --gate HOST:PORT, such as " + defaultGRPCListen)
		}
		if strings.ContainsFunc(name+team, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return errors.New("--name and --team take letters, digits and . _ - only")
		}
		conn, err := a.dial(0)
		if err != nil {
			return err
		}
		defer conn.Close()
		web, err := host.Listen(a.webOptions(listen, args[0]))
		if err != nil {
			return err
		}
		if err := web.Mount(relay.Named(conn, name, team)); err != nil {
			return err
		}
		web.Log.Info("serving", "gateway", args[0], "http", web.URL, "gate", a.settings.Gate, "version", version)
		a.printAddresses(web)
		return web.Serve(ctx)
	})
	cmd.ValidArgs = host.Gateways
	cmd.Flags().StringVar(&listen, "listen", defaultListen, "the `ADDR` of the gateway, /healthz, /readyz and /metrics")
	cmd.Flags().StringVar(&name, "name", "", "the gateway's `NAME` in the audit log")
	cmd.Flags().StringVar(&team, "team", "", "serve only the callers of this `TEAM`")
	return cmd
}
