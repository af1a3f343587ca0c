package rig

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
)

// A PracticeServer is a practice forge that fails its test when a REST request or answer departs
// from GitHub's own OpenAPI description, or a GraphQL request from its schema.
type PracticeServer struct {
	*practice.Forge
	// Token belongs to Admin, who has push access everywhere.
	Token string
}

var sharedDescription = sync.OnceValues(func() (*description, error) {
	return loadDescription(filepath.Join(nodeModules(), "@octokit", "openapi", "generated", "api.github.com.json"))
})

// Practice starts an empty practice forge that lasts as long as the test.
func Practice(t testing.TB) *PracticeServer {
	t.Helper()
	NodeModules(t)
	d, err := sharedDescription()
	require.NoError(t, err)
	// A handler may outlive its connection, and must not report to a test that has ended.
	var running sync.RWMutex
	forge, err := practice.Start(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if running.TryRLock() {
				defer running.RUnlock()
				d.watch(t, next, w, r)
			}
		})
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = forge.Close() // A git that is still writing can keep a file; the second Close removes it.
		running.Lock()
		assert.NoError(t, forge.Close())
	})
	return &PracticeServer{Forge: forge, Token: forge.AddUser(Admin)}
}

func (d *description) watch(t testing.TB, next http.Handler, w http.ResponseWriter, r *http.Request) {
	path, isREST := strings.CutPrefix(r.URL.EscapedPath(), "/api/v3")
	if !isREST && path != "/api/graphql" {
		next.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client has gone.
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if !isREST {
		if err := checkGraphQL(body); err != nil {
			t.Errorf("a GraphQL request departs from GitHub's schema: %v\n%s", err, body)
		}
		next.ServeHTTP(w, r)
		return
	}
	operation := d.operation(r.Method, path)
	if operation == "" {
		t.Errorf("GitHub does not describe %s %s", r.Method, path)
		http.NotFound(w, r)
		return
	}
	if err := d.checkRequest(operation, r, body); err != nil {
		t.Errorf("the request %s %s departs from GitHub's description: %v", r.Method, r.URL, err)
	}
	answer := httptest.NewRecorder()
	next.ServeHTTP(answer, r)
	if err := d.checkAnswer(operation, answer.Code, answer.Body.Bytes()); err != nil && r.Context().Err() == nil {
		t.Errorf("the answer %d to %s %s departs from GitHub's description: %v", answer.Code, r.Method, r.URL, err)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

// Repo makes a repository.
func (p *PracticeServer) Repo(t testing.TB, seed practice.Repo) *practice.Repository {
	t.Helper()
	repo, err := p.AddRepo(seed)
	require.NoError(t, err)
	return repo
}

// GitURL returns the clone address of owner/name, with the token as its password.
func (p *PracticeServer) GitURL(token, repo string) string { return gitURL(p.URL, token, repo) }

// Call is GiteaProcess.Call for a path below /api/v3.
func (p *PracticeServer) Call(token, method, path string, in, out any) error {
	return call(p.APIURL, token, method, path, in, out)
}

// API is Call for a request that must succeed.
func (p *PracticeServer) API(t testing.TB, token, method, path string, in, out any) {
	t.Helper()
	require.NoError(t, p.Call(token, method, path, in, out))
}
