package forge

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

func TestShortRateLimitIsWaitedOut(t *testing.T) {
	s, p, repo := onPractice(t)
	p.Inject(practice.Fault{Times: 1, Limit: practice.Secondary, Wait: time.Second})
	must(s.CreateIssue(t.Context(), s.repo, &pb.NewIssue{Title: "Once"}))(t)
	assert.Len(t, repo.Issues(), 1)
	assert.Equal(t, 2, p.Count("POST", "/issues"))
}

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
		"seconds":   {reply(429, "slow down", "Retry-After", "600"), 10 * time.Minute, true},
		"a date":    {reply(403, "{}", "Date", date, "Retry-After", later.Format(http.TimeFormat)), 10 * time.Minute, true},
		"primary":   {reply(403, "{}", "Date", date, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", fmt.Sprint(later.Unix())), 10 * time.Minute, false},
		"secondary": {reply(403, `{"message":"You have exceeded a secondary rate limit."}`), time.Minute, true},
	} {
		t.Run(name, func(t *testing.T) {
			s, requests := stub(t, "github", c.handler)
			for range 2 {
				_, err := s.CreateIssue(t.Context(), s.repo, &pb.NewIssue{})
				requireFault(t, err, codes.Unavailable, "rate limit")
				require.NotErrorIs(t, err, fault.ErrAnswerLost)
				later, _ := errors.AsType[*fault.Error](err)
				assert.InDelta(t, c.wait.Seconds(), later.RetryAfter.Seconds(), 30)
			}
			assert.EqualValues(t, 1, requests.Swap(0))
			_, _ = s.Issues(t.Context(), s.repo, IssueFilter{Query: "x"}, 1)
			assert.Equal(t, c.searchStops, requests.Swap(0) == 0)
			_, _ = s.Account(t.Context(), "another")
			assert.EqualValues(t, 1, requests.Load(), "another credential has its own limit")
		})
	}
}
