// Package e2e_test uses a gate as its callers do, against real Gitea, and checks each result on the forge itself.
package e2e_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"forgegate/fair"
	gitgateway "forgegate/gateways/git"
	"forgegate/gateways/mcp"
	"forgegate/gateways/relay"
	"forgegate/gateways/rest"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
	"forgegate/tests/rig"
)

func TestMain(m *testing.M) {
	seedProperties()
	rig.Main(m)
}

type obj = map[string]any

// How long and how often a test looks for what happens in the background.
const eventually, poll = time.Minute, 50 * time.Millisecond

// world is an organisation on Gitea, and a gate whose scope is its repositories named app*.
type world struct {
	t     *testing.T
	gitea *rig.GiteaServer
	// bot is the gate's login at the forge, and token its credential.
	org, bot, token string
	wire            *wire
	config          gate.Config
	log             syncBuffer
	// skew moves the gate's clock.
	skew atomic.Int64

	gate *gate.Gate
	conn grpc.ClientConnInterface
	url  string
	stop func()
}

// newWorld starts a gate with the given settings.yaml, which may be empty.
func newWorld(t *testing.T, settings string, tweaks ...func(*world)) *world {
	t.Helper()
	w := &world{t: t, gitea: rig.Gitea(t), org: rig.Unique("org"), bot: rig.Unique("bot")}
	w.token = w.gitea.User(t, w.bot)
	w.gitea.Org(t, w.org, w.bot)
	w.wire = newWire(t, w.gitea.URL)
	w.config = gate.Config{
		Forges:    []gate.Forge{{ForgeConfig: gate.ForgeConfig{Name: "forgejo", Kind: "forgejo", URL: w.wire.url, Token: gate.Secret(w.token)}, Owner: w.org}},
		Policy:    gate.PolicySource{Repos: []string{w.org + "/app*"}},
		DataDir:   t.TempDir(),
		PublicURL: "http://console.test",
		Log:       slog.New(slog.NewTextHandler(&w.log, nil)),
		Now:       func() time.Time { return time.Now().Add(time.Duration(w.skew.Load())) },
	}
	if settings != "" {
		w.config.Policy.Dir = t.TempDir()
		w.policyFile("settings.yaml", settings)
	}
	for _, tweak := range tweaks {
		tweak(w)
	}
	w.start()
	t.Cleanup(func() {
		w.stop()
		require.NotContains(t, w.log.String(), w.token)
		if t.Failed() {
			t.Log(w.log.String())
		}
	})
	return w
}

func onPostgres(w *world) { w.config.StoreURL = gate.Secret(rig.Postgres(w.t)) }

// onBothStores runs a test on SQLite and on PostgreSQL.
func onBothStores(t *testing.T, settings string, test func(*testing.T, *world)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, newWorld(t, settings)) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, newWorld(t, settings, onPostgres)) })
}

func (w *world) start() {
	t := w.t
	g, err := gate.Open(t.Context(), w.config)
	require.NoError(t, err)
	g.Start()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := g.Server()
	go func() { _ = server.Serve(listener) }()
	conn, err := relay.Dial(listener.Addr().String(), relay.DialOptions{})
	require.NoError(t, err)

	restHandler, err := rest.Handler(g.Conn(), relay.NewDoor(fair.DefaultBudget, nil))
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("/v1/", restHandler)
	mux.Handle("/mcp", mcp.Handler(g.Conn(), relay.NewDoor(fair.DefaultBudget, nil), mcp.Options{}))
	mux.Handle("/git/", gitgateway.Handler(g.Conn(), relay.NewDoor(fair.DefaultBudget, nil)))
	web := httptest.NewServer(mux)
	w.gate, w.conn, w.url = g, conn, web.URL
	w.stop = func() {
		web.Close()
		require.NoError(t, conn.Close())
		g.Drain()
		server.GracefulStop()
		require.NoError(t, g.Close())
	}
}

func (w *world) restart() {
	w.stop()
	w.start()
}

// replica starts a second gate on the same store, with a git cache of its own if that store is a server.
func (w *world) replica() *world {
	other := &world{t: w.t, gitea: w.gitea, org: w.org, bot: w.bot, token: w.token, wire: w.wire, config: w.config}
	if w.config.StoreURL != "" {
		other.config.DataDir = w.t.TempDir()
	}
	other.start()
	w.t.Cleanup(func() { other.stop() })
	return other
}

func (w *world) pass(d time.Duration) { w.skew.Add(int64(d)) }

func (w *world) policyFile(name, text string) {
	path := filepath.Join(w.config.Policy.Dir, name)
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.t, os.WriteFile(path, []byte(text), 0o600))
}

func (w *world) as(token string) context.Context {
	return relay.WithToken(w.t.Context(), "cli", token)
}

func (w *world) asAdmin() context.Context       { return w.as(w.gate.AdminToken()) }
func (w *world) admin() pb.AdminServiceClient   { return pb.NewAdminServiceClient(w.conn) }
func (w *world) people() pb.PeopleServiceClient { return pb.NewPeopleServiceClient(w.conn) }

func (w *world) newToken(req *pb.CreateTokenRequest) string {
	made, err := w.admin().CreateToken(w.asAdmin(), req)
	require.NoError(w.t, err)
	return made.GetSecret()
}

func (w *world) person(team string) context.Context {
	return w.as(w.newToken(&pb.CreateTokenRequest{Name: rig.Unique("reviewer-"), Kind: "person", Team: team}))
}

func (w *world) records(filter *pb.RecordFilter) []*pb.Record {
	list, err := w.people().ListRecords(w.asAdmin(), &pb.ListRecordsRequest{Filter: filter, PageSize: 1000, WithInputs: true})
	require.NoError(w.t, err)
	return list.GetRecords()
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
