// Package host puts the gate and the gateways on the network, and stops them in order.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"

	"forgegate/fair"
	"forgegate/gateways/console"
	"forgegate/gateways/git"
	"forgegate/gateways/mcp"
	"forgegate/gateways/oauth"
	"forgegate/gateways/relay"
	"forgegate/gateways/rest"
)

// stopWait is how long calls in flight get to finish. It outlasts the longest get_approval.
const stopWait = time.Minute

// Gateways are the names of all gateways.
var Gateways = []string{"mcp", "rest", "git", "console"}

// WebOptions say what one HTTP listener serves.
type WebOptions struct {
	Listen string
	// PublicURL defaults to the listener's own address.
	PublicURL string
	Gateways  []string
	Version   string
	// MemoryBytes is what the process and its children may use. Default 1 GiB.
	MemoryBytes int64
	Log         *slog.Logger
}

// Web is an HTTP listener for gateways.
type Web struct {
	WebOptions
	// URL is the listener's own address.
	URL string

	listener net.Listener
	server   *http.Server
	metrics  *prometheus.Registry
}

// Listen takes the port, so that the public URL is known before the gate opens.
func Listen(opts WebOptions) (*Web, error) {
	for _, name := range opts.Gateways {
		if !slices.Contains(Gateways, name) {
			return nil, fmt.Errorf("there is no gateway %q: choose from %s", name, strings.Join(Gateways, ", "))
		}
	}
	listener, err := listen("--listen", opts.Listen)
	if err != nil {
		return nil, err
	}
	w := &Web{WebOptions: opts, URL: "http://" + reachable(listener), listener: listener, metrics: prometheus.NewRegistry()}
	w.PublicURL, w.MemoryBytes = cmp.Or(w.PublicURL, w.URL), cmp.Or(w.MemoryBytes, fair.DefaultBudget)
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(w.MemoryBytes * 5 / 8) // The rest is for git, SQLite and the program's code.
	}
	w.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A push or a clone runs for minutes, so bodies have a pace and not a deadline.
	w.server = &http.Server{
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(opts.Log.Handler(), slog.LevelWarn),
	}
	return w, nil
}

func listen(flag, address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("%s must be HOST:PORT, such as 127.0.0.1:8470", flag)
	}
	listener, err := net.Listen("tcp", address)
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("cannot listen on %s (%w): choose another address with %s", address, failed.Err, flag)
	}
	return listener, err
}

// reachable returns the address at which this machine reaches a listener.
func reachable(listener net.Listener) string {
	address := listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(address.Port))
	}
	return address.String()
}

// Mount connects the gateways to a gate.
func (w *Web) Mount(conn grpc.ClientConnInterface) error {
	mux, health, door := http.NewServeMux(), relay.Health(conn), relay.NewDoor(w.MemoryBytes, w.metrics)
	mux.Handle("/healthz", health)
	mux.Handle("/readyz", health)
	mux.Handle("/metrics", promhttp.HandlerFor(w.metrics, promhttp.HandlerOpts{}))
	for _, name := range Gateways {
		if !slices.Contains(w.Gateways, name) {
			continue
		}
		handler, err := w.gateway(name, conn, door)
		if err != nil {
			return err
		}
		handler = relay.Observe(name, w.Log, w.metrics, handler)
		for _, path := range paths[name] {
			mux.Handle(path, handler)
		}
	}
	if slices.Contains(w.Gateways, "mcp") || slices.Contains(w.Gateways, "console") {
		signIn := relay.Observe("oauth", w.Log, w.metrics, oauth.Handler(conn, w.PublicURL))
		mux.Handle("/oauth/", signIn)
		mux.Handle("/.well-known/", signIn)
	}
	paced := http.NewServeMux()
	paced.Handle("/", relay.Paced(fair.Patience, mux))
	paced.Handle("/git/", relay.Paced(fair.GitPatience, mux))
	w.server.Handler = paced
	return nil
}

// paths has each gateway's paths, the one to show first.
var paths = map[string][]string{"mcp": {"/mcp"}, "rest": {"/v1/", "/openapi.json"}, "git": {"/git/"}, "console": {"/"}}

func (w *Web) gateway(name string, conn grpc.ClientConnInterface, door *relay.Door) (http.Handler, error) {
	switch name {
	case "mcp":
		return mcp.Handler(conn, door, mcp.Options{PublicURL: w.PublicURL, Version: w.Version, OAuth: true}), nil
	case "rest":
		return rest.Handler(conn, door)
	case "git":
		return git.Handler(conn, door), nil
	default:
		return console.Handler(conn, console.Options{PublicURL: w.PublicURL}), nil
	}
}

// Address returns the public address of one gateway.
func (w *Web) Address(gateway string) string { return w.PublicURL + paths[gateway][0] }

// Serve serves until ctx ends, and then lets the requests in flight finish.
func (w *Web) Serve(ctx context.Context) error {
	failed := make(chan error, 1)
	go func() { failed <- w.server.Serve(w.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWait)
	defer cancel()
	if w.server.Shutdown(ctx) != nil {
		w.Log.Warn("requests that were still running have been cut off", "after", stopWait)
	}
	return w.server.Close()
}

// Close gives up the port of a listener that will not serve.
func (w *Web) Close() error { return w.listener.Close() }
