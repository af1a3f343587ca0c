package transport

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
)

const (
	// defaultPause is what GitHub asks for when a secondary limit names no time.
	defaultPause = time.Minute
	maxPause     = 2 * time.Hour
)

// quota identifies one rate limit: what a forge counts requests against.
type quota struct {
	as forge.Credential
	// installation is the owner, when the gate is an App.
	installation string
	// resource is one of GitHub's primary limits, or empty for all requests.
	resource string
}

// pauses holds, for each quota that is used up, when it may be used again.
type pauses struct {
	mu    sync.RWMutex
	until map[quota]time.Time
}

func (p *pauses) set(key quota, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.until == nil {
		p.until = map[quota]time.Time{}
	}
	now := time.Now()
	maps.DeleteFunc(p.until, func(_ quota, until time.Time) bool { return until.Before(now) })
	if until := now.Add(wait); until.After(p.until[key]) {
		p.until[key] = until
	}
}

func (p *pauses) left(key quota) time.Duration {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if len(p.until) == 0 {
		return 0
	}
	return max(time.Until(p.until[key]), time.Until(p.until[quota{as: key.as, installation: key.installation}]))
}

func (c *Client) quotaOf(q Request) quota {
	key := quota{as: q.Repo.As, resource: "core"}
	if c.App != nil && q.Repo.As == "" {
		key.installation = q.Repo.Owner
	}
	if q.Path == graphQLPath || strings.HasPrefix(q.Path, "/search/") {
		key.resource = q.Path
	}
	return key
}

// awaitLimit waits out a short rate limit, and refuses during a long one.
func (c *Client) awaitLimit(ctx context.Context, q Request) error {
	for budget := c.shortWait; ; {
		wait := c.pauses.left(c.quotaOf(q))
		if wait <= 0 {
			return nil
		}
		if deadline, ok := ctx.Deadline(); wait > budget || ok && wait > time.Until(deadline) {
			return c.rateLimitError(wait)
		}
		select {
		case <-time.After(wait):
			budget -= wait
		case <-ctx.Done():
			return c.ContextError(ctx.Err())
		}
	}
}

func (c *Client) rateLimitError(wait time.Duration) error {
	return fault.Later(wait, "the forge token has reached the rate limit of %s", c.webURL)
}

// recordLimit pauses later requests as the answer asks, and reports whether a limit refused this one.
func (c *Client) recordLimit(q Request, a answer) (wait time.Duration, limited bool) {
	key := c.quotaOf(q)
	refused := a.status == http.StatusForbidden || a.status == http.StatusTooManyRequests
	switch {
	case refused && a.header.Get("Retry-After") != "":
		key.resource, wait = "", retryAfter(a.header)
	case a.header.Get("X-Ratelimit-Remaining") == "0":
		reset, _ := strconv.ParseInt(a.header.Get("X-Ratelimit-Reset"), 10, 64)
		wait = time.Unix(reset, 0).Sub(ServerTime(a.header))
	case a.status == http.StatusTooManyRequests || refused && bytes.Contains(a.body, []byte("secondary rate limit")):
		key.resource, wait = "", defaultPause
	default:
		return 0, false
	}
	wait = min(max(wait, time.Second), maxPause)
	c.pauses.set(key, wait)
	return wait, refused
}

// retryAfter reads that header in either form: seconds, or a date.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if date, err := http.ParseTime(text); err == nil {
		return date.Sub(ServerTime(header))
	}
	seconds, _ := strconv.ParseInt(text, 10, 32)
	return time.Duration(seconds) * time.Second
}

// ServerTime is the time of an answer by the forge's clock, to which its deadlines refer.
func ServerTime(header http.Header) time.Time {
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		return date
	}
	return time.Now()
}
