package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
)

// errTransient tags a failure after which a read is worth a second try.
var errTransient = errors.New("a transient failure")

// taggedError has the message of err, and errors.Is also matches each of its tags.
type taggedError struct {
	err  error
	tags []error
}

func (e *taggedError) Error() string   { return e.err.Error() }
func (e *taggedError) Unwrap() []error { return append([]error{e.err}, e.tags...) }

func withTags(err error, tags ...error) error { return &taggedError{err: err, tags: tags} }

func answerLostIf(lost bool, err error) error {
	if lost {
		return withTags(err, fault.ErrAnswerLost)
	}
	return err
}

// HasStatus reports whether the forge answered with that status, and with a message that contains
// words. The message may be in any letter case, words must be in lower case, and "" matches any message.
func HasStatus(err error, status int, words string) bool {
	e, ok := errors.AsType[*forge.StatusError](err)
	return ok && e.Status == status && strings.Contains(strings.ToLower(e.Message), words)
}

// IsClientError reports whether the forge's API answered with any 4xx.
func IsClientError(err error) bool {
	e, ok := errors.AsType[*forge.StatusError](err)
	return ok && e.Status/100 == 4
}

// NotAnAPIError is the error for an answer that cannot have come from a forge's API.
func (c *Client) NotAnAPIError() error {
	return fault.Conflict("%s does not answer as a forge's API: check the forge's URL, which should be %s", c.apiURL, c.urlHint)
}

// ContextError is the error for a call that was cancelled or timed out. Either way it wraps
// context.DeadlineExceeded, which tells the gate that the forge may still be working on the request.
func (c *Client) ContextError(cause error) error {
	if errors.Is(cause, context.Canceled) {
		return withTags(fault.New(codes.Canceled, "the call ended before %s answered", c.webURL), cause, context.DeadlineExceeded)
	}
	return withTags(fault.Later(shortWait, "%s did not answer in time", c.webURL), context.DeadlineExceeded)
}

// connectionError explains a request that got no answer. lost is set if a write may have reached the forge.
func (c *Client) connectionError(ctx context.Context, q Request, err error, lost bool) error {
	if ctx.Err() != nil {
		return answerLostIf(lost, c.ContextError(ctx.Err()))
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fault.Conflict("the certificate of %s is signed by an unknown authority: pass that authority's certificate as --ca-file, or as the forge's ca-file", c.webURL)
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Conflict("the certificate of %s is not valid (%v): check the forge's URL and its certificate", c.webURL, bad.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok && !lost {
		return fault.Conflict("%s does not speak HTTPS: check the scheme and port of the forge's URL", c.webURL)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return fault.Conflict("the host %s does not exist: check the forge's URL", dns.Name)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fault.Later(shortWait, "cannot connect to %s (%v): check the forge's URL and that it is running", c.webURL, op.Err)
	}
	return answerLostIf(lost, withTags(fault.Later(time.Second, "the connection to %s broke (%s)", c.webURL, sanitize(err.Error(), q.Token)), errTransient))
}

var missingScope = regexp.MustCompile(`required[^\[]*\[([a-z: ]+)\]`)

// statusError explains an answer that is not a success.
func (c *Client) statusError(ctx context.Context, q Request, a answer) error {
	message, isAPI := errorMessage(a.body)
	e := &forge.StatusError{Status: a.status, Message: sanitize(message, q.Token)}
	reason := e.Message
	if reason == "" {
		reason = fmt.Sprint("HTTP ", a.status)
	}
	switch status := a.status; {
	case status/100 == 3:
		return c.redirectError(ctx, q, a)
	case status >= 500:
		tag := errTransient
		if status == http.StatusGatewayTimeout {
			tag = context.DeadlineExceeded
		}
		failed := fault.Later(max(retryAfter(a.header), time.Second), "%s failed on %s (%s)", c.webURL, q.Subject(), reason)
		e.Err = answerLostIf(q.writes, withTags(failed, tag))
	case status == http.StatusUnauthorized:
		e.Err = c.unauthorizedError(q)
	case status == http.StatusRequestEntityTooLarge:
		e.Err = fault.Invalid("the request about %s is larger than %s accepts: send less text", q.Subject(), c.webURL)
	case !isAPI:
		return c.NotAnAPIError()
	case status == http.StatusForbidden:
		e.Err = forbiddenError(q, a.header, reason)
	case status == http.StatusGone:
		e.Err = fault.NotFound("%s is gone: %s", q.Subject(), reason)
	case status == http.StatusNotFound:
		e.Err = fault.NotFound("%s was not found, or the forge token cannot see it", q.Subject())
	case status == http.StatusBadRequest || status == http.StatusUnprocessableEntity:
		e.Err = fault.Invalid("the forge rejected the request about %s: %s", q.Subject(), reason)
	default:
		e.Err = fault.Conflict("the forge refused the request about %s: %s", q.Subject(), reason)
	}
	return e
}

func (c *Client) unauthorizedError(q Request) error {
	switch {
	case q.Repo.As != "":
		return fault.Conflict("%s no longer accepts your sign-in, which has expired or was revoked: sign in again", c.webURL)
	case c.App != nil:
		return fault.Conflict("%s does not accept the App's credential: check the App's id, its private key and this machine's clock", c.webURL)
	}
	return fault.Conflict("%s does not accept the gate's token, which is wrong, expired or revoked: give the gate a new one", c.webURL)
}

func forbiddenError(q Request, header http.Header, reason string) error {
	if scope := missingScope.FindStringSubmatch(reason); scope != nil {
		return fault.Conflict("the forge token lacks the scope %s, which %s needs: make a token that has it", scope[1], q.Subject())
	}
	if needs := header.Get("X-Accepted-Github-Permissions"); needs != "" && strings.Contains(reason, "not accessible") {
		return fault.Conflict("the forge token lacks the permission %s, which %s needs: grant it on GitHub", sanitize(needs, q.Token), q.Subject())
	}
	return fault.Conflict("the forge does not let this token use %s (%s): check its account's access", q.Subject(), reason)
}

var movedTo = regexp.MustCompile(`/repos/([\w.-]+/[\w.-]+)|(/repositories/\d+)`)

// redirectError works out whether a redirect means a renamed repository, a moved issue or a wrong URL.
func (c *Client) redirectError(ctx context.Context, q Request, a answer) error {
	target, err := url.Parse(a.header.Get("Location"))
	if err != nil {
		return c.NotAnAPIError()
	}
	to := movedTo.FindStringSubmatch(target.Path)
	if q.Repo.Name == "" || to == nil || strings.EqualFold(to[1], q.Repo.String()) {
		shown := url.URL{Scheme: target.Scheme, Host: target.Host, Path: strings.TrimSuffix(target.Path, q.Path)}
		return fault.Conflict("%s redirects to %s, and the gate follows no redirect: check the forge's URL", c.apiURL, sanitize(shown.String(), q.Token))
	}
	if to[1] != "" {
		return &forge.MovedError{To: to[1]}
	}
	// GitHub gives only an id, and redirects for a transferred issue or a renamed branch too.
	if q.Path != repoPath(q.Repo, "") && q.Method == http.MethodGet {
		repo := Get(q.Repo, "", "")
		repo.Token = q.Token
		if err := c.Call(ctx, repo, nil); err != nil {
			return err
		}
		return fault.NotFound("%s was renamed, or moved to another repository", q.Subject())
	}
	lookup := GetGlobal(q.Repo.As, "the repository's new name", to[2])
	lookup.Token = q.Token
	var moved struct {
		FullName string `json:"full_name"`
	}
	if c.Call(ctx, lookup, &moved) != nil {
		return &forge.MovedError{}
	}
	return &forge.MovedError{To: moved.FullName}
}

// errorMessage reads an error's body. Both forges give a message, and a list of strings or objects.
func errorMessage(body []byte) (message string, isAPI bool) {
	var parsed struct {
		Message string            `json:"message"`
		Errors  []json.RawMessage `json:"errors"`
	}
	if json.Unmarshal(body, &parsed) != nil {
		return "", len(body) == 0
	}
	parts := []string{parsed.Message}
	for _, raw := range parsed.Errors {
		var detail struct{ Message, Field, Code string }
		if json.Unmarshal(raw, &detail) == nil || json.Unmarshal(raw, &detail.Message) == nil {
			parts = append(parts, detail.Message, detail.Field, strings.TrimPrefix(detail.Code, "custom"))
		}
	}
	return strings.Join(parts, " "), true
}

// Sanitize makes a text from the forge safe to show: one short line, without the gate's token.
func (c *Client) Sanitize(text string) string { return sanitize(text, c.token) }

// sanitize makes a forge's text safe to quote in an error: one short line, with the token masked.
func sanitize(text string, token forge.Credential) string {
	if token != "" {
		for _, form := range []string{string(token), url.QueryEscape(string(token)), basicAuth(token)} {
			text = strings.ReplaceAll(text, form, token.String())
		}
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r == 0x7f }), " ")
	if len(text) > 400 {
		text = text[:400] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
