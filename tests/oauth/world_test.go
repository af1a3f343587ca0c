// Package oauth_test signs in as clients and people do, over HTTP.
package oauth_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"forgegate/fair"
	"forgegate/gateways/mcp"
	"forgegate/gateways/oauth"
	"forgegate/gateways/relay"
	"forgegate/gateways/rest"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
	"forgegate/tests/rig"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	rig.Main(m)
}

type obj = map[string]any

// How long and how often a test looks for what other replicas learn late.
const eventually, poll = 30 * time.Second, 50 * time.Millisecond

// world is one gate on SQLite or two on PostgreSQL, behind gateways that send each call to the next gate.
type world struct {
	t      *testing.T
	config gate.Config
	gates  []*gate.Gate
	turn   atomic.Int64
	// url is the issuer. teamURL has a second MCP gateway, which the config lists.
	url, teamURL string
	// transport is how clients and browsers reach the issuer. Nil is the default one.
	transport http.RoundTripper
	// skew moves the gates' clock.
	skew atomic.Int64
	log  string
}

type option func(*world)

func onPostgres(w *world) {
	w.config.StoreURL = gate.Secret(rig.Postgres(w.t))
	w.config.SignIn.Key = "the key that both of the replicas share"
}

func newWorld(t *testing.T, options ...option) *world {
	t.Helper()
	w := &world{t: t, log: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(w.log)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, log.Close())
		assert.NotRegexp(t, `fg_\w{52}|gh[or]_`, w.read(w.log))
		if t.Failed() {
			t.Log(w.read(w.log))
		}
	})
	w.url, w.teamURL = w.gateways(), w.gateways()
	w.config = gate.Config{
		DataDir: t.TempDir(), PublicURL: w.url, Log: slog.New(slog.NewTextHandler(log, nil)),
		SignIn: gate.SignIn{Resources: []string{w.url + "/mcp", w.teamURL + "/mcp"}},
		Now:    func() time.Time { return time.Now().Add(time.Duration(w.skew.Load())) },
	}
	for _, apply := range options {
		apply(w)
	}
	w.open()
	if w.config.StoreURL != "" {
		w.open()
	}
	return w
}

// onBothStores runs a test on SQLite, and on two gates that share PostgreSQL.
func onBothStores(t *testing.T, test func(t *testing.T, store option)) {
	t.Helper()
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, func(*world) {}) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, onPostgres) })
}

func (w *world) open() {
	g, err := gate.Open(w.t.Context(), w.config)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { assert.NoError(w.t, g.Close()) })
	w.gates = append(w.gates, g)
}

func (w *world) gateways() string {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	w.t.Cleanup(server.Close)
	api, err := rest.Handler(w, relay.NewDoor(fair.DefaultBudget, nil))
	require.NoError(w.t, err)
	mux.Handle("/v1/", api)
	mux.Handle("/mcp", mcp.Handler(w, relay.NewDoor(fair.DefaultBudget, nil), mcp.Options{PublicURL: server.URL, OAuth: true}))
	mux.Handle("/", oauth.Handler(w, server.URL))
	return server.URL
}

func (w *world) next() grpc.ClientConnInterface {
	return w.gates[w.turn.Add(1)%int64(len(w.gates))].Conn()
}

func (w *world) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return w.next().Invoke(ctx, method, request, reply, options...)
}

func (w *world) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return w.next().NewStream(ctx, desc, method, options...)
}

func (w *world) pass(d time.Duration) { w.skew.Add(int64(d)) }

func (w *world) as(token string) context.Context { return relay.WithToken(w.t.Context(), "cli", token) }

func (w *world) admin() (pb.AdminServiceClient, context.Context) {
	return pb.NewAdminServiceClient(w.gates[0].Conn()), w.as(w.gates[0].AdminToken())
}

func (w *world) token(name, kind string) string {
	admin, ctx := w.admin()
	made, err := admin.CreateToken(ctx, &pb.CreateTokenRequest{Name: name, Kind: kind})
	require.NoError(w.t, err)
	return made.GetSecret()
}

// atMCP is the context of a call through the first MCP gateway.
func (w *world) atMCP() grpc.ClientConnInterface { return relay.Serving(w, w.url) }

func (w *world) caller(token string) *pb.Caller {
	who, err := pb.NewRulesServiceClient(w.atMCP()).GetCaller(w.as(token), &pb.GetCallerRequest{})
	require.NoError(w.t, err)
	return who.GetCaller()
}

func (w *world) connections(token string) []*pb.Connection {
	list, err := pb.NewConnectionServiceClient(w).ListConnections(w.as(token), &pb.ListConnectionsRequest{})
	require.NoError(w.t, err)
	return list.GetConnections()
}

// plain keeps no cookies.
func (w *world) plain() *http.Client { return &http.Client{Transport: w.transport} }

func (w *world) listTools(base, token string) reply {
	return send(w.t, w.plain(), http.MethodPost, base+"/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`,
		"Authorization", "Bearer "+token, "Content-Type", "application/json")
}

// works and dead ask every gate.
func (w *world) works(token string) {
	w.t.Helper()
	for range w.gates {
		require.Equal(w.t, http.StatusOK, w.listTools(w.url, token).StatusCode)
	}
}

func (w *world) dead(token string) {
	w.t.Helper()
	require.Eventually(w.t, func() bool {
		for range w.gates {
			if r := w.listTools(w.url, token); r.StatusCode != http.StatusUnauthorized || !strings.Contains(r.Header.Get("WWW-Authenticate"), `error="invalid_token"`) {
				return false
			}
		}
		return true
	}, eventually, poll)
}

func (w *world) read(path string) string {
	text, err := os.ReadFile(path)
	require.NoError(w.t, err)
	return string(text)
}
