package transport_test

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
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/forgejo"
	"forgegate/services/gate/internal/forge/forgetest"
	"forgegate/services/gate/internal/forge/github"
	"forgegate/services/gate/internal/forge/transport"
)

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestAddresses(t *testing.T) {
	for _, c := range []struct {
		open                   forgetest.Opener
		url, api, web, graphQL string
	}{
		{github.Open, "", "https://api.github.com", "https://github.com", "https://api.github.com/graphql"},
		{github.Open, "https://GitHub.com/", "https://api.github.com", "https://github.com", "https://api.github.com/graphql"},
		{github.Open, "https://api.acme.ghe.com", "https://api.acme.ghe.com", "https://acme.ghe.com", "https://api.acme.ghe.com/graphql"},
		{github.Open, "https://git.example/api/v3/", "https://git.example/api/v3", "https://git.example", "https://git.example/api/graphql"},
		{forgejo.Open, " https://example.com/git// ", "https://example.com/git/api/v1", "https://example.com/git", ""},
		{forgejo.Open, "https://example.com/api/v1", "https://example.com/api/v1", "https://example.com", ""},
	} {
		s := forgetest.NewSubject(t, c.open, forge.Config{URL: c.url, Token: "t"}, "acme/app")
		assert.Equal(t, c.api, transport.ClientOf(s.Forge).APIURL())
		assert.Equal(t, c.web+"/acme/app.git", forgetest.Must(s.Remote(t.Context(), s.Target))(t).URL)
		if c.graphQL != "" {
			assert.Equal(t, c.graphQL, transport.ClientOf(s.Forge).GraphQLURL())
		}
	}
}

func TestFailuresAreNamed(t *testing.T) {
	echo := `{"message":"no: ` + forgetest.StubToken + ` ` + transport.BasicAuth(forgetest.StubToken) + `\u001b[2J"}`
	cutShort := forgetest.Reply(201, `{"number":`, "Content-Length", "100")
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		code    codes.Code
		words   string
		lost    bool
		reads   int32
	}{
		"expired":      {forgetest.Reply(401, echo), codes.FailedPrecondition, "expired or revoked", false, 1},
		"forbidden":    {forgetest.Reply(403, echo), codes.FailedPrecondition, "no: [hidden] [hidden]", false, 1},
		"permission":   {forgetest.Reply(403, `{"message":"Resource not accessible by integration"}`, "X-Accepted-GitHub-Permissions", "issues=write"), codes.FailedPrecondition, "permission issues=write", false, 1},
		"invalid":      {forgetest.Reply(422, `{"message":"Validation Failed","errors":[{"field":"title","code":"missing"},"too long"]}`), codes.InvalidArgument, "Validation Failed title missing too long", false, 1},
		"too large":    {forgetest.Reply(413, "<html>"), codes.InvalidArgument, "send less", false, 1},
		"a web page":   {forgetest.Reply(404, "<html>"), codes.FailedPrecondition, "check the forge's URL", false, 1},
		"to sign-in":   {forgetest.Reply(302, "", "Location", "https://me:"+"pw@sso.example/login?token=x"), codes.FailedPrecondition, "redirects to https://sso.example/login,", false, 1},
		"to https":     {forgetest.Reply(308, "", "Location", "https://forge.example/repos/acme/app/issues"), codes.FailedPrecondition, "follows no redirect", false, 1},
		"sign-in page": {forgetest.Reply(200, "<html>"), codes.FailedPrecondition, "check the forge's URL", true, 1},
		"server error": {forgetest.Reply(500, echo), codes.Unavailable, "failed on", true, 2},
		"gateway":      {forgetest.Reply(504, "<html>"), codes.Unavailable, "HTTP 504", true, 1},
		"hung up":      {hangUp, codes.Unavailable, "broke", true, 2},
		"cut short":    {cutShort, codes.Unavailable, "broke", true, 2},
		"endless":      {forgetest.Reply(200, strings.Repeat(" ", transport.MaxAnswerBytes+1)), codes.FailedPrecondition, "over 32 MB", true, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, requests := forgetest.Stub(t, github.Open, c.handler)
			_, readErr := s.Issue(t.Context(), s.Target, 1)
			assert.NotErrorIs(t, readErr, fault.ErrAnswerLost)
			assert.Equal(t, c.reads, requests.Swap(0))
			_, writeErr := s.CreateIssue(t.Context(), s.Target, &pb.NewIssue{Title: "x"})
			assert.Equal(t, c.lost, errors.Is(writeErr, fault.ErrAnswerLost))
			assert.Equal(t, name == "gateway", errors.Is(writeErr, context.DeadlineExceeded))
			assert.Equal(t, name == "server error", forge.Finished(writeErr))
			assert.EqualValues(t, 1, requests.Load())
			for _, err := range []error{readErr, writeErr} {
				forgetest.RequireFault(t, err, c.code, c.words)
				assert.NotContains(t, err.Error(), forgetest.StubToken)
				assert.NotContains(t, err.Error(), "\x1b")
			}
		})
	}
}

func TestLookUpsThatGuardNeverFailOpen(t *testing.T) {
	for _, open := range []forgetest.Opener{forgejo.Open, github.Open} {
		for _, handler := range []http.HandlerFunc{forgetest.Reply(500, "{}"), forgetest.Reply(401, "{}"), forgetest.Reply(404, "{}"), forgetest.Reply(403, "<html>"), forgetest.Reply(200, "{}")} {
			s, _ := forgetest.Stub(t, open, handler)
			_, existing := s.Protected(t.Context(), s.Target, "b", true)
			_, planned := s.Protected(t.Context(), s.Target, "b", false)
			_, merges := s.AutoMerges(t.Context(), s.Target, "b")
			_, repo := s.Repo(t.Context(), s.Target)
			_, found := s.FindIssue(t.Context(), s.Target, &pb.NewIssue{}, forge.Marker{Text: "op", Since: time.Now()})
			assert.NotContains(t, []error{existing, planned, merges, repo, found}, nil)
		}
	}
}

func TestWriteOnAReusedConnectionIsNotReplayed(t *testing.T) {
	s, requests := forgetest.Stub(t, github.Open, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			hangUp(w, r)
		}
		forgetest.Reply(200, "{}")(w, r)
	})
	forgetest.Must(s.Issue(t.Context(), s.Target, 1))(t)
	_, err := s.CreateIssue(t.Context(), s.Target, &pb.NewIssue{})
	require.ErrorIs(t, err, fault.ErrAnswerLost)
	assert.EqualValues(t, 2, requests.Load())
}

func TestUnreachableForgeHasChangedNothing(t *testing.T) {
	secure := httptest.NewUnstartedServer(forgetest.Reply(201, `{"number":7}`))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	plain, stopped := httptest.NewServer(nil), httptest.NewServer(nil)
	defer plain.Close()
	stopped.Close()
	create := func(url, caFile string) (*pb.WriteResult, error) {
		s := forgetest.NewSubject(t, forgejo.Open, forge.Config{URL: url, CAFile: caFile}, "acme/app")
		return s.CreateIssue(t.Context(), s.Target, &pb.NewIssue{})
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
	assert.EqualValues(t, 7, forgetest.Must(create(secure.URL, caFile))(t).GetNumber())
}

func TestHungForge(t *testing.T) {
	arrived := make(chan struct{}, 2)
	s, requests := forgetest.Stub(t, github.Open, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		arrived <- struct{}{}
		<-r.Context().Done()
	})
	transport.ClientOf(s.Forge).SetSlots(1, time.Millisecond)
	ctx, cancel := context.WithCancel(t.Context())
	first := make(chan error)
	go func() {
		_, err := s.CreateIssue(ctx, s.Target, &pb.NewIssue{})
		first <- err
	}()
	<-arrived
	_, err := s.CreateIssue(t.Context(), s.Target, &pb.NewIssue{})
	forgetest.RequireFault(t, err, codes.Unavailable, "is busy")
	assert.NotErrorIs(t, err, fault.ErrAnswerLost)
	assert.EqualValues(t, 1, requests.Load())
	cancel()
	err = <-first
	assert.ErrorIs(t, err, fault.ErrAnswerLost)
	assert.ErrorIs(t, err, context.DeadlineExceeded)

	transport.ClientOf(s.Forge).SetTimeout(50 * time.Millisecond)
	_, err = s.Issue(t.Context(), s.Target, 1)
	forgetest.RequireFault(t, err, codes.Unavailable, "did not answer in time")
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestConnectionsAreKept(t *testing.T) {
	const callers = 64
	var connections atomic.Int32
	var together sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		together.Done()
		together.Wait()
		forgetest.Reply(200, "{}")(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	s := forgetest.NewSubject(t, github.Open, forge.Config{URL: server.URL}, "acme/app")
	for range 3 {
		together.Add(callers)
		var round sync.WaitGroup
		for range callers {
			round.Go(func() {
				_, err := s.Issue(t.Context(), s.Target, 1)
				assert.NoError(t, err)
			})
		}
		round.Wait()
	}
	assert.EqualValues(t, callers, connections.Load())
}

func TestRequestsAreEscapedAndTraced(t *testing.T) {
	seen := make(chan *http.Request, 1)
	s, _ := forgetest.Stub(t, forgejo.Open, func(w http.ResponseWriter, r *http.Request) {
		seen <- r
		forgetest.Reply(404, "{}")(w, r)
	})
	_, _ = s.Protected(forge.WithTrace(t.Context(), "trace-1"), forge.Repo{Owner: "a/b", Name: "..", As: "mine"}, "x?sudo=root#/../y", true)
	r := <-seen
	assert.Equal(t, "/api/v1/repos/a%2Fb/%2E%2E/branches/x%3Fsudo=root%23/%2E%2E/y", r.RequestURI)
	assert.Equal(t, "trace-1", r.Header.Get("X-Request-Id"))
	assert.Equal(t, "token mine", r.Header.Get("Authorization"))
	_, _ = s.Issues(t.Context(), s.Target, forge.IssueFilter{Assignee: "a&sudo=root"}, 1)
	assert.Equal(t, "a&sudo=root", (<-seen).URL.Query().Get("assigned_by"))
}

func TestPagesShorterThanAskedFor(t *testing.T) {
	s, requests := forgetest.Stub(t, forgejo.Open, func(w http.ResponseWriter, r *http.Request) {
		forgetest.Reply(200, fmt.Sprintf(`[{"title":%q}]`, r.FormValue("page")), "X-Total-Count", "3")(w, r)
	})
	assert.Len(t, forgetest.Must(s.Milestones(t.Context(), s.Target, "open"))(t), 3)
	assert.EqualValues(t, 3, requests.Load())

	s, _ = forgetest.Stub(t, forgejo.Open, forgetest.Reply(200, "[{}]", "Link", `<http://elsewhere.invalid>; rel="next"`))
	_, err := s.Milestones(t.Context(), s.Target, "open")
	forgetest.RequireFault(t, err, codes.FailedPrecondition, "runs past 200 pages")
}
