package forge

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
	// APIURL is the root of the REST API, and WebURL the address that people open.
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
	Token(ctx context.Context, r Repo) (Credential, error)
	// Forget drops the cached token, after the forge has rejected it.
	Forget(r Repo)
}

// client sends requests to one forge. It uses an http.Transport directly, so no redirect is followed.
type client struct {
	// app, if set before the first request, replaces the configured token.
	app AppTokens

	api, web, apiHint string
	scheme            string
	headers           http.Header
	sizeParameter     string
	token             Credential
	caFile            string
	// etags is nil if reads are not conditional.
	etags *etags

	transport          *http.Transport
	slots              chan struct{}
	pauses             pauses
	timeout, shortWait time.Duration
}

// newClient returns a client with the token and certificate authorities of cfg. It makes no request.
func newClient(cfg Config, opts Options) (*client, error) {
	token := strings.TrimSpace(string(cfg.Token))
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fault.Invalid("the forge token has a space or a character outside ASCII: copy it again from the forge")
	}
	transport, err := newTransport(cfg.CAFile)
	if err != nil {
		return nil, err
	}
	c := &client{
		api:           opts.APIURL,
		web:           opts.WebURL,
		apiHint:       opts.URLHint,
		scheme:        opts.AuthScheme,
		headers:       http.Header{"User-Agent": {"forgegate"}, "Accept": {"application/json"}},
		sizeParameter: opts.PageSizeParameter,
		token:         Credential(token),
		caFile:        cfg.CAFile,
		transport:     transport,
		slots:         make(chan struct{}, maxInFlight),
		timeout:       answerTimeout,
		shortWait:     shortWait,
	}
	for name, value := range opts.Headers {
		c.headers.Set(name, value)
	}
	if opts.ETags {
		c.etags = newETags()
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

// call sends q and decodes the answer into out, which may be nil.
func (c *client) call(ctx context.Context, q request, out any) error {
	_, err := c.do(ctx, q, out)
	return err
}

// do is call for those who need the answer's headers.
func (c *client) do(ctx context.Context, q request, out any) (header http.Header, err error) {
	if q.token != "" {
		return c.send(ctx, q, out)
	}
	for renewed := false; ; renewed = true {
		q.token, err = c.credential(ctx, q.repo)
		if err != nil {
			return nil, err
		}
		header, err = c.send(ctx, q, out)
		// An App's token can be revoked early. A 401 has changed nothing, so the request may go again.
		if c.app == nil || q.repo.As != "" || renewed || !Unauthorized(err) {
			return header, err
		}
		c.app.Forget(q.repo)
	}
}

// send repeats q after a short rate limit, and a read once after a passing failure.
func (c *client) send(ctx context.Context, q request, out any) (http.Header, error) {
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Cap() <= 1<<20 {
			buffers.Put(buffer)
		}
	}()
	for attempt := 1; ; attempt++ {
		if err := c.awaitLimit(ctx, q); err != nil {
			return nil, err
		}
		a, err := c.exchange(ctx, q, buffer)
		if err == nil {
			wait, limited := c.noteLimit(q, a)
			switch {
			case limited && attempt < maxAttempts:
				continue
			case limited:
				return nil, c.rateLimited(wait)
			case a.status/100 == 2:
				return a.header, c.decode(q, a, out)
			}
			err = c.refused(ctx, q, a)
		}
		if q.writes || attempt > 1 || !errors.Is(err, errPassing) {
			return nil, err
		}
	}
}

// credential returns the token with which to reach r.
func (c *client) credential(ctx context.Context, r Repo) (Credential, error) {
	switch {
	case r.As != "":
		return r.As, nil
	case c.app != nil:
		return c.app.Token(ctx, r)
	}
	return c.token, nil
}

// exchange sends q once.
func (c *client) exchange(ctx context.Context, q request, buffer *bytes.Buffer) (answer, error) {
	if err := c.acquire(ctx); err != nil {
		return answer{}, err
	}
	defer c.release()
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
	known := c.etags.recall(req)
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return answer{}, c.broken(ctx, q, err, connected.Load())
	}
	defer resp.Body.Close()
	buffer.Reset()
	if _, err := buffer.ReadFrom(io.LimitReader(resp.Body, maxAnswerBytes+1)); err != nil {
		return answer{}, c.broken(ctx, q, err, q.writes && resp.StatusCode/100 != 4)
	}
	if buffer.Len() > maxAnswerBytes {
		return answer{}, lostIf(q.writes, fault.Conflict("the forge's answer about %s is over %d MB: open it on the forge instead", q.subject(), maxAnswerBytes>>20))
	}
	return c.etags.settle(req, known, answer{resp.StatusCode, resp.Header, buffer.Bytes()}), nil
}

func (c *client) build(ctx context.Context, q request) (*http.Request, error) {
	var body io.Reader
	if q.body != nil {
		text, err := json.Marshal(q.body)
		if err != nil {
			return nil, fmt.Errorf("encode the request about %s: %w", q.subject(), err)
		}
		body = bytes.NewReader(text)
	}
	req, err := http.NewRequestWithContext(ctx, q.method, c.address(q.path), body)
	if err != nil {
		return nil, fmt.Errorf("build the request about %s: %w", q.subject(), err)
	}
	req.URL.RawQuery = q.query.Encode()
	maps.Copy(req.Header, c.headers)
	if q.token != "" {
		req.Header["Authorization"] = []string{c.scheme + " " + string(q.token)}
	}
	if body != nil {
		req.Header["Content-Type"] = []string{"application/json"}
	}
	if id := Trace(ctx); id != "" {
		req.Header["X-Request-Id"] = []string{id}
	}
	return req, nil
}

// lenient reads what encoding/json would, in under half its time.
var lenient = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsonv2.MatchCaseInsensitiveNames(true))

func (c *client) decode(q request, a answer, out any) error {
	if a.status == http.StatusNoContent || out == nil && len(a.body) == 0 {
		return nil
	}
	if out == nil {
		out = new(jsontext.Value) // A proxy's sign-in page is a 200 too.
	}
	if jsonv2.Unmarshal(a.body, out, lenient) != nil {
		return lostIf(q.writes, c.notAnAPI())
	}
	return nil
}

// acquire takes one of the forge's slots, so that a forge that hangs holds up only so many calls.
func (c *client) acquire(ctx context.Context) error {
	select {
	case c.slots <- struct{}{}:
		return nil
	default:
	}
	select {
	case c.slots <- struct{}{}:
		return nil
	case <-time.After(c.shortWait):
		return fault.Later(shortWait, "%s is busy with %d other calls from the gate", c.web, cap(c.slots))
	case <-ctx.Done():
		return c.gaveUp(ctx.Err())
	}
}

func (c *client) release() { <-c.slots }
