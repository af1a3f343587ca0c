package signin

import (
	"context"
	"net/http"
	"net/netip"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"

	"forgegate/services/gate/internal/fault"
)

// crowd is how many addresses at their limit fill a replica's.
const crowd = 10

// limit bounds the rate of requests from each address, and from all together.
type limit struct {
	each  *otter.Cache[netip.Prefix, *rate.Limiter]
	fresh otter.LoaderFunc[netip.Prefix, *rate.Limiter]
	all   *rate.Limiter
	now   func() time.Time
}

func newLimit(perSecond rate.Limit, burst int, now func() time.Time) *limit {
	return &limit{
		each: otter.Must(&otter.Options[netip.Prefix, *rate.Limiter]{MaximumSize: 20_000}),
		fresh: func(context.Context, netip.Prefix) (*rate.Limiter, error) {
			return rate.NewLimiter(perSecond, burst), nil
		},
		all: rate.NewLimiter(crowd*perSecond, crowd*burst),
		now: now,
	}
}

func (l *limit) guard(serve endpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		own, err := l.each.Get(r.Context(), network(parseIP(r.RemoteAddr)), l.fresh)
		if err != nil {
			return err
		}
		if now := l.now(); !own.AllowN(now, 1) || !l.all.AllowN(now, 1) {
			w.Header().Set("Retry-After", "5")
			return fault.New(codes.ResourceExhausted, "too many sign-in requests: try again in a few seconds")
		}
		return serve(w, r)
	}
}
