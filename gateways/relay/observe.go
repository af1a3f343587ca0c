package relay

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
)

// Outcome is what a request's method and status do not show, as when a POST only reads.
type Outcome struct {
	Operation string
	ReadOnly  bool
	Code      codes.Code
}

// Report tells Observe the outcome of the request that ctx serves. Call it before the handler returns.
func Report(ctx context.Context, outcome Outcome) {
	if seen, ok := ctx.Value(observedKey{}).(*observed); ok {
		seen.outcome = outcome
	}
}

// Observe gives each request a trace id, counts it, and logs it if it writes or fails. Past a rate,
// lines are only counted, so that nobody can fill the disk.
// Call it once for each gateway of a registry.
func Observe(gateway string, log *slog.Logger, registry prometheus.Registerer, next http.Handler) http.Handler {
	metrics, labels := promauto.With(registry), prometheus.Labels{"gateway": gateway}
	requests := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "forgegate_http_requests_total", Help: "HTTP requests by gateway and status.", ConstLabels: labels,
	}, []string{"status"})
	seconds := metrics.NewHistogram(prometheus.HistogramOpts{
		Name: "forgegate_http_request_duration_seconds", Help: "The time to answer an HTTP request.", ConstLabels: labels,
	})
	var unlogged atomic.Int64
	failures, writes := rate.NewLimiter(1, 100), rate.NewLimiter(20, 1000)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, trace := time.Now(), traceID(r)
		r.Header.Set(traceHeader, trace)
		w.Header().Set(traceHeader, trace)
		seen := &observed{ResponseWriter: w}
		seen.outcome.ReadOnly = r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
		next.ServeHTTP(seen, r.WithContext(context.WithValue(r.Context(), observedKey{}, seen)))

		took, status := time.Since(start), cmp.Or(seen.status, http.StatusOK)
		requests.WithLabelValues(strconv.Itoa(status)).Inc()
		seconds.Observe(took.Seconds())
		failed := status >= http.StatusBadRequest || seen.outcome.Code != codes.OK
		if !failed && seen.outcome.ReadOnly {
			return
		}
		if failed && !failures.Allow() || !failed && !writes.Allow() {
			unlogged.Add(1)
			return
		}
		level := slog.LevelInfo
		if status >= http.StatusInternalServerError {
			level = slog.LevelWarn
		}
		attrs := []slog.Attr{
			slog.String("gateway", gateway), slog.String("request_id", trace), slog.String("method", fmt.Sprintf("%.20s", r.Method)),
			slog.String("path", loggedPath(r)), slog.Int("status", status), slog.Duration("took", took),
		}
		if seen.outcome.Operation != "" {
			attrs = append(attrs, slog.String("operation", seen.outcome.Operation), slog.String("code", seen.outcome.Code.String()))
		}
		if skipped := unlogged.Swap(0); skipped > 0 {
			attrs = append(attrs, slog.Int64("unlogged_before", skipped))
		}
		log.LogAttrs(r.Context(), level, "request", attrs...)
	})
}

var gateToken = regexp.MustCompile(`fg_[A-Z2-7]{8,}`)

// loggedPath is short, and hides a token that was put where a name belongs.
func loggedPath(r *http.Request) string {
	return gateToken.ReplaceAllString(fmt.Sprintf("%.500s", r.URL.EscapedPath()), "fg_[hidden]")
}

type observedKey struct{}

type observed struct {
	http.ResponseWriter
	status  int
	outcome Outcome
}

func (o *observed) WriteHeader(status int) {
	o.status = status
	o.ResponseWriter.WriteHeader(status)
}

func (o *observed) Flush() { _ = http.NewResponseController(o.ResponseWriter).Flush() }

func (o *observed) Unwrap() http.ResponseWriter { return o.ResponseWriter }
