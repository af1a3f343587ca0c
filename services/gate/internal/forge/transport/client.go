// Package transport is the HTTP client for a forge's API: requests, credentials, retries,
// rate limits, ETags, paging, and the errors that a caller sees.
package transport

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
)

// Limits on the calls to one forge.
const (
	maxInFlight    = 128
	maxAnswerBytes = 32 << 20
	connectTimeout = 10 * time.Second
	answerTimeout  = 45 * time.Second
	// shortWait is how long a call waits for a free connection, or for a rate limit to end.
	shortWait   = 5 * time.Second
	maxAttempts = 3
)

// Options are what differs between the APIs of the forges.
type Options struct {
	// APIURL is the root of the REST API, and WebURL the forge's address in a browser.
	APIURL, WebURL string
	// URLHint completes the error "check the forge's URL, which should be …".
	URLHint string
	// AuthScheme comes before the token in the Authorization header.
	AuthScheme string
	// Headers go with every request.
	Headers map[string]string
	// PageSizeParameter is the query parameter that sets the size of a page.
	PageSizeParameter string
	// ETags makes reads conditional.
	ETags bool
}

// AppTokens gives the gate's credential when the gate is a GitHub App.
type AppTokens interface {
	// Token returns a token for the repository, which may be cached.
	Token(ctx context.Context, r forge.Repo) (forge.Credential, error)
	// Forget drops the cached token, after the forge has rejected it.
	Forget(r forge.Repo)
}

// Client sends requests to one forge. It uses an http.Transport directly, so no redirect is followed.
type Client struct {
	// App, if set before the first request, replaces the configured token.
	App AppTokens

	apiURL, webURL, urlHint string
	authScheme              string
	headers                 http.Header
	pageSizeParameter       string
	token                   forge.Credential
	caFile                  string
	// etags is nil if reads are not conditional.
	etags *etagCache

	transport          *http.Transport
	slots              chan struct{}
	pauses             pauses
	timeout, shortWait time.Duration
}

// New returns a client with the token and certificate authorities of cfg. It makes no request.
func New(cfg forge.Config, opts Options) (*Client, error) {
	token := strings.TrimSpace(string(cfg.Token))
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fault.Invalid("the forge token has a space or a character outside ASCII: copy it again from the forge")
	}
	httpTransport, err := newTransport(cfg.CAFile)
	if err != nil {
		return nil, err
	}
	c := &Client{
		apiURL:            opts.APIURL,
		webURL:            opts.WebURL,
		urlHint:           opts.URLHint,
		authScheme:        opts.AuthScheme,
		headers:           http.Header{"User-Agent": {"forgegate"}, "Accept": {"application/json"}},
		pageSizeParameter: opts.PageSizeParameter,
		token:             forge.Credential(token),
		caFile:            cfg.CAFile,
		transport:         httpTransport,
		slots:             make(chan struct{}, maxInFlight),
		timeout:           answerTimeout,
		shortWait:         shortWait,
	}
	for name, value := range opts.Headers {
		c.headers.Set(name, value)
	}
	if opts.ETags {
		c.etags = newETagCache()
	}
	return c, nil
}

// answer is what a forge sent back. Its body is only valid until the buffer is used again.
type answer struct {
	status int
	header http.Header
	body   []byte
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Call sends q and decodes the answer into out, which may be nil.
func (c *Client) Call(ctx context.Context, q Request, out any) error {
	_, err := c.Do(ctx, q, out)
	return err
}

// Do is like Call, and also returns the answer's headers.
func (c *Client) Do(ctx context.Context, q Request, out any) (header http.Header, err error) {
	if q.Token != "" {
		return c.send(ctx, q, out)
	}
	for renewed := false; ; renewed = true {
		q.Token, err = c.credential(ctx, q.Repo)
		if err != nil {
			return nil, err
		}
		header, err = c.send(ctx, q, out)
		// An App's token can be revoked early. A 401 has changed nothing, so the request may go again.
		if c.App == nil || q.Repo.As != "" || renewed || !forge.Unauthorized(err) {
			return header, err
		}
		c.App.Forget(q.Repo)
	}
}

// send retries q after a short rate limit. It also retries a read, once, after a transient failure.
func (c *Client) send(ctx context.Context, q Request, out any) (http.Header, error) {
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Cap() <= 1<<20 {
			buffers.Put(buffer)
		}
	}()
	var room answerRoom
	defer room.giveBack()
	for attempt := 1; ; attempt++ {
		if err := c.awaitLimit(ctx, q); err != nil {
			return nil, err
		}
		a, err := c.roundTrip(ctx, q, buffer, &room)
		if err == nil {
			wait, limited := c.recordLimit(q, a)
			switch {
			case limited && attempt < maxAttempts:
				continue
			case limited:
				return nil, c.rateLimitError(wait)
			case a.status/100 == 2:
				return a.header, c.decode(q, a, out)
			}
			err = c.statusError(ctx, q, a)
		}
		if q.writes || attempt > 1 || !errors.Is(err, errTransient) {
			return nil, err
		}
	}
}

// credential returns the token with which to reach r.
func (c *Client) credential(ctx context.Context, r forge.Repo) (forge.Credential, error) {
	switch {
	case r.As != "":
		return r.As, nil
	case c.App != nil:
		return c.App.Token(ctx, r)
	}
	return c.token, nil
}

// roundTrip sends q once.
func (c *Client) roundTrip(ctx context.Context, q Request, buffer *bytes.Buffer, room *answerRoom) (answer, error) {
	if err := c.acquireSlot(ctx); err != nil {
		return answer{}, err
	}
	defer c.releaseSlot()
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	// A write that never got a connection has certainly changed nothing.
	var connected atomic.Bool
	if q.writes {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GetConn: func(string) { connected.Store(false) },
			GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
		})
	}
	req, err := c.build(ctx, q)
	if err != nil {
		return answer{}, err
	}
	known := c.etags.makeConditional(req)
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return answer{}, c.connectionError(ctx, q, err, connected.Load())
	}
	defer resp.Body.Close()
	buffer.Reset()
	for limit := smallAnswer; ; limit = min(4*limit, maxAnswerBytes) {
		if _, err := buffer.ReadFrom(io.LimitReader(resp.Body, int64(limit+1-buffer.Len()))); err != nil {
			return answer{}, c.connectionError(ctx, q, err, q.writes && resp.StatusCode/100 != 4)
		}
		if buffer.Len() <= limit || limit == maxAnswerBytes {
			break
		}
		if err := room.growTo(ctx, min(4*limit, maxAnswerBytes)); err != nil {
			return answer{}, answerLostIf(q.writes, err)
		}
	}
	if buffer.Len() > maxAnswerBytes {
		return answer{}, answerLostIf(q.writes, fault.Conflict("the forge's answer about %s is over %d MB: open it on the forge instead", q.Subject(), maxAnswerBytes>>20))
	}
	return c.etags.resolve(req, known, answer{resp.StatusCode, resp.Header, buffer.Bytes()}), nil
}

func (c *Client) build(ctx context.Context, q Request) (*http.Request, error) {
	var body io.Reader
	if q.Body != nil {
		text, err := json.Marshal(q.Body)
		if err != nil {
			return nil, fmt.Errorf("encode the request about %s: %w", q.Subject(), err)
		}
		body = bytes.NewReader(text)
	}
	req, err := http.NewRequestWithContext(ctx, q.Method, c.urlOf(q.Path), body)
	if err != nil {
		return nil, fmt.Errorf("build the request about %s: %w", q.Subject(), err)
	}
	req.URL.RawQuery = q.query.Encode()
	maps.Copy(req.Header, c.headers)
	if q.Token != "" {
		req.Header["Authorization"] = []string{c.authScheme + " " + string(q.Token)}
	}
	if body != nil {
		req.Header["Content-Type"] = []string{"application/json"}
	}
	if id := forge.Trace(ctx); id != "" {
		req.Header["X-Request-Id"] = []string{id}
	}
	return req, nil
}

// lenient accepts the same input as encoding/json, and decodes it in under half the time.
var lenient = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsonv2.MatchCaseInsensitiveNames(true))

func (c *Client) decode(q Request, a answer, out any) error {
	if a.status == http.StatusNoContent || out == nil && len(a.body) == 0 {
		return nil
	}
	if out == nil {
		out = new(jsontext.Value) // A proxy's sign-in page is a 200 too.
	}
	if jsonv2.Unmarshal(a.body, out, lenient) != nil {
		return answerLostIf(q.writes, c.NotAnAPIError())
	}
	return nil
}

// acquireSlot limits the requests in flight, so that a forge that hangs blocks only that many calls.
func (c *Client) acquireSlot(ctx context.Context) error {
	select {
	case c.slots <- struct{}{}:
		return nil
	default:
	}
	select {
	case c.slots <- struct{}{}:
		return nil
	case <-time.After(c.shortWait):
		return fault.Later(shortWait, "%s is busy with %d other calls from the gate", c.webURL, cap(c.slots))
	case <-ctx.Done():
		return c.ContextError(ctx.Err())
	}
}

func (c *Client) releaseSlot() { <-c.slots }
