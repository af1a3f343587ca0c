package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"forgegate/tests/rig"
)

// repo is a repository on Gitea, reached past the gate as a person who owns it would.
type repo struct {
	t *testing.T
	w *world
	// name is "owner/name".
	name string
}

func (w *world) repo(seed rig.Repo) repo {
	seed.Owner = w.org
	if seed.Name == "" {
		seed.Name = rig.Unique("app")
	}
	return repo{w.t, w, w.gitea.Repo(w.t, seed)}
}

func (w *world) app(files map[string]string, labels ...string) repo {
	if files == nil {
		files = map[string]string{"README.md": "# App\n"}
	}
	return w.repo(rig.Repo{Files: files, Labels: labels})
}

func (r repo) api(method, path string, in, out any) {
	r.t.Helper()
	r.w.gitea.API(r.t, r.w.gitea.Token, method, "/repos/"+r.name+path, in, out)
}

// forgeThing is what the tests read of an issue, pull request, comment or label on the forge.
type forgeThing struct {
	ID                       int64
	Number                   int32
	Name, Title, Body, State string
	Merged                   bool
	Labels                   []forgeThing
	Assignees                []struct{ Login string }
	Milestone                struct{ Title string }
}

func (f forgeThing) labels() (names []string) {
	for _, label := range f.Labels {
		names = append(names, label.Name)
	}
	return names
}

func (r repo) post(path string, in obj) (made forgeThing) {
	r.t.Helper()
	r.api(http.MethodPost, path, in, &made)
	return made
}

func (r repo) get(path string) (found forgeThing) {
	r.t.Helper()
	r.api(http.MethodGet, path, nil, &found)
	return found
}

func (r repo) list(path string) (found []forgeThing) {
	r.t.Helper()
	r.api(http.MethodGet, path, nil, &found)
	return found
}

func (r repo) gitURL() string { return r.w.gitea.GitURL(r.w.gitea.Token, r.name) }

// head returns the commit of a branch on the forge, or "".
func (r repo) head(branch string) string {
	commit, _, _ := strings.Cut(rig.Git(r.t, r.t.TempDir(), "ls-remote", r.gitURL(), "refs/heads/"+branch), "\t")
	return commit
}

// clone is a working copy.
type clone struct {
	t   *testing.T
	dir string
}

func cloneOf(t *testing.T, address string, options ...string) clone {
	t.Helper()
	c := clone{t, t.TempDir()}
	c.git(append(append([]string{"clone", "--quiet"}, options...), address, ".")...)
	return c
}

func (r repo) clone(options ...string) clone { return cloneOf(r.t, r.gitURL(), options...) }

func (c clone) git(args ...string) string {
	c.t.Helper()
	return rig.Git(c.t, c.dir, args...)
}

// refused runs a git command that must fail, and returns what it printed.
func (c clone) refused(args ...string) string {
	c.t.Helper()
	output, err := rig.GitCommand(c.dir, args...).CombinedOutput()
	require.Error(c.t, err, "%s", output)
	return string(output)
}

func (c clone) commit(message string, files map[string]string) string {
	c.t.Helper()
	for name, content := range files {
		path := filepath.Join(c.dir, name)
		require.NoError(c.t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(c.t, os.WriteFile(path, []byte(content), 0o600))
	}
	c.git("add", "--all", "--force")
	c.git("commit", "--quiet", "--message", message)
	return c.git("rev-parse", "HEAD")
}

func (c clone) read(name string) string {
	c.t.Helper()
	data, err := os.ReadFile(filepath.Join(c.dir, name))
	require.NoError(c.t, err)
	return string(data)
}
