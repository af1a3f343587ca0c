package forge

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

const stubToken = "s3cret+t0ken/value"

// stub is a back end whose forge is the handler. It counts the requests.
func stub(t testing.TB, kind string, handler http.HandlerFunc) (*subject, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return newSubject(t, Config{Kind: kind, URL: server.URL, Token: stubToken}, "acme/app"), &requests
}

// reply answers with a status, a body, and headers as name and value in turn.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestOpenRefusesBadConfig(t *testing.T) {
	notPEM := filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, os.WriteFile(notPEM, []byte("hello"), 0o600))
	for want, cfg := range map[string]Config{
		"is not known":         {Kind: "gitlab", URL: "https://forge.example"},
		"not a web address":    {Kind: "forgejo", URL: "forge.example"},
		"write it as https://": {Kind: "forgejo", URL: "https://me:hunter2%zz@forge.example"},
		"user name or passw":   {Kind: "forgejo", URL: "https://me:hunter2@forge.example"},
		`"?" or "#"`:           {Kind: "github", URL: "https://forge.example/?token=hunter2"},
		"copy it again":        {Kind: "github", Token: "hunter2\nX-Evil: 1"},
		"cannot read the forg": {Kind: "github", CAFile: notPEM + ".missing"},
		"holds no certificate": {Kind: "github", CAFile: notPEM},
		"needs both its id":    {Kind: "github", AppID: 1},
		"not an RSA private":   {Kind: "github", AppID: 1, AppKey: "hunter2"},
		"only GitHub has Apps": {Kind: "forgejo", URL: "https://forge.example", AppID: 1},
	} {
		_, err := Open(cfg)
		requireFault(t, err, codes.InvalidArgument, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ kind, url, api, web, graphQL string }{
		{"github", "", "https://api.github.com", "https://github.com", "https://api.github.com/graphql"},
		{"GitHub", "https://GitHub.com/", "https://api.github.com", "https://github.com", "https://api.github.com/graphql"},
		{"github", "https://api.acme.ghe.com", "https://api.acme.ghe.com", "https://acme.ghe.com", "https://api.acme.ghe.com/graphql"},
		{"github", "https://git.example/api/v3/", "https://git.example/api/v3", "https://git.example", "https://git.example/api/graphql"},
		{"forgejo", " https://example.com/git// ", "https://example.com/git/api/v1", "https://example.com/git", ""},
		{"gitea", "https://example.com/api/v1", "https://example.com/api/v1", "https://example.com", ""},
	} {
		s := newSubject(t, Config{Kind: c.kind, URL: c.url, Token: "t"}, "acme/app")
		assert.Equal(t, c.api, s.api.apiURL)
		assert.Equal(t, c.web+"/acme/app.git", must(s.Remote(t.Context(), s.repo))(t).URL)
		if s.github {
			assert.Equal(t, c.graphQL, s.api.urlOf(graphQLPath))
		}
	}
}

func TestFailuresAreNamed(t *testing.T) {
	echo := `{"message":"no: ` + stubToken + ` ` + basicAuth(stubToken) + `\u001b[2J"}`
	cutShort := reply(201, `{"number":`, "Content-Length", "100")
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		code    codes.Code
		words   string
		lost    bool
		reads   int32
	}{
		"expired":      {reply(401, echo), codes.FailedPrecondition, "expired or revoked", false, 1},
		"forbidden":    {reply(403, echo), codes.FailedPrecondition, "no: [hidden] [hidden]", false, 1},
		"permission":   {reply(403, `{"message":"Resource not accessible by integration"}`, "X-Accepted-GitHub-Permissions", "issues=write"), codes.FailedPrecondition, "permission issues=write", false, 1},
		"invalid":      {reply(422, `{"message":"Validation Failed","errors":[{"field":"title","code":"missing"},"too long"]}`), codes.InvalidArgument, "Validation Failed title missing too long", false, 1},
		"too large":    {reply(413, "<html>"), codes.InvalidArgument, "send less", false, 1},
		"a web page":   {reply(404, "<html>"), codes.FailedPrecondition, "check the forge's URL", false, 1},
		"to sign-in":   {reply(302, "", "Location", "https://me:"+"pw@sso.example/login?token=x"), codes.FailedPrecondition, "redirects to https://sso.example/login,", false, 1},
		"to https":     {reply(308, "", "Location", "https://forge.example/repos/acme/app/issues"), codes.FailedPrecondition, "follows no redirect", false, 1},
		"sign-in page": {reply(200, "<html>"), codes.FailedPrecondition, "check the forge's URL", true, 1},
		"server error": {reply(500, echo), codes.Unavailable, "failed on", true, 2},
		"gateway":      {reply(504, "<html>"), codes.Unavailable, "HTTP 504", true, 1},
		"hung up":      {hangUp, codes.Unavailable, "broke", true, 2},
		"cut short":    {cutShort, codes.Unavailable, "broke", true, 2},
		"endless":      {reply(200, strings.Repeat(" ", maxAnswerBytes+1)), codes.FailedPrecondition, "over 32 MB", true, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, requests := stub(t, "github", c.handler)
			_, readErr := s.Issue(t.Context(), s.repo, 1)
			assert.NotErrorIs(t, readErr, fault.ErrAnswerLost)
			assert.Equal(t, c.reads, requests.Swap(0))
			_, writeErr := s.CreateIssue(t.Context(), s.repo, &pb.NewIssue{Title: "x"})
			assert.Equal(t, c.lost, errors.Is(writeErr, fault.ErrAnswerLost))
			assert.Equal(t, name == "gateway", errors.Is(writeErr, context.DeadlineExceeded))
			assert.Equal(t, name == "server error", Finished(writeErr))
			assert.EqualValues(t, 1, requests.Load())
			for _, err := range []error{readErr, writeErr} {
				requireFault(t, err, c.code, c.words)
				assert.NotContains(t, err.Error(), stubToken)
				assert.NotContains(t, err.Error(), "\x1b")
			}
		})
	}
}

func TestLookUpsThatGuardNeverFailOpen(t *testing.T) {
	for _, kind := range []string{"forgejo", "github"} {
		for _, handler := range []http.HandlerFunc{reply(500, "{}"), reply(401, "{}"), reply(404, "{}"), reply(403, "<html>"), reply(200, "{}")} {
			s, _ := stub(t, kind, handler)
			_, existing := s.Protected(t.Context(), s.repo, "b", true)
			_, planned := s.Protected(t.Context(), s.repo, "b", false)
			_, merges := s.AutoMerges(t.Context(), s.repo, "b")
			_, repo := s.Repo(t.Context(), s.repo)
			_, found := s.FindIssue(t.Context(), s.repo, &pb.NewIssue{}, Marker{Text: "op", Since: time.Now()})
			assert.NotContains(t, []error{existing, planned, merges, repo, found}, nil)
		}
	}
}

func TestWriteOnAReusedConnectionIsNotReplayed(t *testing.T) {
	s, requests := stub(t, "github", func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			hangUp(w, r)
		}
		reply(200, "{}")(w, r)
	})
	must(s.Issue(t.Context(), s.repo, 1))(t)
	_, err := s.CreateIssue(t.Context(), s.repo, &pb.NewIssue{})
	require.ErrorIs(t, err, fault.ErrAnswerLost)
	assert.EqualValues(t, 2, requests.Load())
}

func TestUnreachableForgeHasChangedNothing(t *testing.T) {
	secure := httptest.NewUnstartedServer(reply(201, `{"number":7}`))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	plain, stopped := httptest.NewServer(nil), httptest.NewServer(nil)
	defer plain.Close()
	stopped.Close()
	create := func(url, caFile string) (*pb.WriteResult, error) {
		s := newSubject(t, Config{Kind: "forgejo", URL: url, CAFile: caFile}, "acme/app")
		return s.CreateIssue(t.Context(), s.repo, &pb.NewIssue{})
	}
	for url, want := range map[string]string{
		secure.URL: "unknown authority", stopped.URL: "cannot connect", strings.Replace(plain.URL, "http", "https", 1): "does not speak HTTPS",
	} {
		_, err := create(url, "")
		require.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, fault.ErrAnswerLost)
	}
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, []byte("\ufeff"+strings.ReplaceAll(certificate, "\n", "\r\n")), 0o600))
	assert.EqualValues(t, 7, must(create(secure.URL, caFile))(t).GetNumber())
}

func TestHungForge(t *testing.T) {
	arrived := make(chan struct{}, 2)
	s, requests := stub(t, "github", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		arrived <- struct{}{}
		<-r.Context().Done()
	})
	s.api.slots, s.api.shortWait = make(chan struct{}, 1), time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	first := make(chan error)
	go func() {
		_, err := s.CreateIssue(ctx, s.repo, &pb.NewIssue{})
		first <- err
	}()
	<-arrived
	_, err := s.CreateIssue(t.Context(), s.repo, &pb.NewIssue{})
	requireFault(t, err, codes.Unavailable, "is busy")
	assert.NotErrorIs(t, err, fault.ErrAnswerLost)
	assert.EqualValues(t, 1, requests.Load())
	cancel()
	err = <-first
	assert.ErrorIs(t, err, fault.ErrAnswerLost)
	assert.ErrorIs(t, err, context.DeadlineExceeded)

	s.api.timeout = 50 * time.Millisecond
	_, err = s.Issue(t.Context(), s.repo, 1)
	requireFault(t, err, codes.Unavailable, "did not answer in time")
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestConnectionsAreKept(t *testing.T) {
	const callers = 64
	var connections atomic.Int32
	var together sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		together.Done()
		together.Wait()
		reply(200, "{}")(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	s := newSubject(t, Config{Kind: "github", URL: server.URL}, "acme/app")
	for range 3 {
		together.Add(callers)
		var round sync.WaitGroup
		for range callers {
			round.Go(func() {
				_, err := s.Issue(t.Context(), s.repo, 1)
				assert.NoError(t, err)
			})
		}
		round.Wait()
	}
	assert.EqualValues(t, callers, connections.Load())
}

func TestRequestsAreEscapedAndTraced(t *testing.T) {
	seen := make(chan *http.Request, 1)
	s, _ := stub(t, "forgejo", func(w http.ResponseWriter, r *http.Request) {
		seen <- r
		reply(404, "{}")(w, r)
	})
	_, _ = s.Protected(WithTrace(t.Context(), "trace-1"), Repo{Owner: "a/b", Name: "..", As: "mine"}, "x?sudo=root#/../y", true)
	r := <-seen
	assert.Equal(t, "/api/v1/repos/a%2Fb/%2E%2E/branches/x%3Fsudo=root%23/%2E%2E/y", r.RequestURI)
	assert.Equal(t, "trace-1", r.Header.Get("X-Request-Id"))
	assert.Equal(t, "token mine", r.Header.Get("Authorization"))
	_, _ = s.Issues(t.Context(), s.repo, IssueFilter{Query: "a&sudo=root"}, 1)
	assert.Equal(t, "a&sudo=root", (<-seen).URL.Query().Get("q"))
}

func TestPagesShorterThanAskedFor(t *testing.T) {
	s, requests := stub(t, "forgejo", func(w http.ResponseWriter, r *http.Request) {
		reply(200, fmt.Sprintf(`[{"title":%q}]`, r.FormValue("page")), "X-Total-Count", "3")(w, r)
	})
	assert.Len(t, must(s.Milestones(t.Context(), s.repo))(t), 3)
	assert.EqualValues(t, 3, requests.Load())

	s, _ = stub(t, "forgejo", reply(200, "[{}]", "Link", `<http://elsewhere.invalid>; rel="next"`))
	_, err := s.Milestones(t.Context(), s.repo)
	requireFault(t, err, codes.FailedPrecondition, "runs past 200 pages")
}
