package transport_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/forgetest"
	"forgegate/services/gate/internal/forge/github"
)

func TestLongRateLimitStopsRequests(t *testing.T) {
	// The forge's clock is years off, which must not matter.
	now := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	date, later := now.Format(http.TimeFormat), now.Add(10*time.Minute)
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		wait    time.Duration
		// search has a primary limit of its own.
		searchStops bool
	}{
		"seconds":   {forgetest.Reply(429, "slow down", "Retry-After", "600"), 10 * time.Minute, true},
		"a date":    {forgetest.Reply(403, "{}", "Date", date, "Retry-After", later.Format(http.TimeFormat)), 10 * time.Minute, true},
		"primary":   {forgetest.Reply(403, "{}", "Date", date, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", fmt.Sprint(later.Unix())), 10 * time.Minute, false},
		"secondary": {forgetest.Reply(403, `{"message":"You have exceeded a secondary rate limit."}`), time.Minute, true},
	} {
		t.Run(name, func(t *testing.T) {
			s, requests := forgetest.Stub(t, github.Open, c.handler)
			for range 2 {
				_, err := s.CreateIssue(t.Context(), s.Target, &pb.NewIssue{})
				forgetest.RequireFault(t, err, codes.Unavailable, "rate limit")
				require.NotErrorIs(t, err, fault.ErrAnswerLost)
				later, _ := errors.AsType[*fault.Error](err)
				assert.InDelta(t, c.wait.Seconds(), later.RetryAfter.Seconds(), 30)
			}
			assert.EqualValues(t, 1, requests.Swap(0))
			_, _ = s.Issues(t.Context(), s.Target, forge.IssueFilter{Query: "x"}, 1)
			assert.Equal(t, c.searchStops, requests.Swap(0) == 0)
			_, _ = s.Account(t.Context(), "another")
			assert.EqualValues(t, 1, requests.Load(), "another credential has its own limit")
		})
	}
}
