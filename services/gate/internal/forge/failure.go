package forge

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
)

// errPassing marks a failure after which a read is worth a second try.
var errPassing = errors.New("a passing failure")

// taggedError has the message of err, and errors.Is also matches each of its tags.
type taggedError struct {
	err  error
	tags []error
}

func (e *taggedError) Error() string   { return e.err.Error() }
func (e *taggedError) Unwrap() []error { return append([]error{e.err}, e.tags...) }

func marked(err error, tags ...error) error { return &taggedError{err: err, tags: tags} }

func lostIf(lost bool, err error) error {
	if lost {
		return marked(err, fault.ErrAnswerLost)
	}
	return err
}

// answered reports whether the forge refused with that status, and with those words in any letter case.
func answered(err error, status int, words string) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && e.Status == status && strings.Contains(strings.ToLower(e.Message), words)
}

// wasRefused reports whether the forge's API answered with any 4xx.
func wasRefused(err error) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && e.Status/100 == 4
}

func (c *client) notAnAPI() error {
	return fault.Conflict("%s does not answer as a forge's API: check the forge's URL, which should be %s", c.api, c.apiHint)
}

// gaveUp always wraps DeadlineExceeded, which says that the forge may still be at work.
func (c *client) gaveUp(cause error) error {
	if errors.Is(cause, context.Canceled) {
		return marked(fault.New(codes.Canceled, "the call ended before %s answered", c.web), cause, context.DeadlineExceeded)
	}
	return marked(fault.Later(shortWait, "%s did not answer in time", c.web), context.DeadlineExceeded)
}

// broken explains an exchange that brought no answer.
func (c *client) broken(ctx context.Context, q request, err error, lost bool) error {
	if ctx.Err() != nil {
		return lostIf(lost, c.gaveUp(ctx.Err()))
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fault.Conflict("the certificate of %s is signed by an unknown authority: pass that authority's certificate as --ca-file, or as the forge's ca-file", c.web)
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Conflict("the certificate of %s is not valid (%v): check the forge's URL and its certificate", c.web, bad.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok && !lost {
		return fault.Conflict("%s does not speak HTTPS: check the scheme and port of the forge's URL", c.web)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return fault.Conflict("the host %s does not exist: check the forge's URL", dns.Name)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fault.Later(shortWait, "cannot connect to %s (%v): check the forge's URL and that it is running", c.web, op.Err)
	}
	return lostIf(lost, marked(fault.Later(time.Second, "the connection to %s broke (%s)", c.web, quotable(err.Error(), q.token)), errPassing))
}

var missingScope = regexp.MustCompile(`required[^\[]*\[([a-z: ]+)\]`)

// refused explains an answer that is not a success.
func (c *client) refused(ctx context.Context, q request, a answer) error {
	said, isAPI := complaint(a.body)
	f := &StatusError{Status: a.status, Message: quotable(said, q.token)}
	reason := f.Message
	if reason == "" {
		reason = "HTTP " + fmt.Sprint(a.status)
	}
	switch status := a.status; {
	case status/100 == 3:
		return c.redirected(ctx, q, a)
	case status >= 500:
		tag := errPassing
		if status == http.StatusGatewayTimeout {
			tag = context.DeadlineExceeded
		}
		failed := fault.Later(max(retryAfter(a.header), time.Second), "%s failed on %s (%s)", c.web, q.subject(), reason)
		f.Err = lostIf(q.writes, marked(failed, tag))
	case status == http.StatusUnauthorized:
		f.Err = c.unauthorized(q)
	case status == http.StatusRequestEntityTooLarge:
		f.Err = fault.Invalid("the request about %s is larger than %s accepts: send less text", q.subject(), c.web)
	case !isAPI:
		return c.notAnAPI()
	case status == http.StatusForbidden:
		f.Err = forbidden(q, a.header, reason)
	case status == http.StatusGone:
		f.Err = fault.NotFound("%s is gone: %s", q.subject(), reason)
	case status == http.StatusNotFound:
		f.Err = fault.NotFound("%s was not found, or the forge token cannot see it", q.subject())
	case status == http.StatusBadRequest || status == http.StatusUnprocessableEntity:
		f.Err = fault.Invalid("the forge rejected the request about %s: %s", q.subject(), reason)
	default:
		f.Err = fault.Conflict("the forge refused the request about %s: %s", q.subject(), reason)
	}
	return f
}

func (c *client) unauthorized(q request) error {
	switch {
	case q.repo.As != "":
		return fault.Conflict("%s no longer accepts your sign-in, which has expired or was revoked: sign in again", c.web)
	case c.app != nil:
		return fault.Conflict("%s does not accept the App's credential: check the App's id, its private key and this machine's clock", c.web)
	}
	return fault.Conflict("%s does not accept the gate's token, which is wrong, expired or revoked: give the gate a new one", c.web)
}

func forbidden(q request, header http.Header, reason string) error {
	if scope := missingScope.FindStringSubmatch(reason); scope != nil {
		return fault.Conflict("the forge token lacks the scope %s, which %s needs: make a token that has it", scope[1], q.subject())
	}
	if needs := header.Get("X-Accepted-Github-Permissions"); needs != "" && strings.Contains(reason, "not accessible") {
		return fault.Conflict("the forge token lacks the permission %s, which %s needs: grant it on GitHub", quotable(needs, q.token), q.subject())
	}
	return fault.Conflict("the forge does not let this token use %s (%s): check its account's access", q.subject(), reason)
}

var movedTo = regexp.MustCompile(`/repos/([\w.-]+/[\w.-]+)|(/repositories/\d+)`)

// redirected tells a renamed repository from a moved issue and from a wrong URL.
func (c *client) redirected(ctx context.Context, q request, a answer) error {
	target, err := url.Parse(a.header.Get("Location"))
	if err != nil {
		return c.notAnAPI()
	}
	to := movedTo.FindStringSubmatch(target.Path)
	if q.repo.Name == "" || to == nil || strings.EqualFold(to[1], q.repo.String()) {
		shown := url.URL{Scheme: target.Scheme, Host: target.Host, Path: strings.TrimSuffix(target.Path, q.path)}
		return fault.Conflict("%s redirects to %s, and the gate follows no redirect: check the forge's URL", c.api, quotable(shown.String(), q.token))
	}
	if to[1] != "" {
		return &MovedError{To: to[1]}
	}
	// GitHub gives only an id, and redirects for a transferred issue or a renamed branch too.
	if q.path != repoPath(q.repo, "") && q.method == http.MethodGet {
		whole := repoGet(q.repo, "", "")
		whole.token = q.token
		if err := c.call(ctx, whole, nil); err != nil {
			return err
		}
		return fault.NotFound("%s was renamed, or moved to another repository", q.subject())
	}
	lookup := get(q.repo.As, "the repository's new name", to[2])
	lookup.token = q.token
	var moved struct {
		FullName string `json:"full_name"`
	}
	if c.call(ctx, lookup, &moved) != nil {
		return &MovedError{}
	}
	return &MovedError{To: moved.FullName}
}

// complaint reads an error's body. Both forges give a message, and a list of strings or objects.
func complaint(body []byte) (said string, isAPI bool) {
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
func (c *client) Sanitize(text string) string { return quotable(text, c.token) }

// quotable makes a forge's words fit for an error: one short line, without the token.
func quotable(text string, token Credential) string {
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
