package relay_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"forgegate/gateways/internal/fakegate"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
)

func serve(handler http.Handler, method, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return w
}

func TestOnlyTheTokenAndAWellFormedTraceIDBecomeMetadata(t *testing.T) {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header = http.Header{"Authorization": {"bearer  abc"}, "X-Request-Id": {"job-7"}, "Forgegate-Team": {"other"}}
	md, _ := metadata.FromOutgoingContext(relay.Context(r, "rest", relay.Bearer(r)))
	assert.Equal(t, metadata.Pairs("authorization", "Bearer abc", "forgegate-via", "rest", "x-request-id", "job-7"), md)

	for _, id := range []string{`a" forged="b`, "-job", strings.Repeat("a", 101)} {
		r.Header.Set("X-Request-Id", id)
		md, _ = metadata.FromOutgoingContext(relay.Context(r, "rest", "abc"))
		assert.Regexp(t, `^\w{26}$`, md[pb.HeaderTrace][0])
	}
}

func TestATokenAsPastedWorksOrIsUnauthenticated(t *testing.T) {
	conn := fakegate.Start(t).Conn(t)
	require.NoError(t, listRepos(relay.WithToken(t.Context(), "cli", fakegate.Token+"\r\n"), conn))
	assert.Equal(t, codes.Unauthenticated, status.Code(listRepos(relay.WithToken(t.Context(), "cli", "“token”"), conn)))
}

func TestNamedAddsTheGatewayAndItsTeam(t *testing.T) {
	gate := fakegate.Start(t)
	require.NoError(t, listRepos(relay.WithToken(t.Context(), "mcp", fakegate.Token), relay.Named(gate.Conn(t), "mcp-1", "web")))
	md := gate.Received(t, &pb.ListReposRequest{}).Metadata
	assert.Equal(t, []string{"mcp-1"}, md[pb.HeaderGateway])
	assert.Equal(t, []string{"web"}, md[pb.HeaderTeam])
}

func TestReadinessFollowsTheGateAndLivenessDoesNot(t *testing.T) {
	gate := fakegate.Start(t)
	health := relay.Health(gate.Conn(t))
	assert.Equal(t, http.StatusOK, serve(health, http.MethodGet, "/readyz").Code)
	gate.Health.Shutdown()
	assert.Equal(t, http.StatusServiceUnavailable, serve(health, http.MethodGet, "/readyz").Code)
	assert.Equal(t, http.StatusOK, serve(health, http.MethodGet, "/healthz").Code)
}

func TestWritesAndFailuresAreLoggedAndAllAreCounted(t *testing.T) {
	var log bytes.Buffer
	registry := prometheus.NewRegistry()
	mux := http.NewServeMux()
	mux.HandleFunc("/plain", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/reads", func(_ http.ResponseWriter, r *http.Request) { relay.Report(r.Context(), relay.Outcome{ReadOnly: true}) })
	handler := relay.Observe("rest", slog.New(slog.NewTextHandler(&log, nil)), registry, mux)
	relay.Observe("mcp", slog.Default(), registry, mux)

	serve(handler, http.MethodGet, "/plain")
	serve(handler, http.MethodPost, "/reads")
	assert.Empty(t, log.String())
	trace := serve(handler, http.MethodPost, "/plain?code=secret").Header().Get("X-Request-Id")
	serve(handler, http.MethodGet, "/absent")
	assert.Contains(t, log.String(), "request_id="+trace+" method=POST path=/plain status=200")
	assert.Contains(t, log.String(), "path=/absent status=404")
	serve(handler, http.MethodDelete, "/v1/tokens/fg_"+strings.Repeat("A", 52))
	serve(handler, http.MethodGet, "/"+strings.Repeat("x", 1<<16))
	assert.Contains(t, log.String(), "path=/v1/tokens/fg_[hidden] ")
	assert.NotContains(t, log.String(), "secret")
	assert.Less(t, log.Len(), 1<<12, "a stranger cannot fill the log with one request")
	metrics := serve(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), http.MethodGet, "/").Body.String()
	assert.Contains(t, metrics, `forgegate_http_requests_total{gateway="rest",status="200"} 3`)
}
