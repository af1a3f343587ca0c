package forge

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// The suite needs these in its repository, and makes them where it can.
var suiteLabels = []string{"forgegate", "forgegate: a/b, c?"}

const suiteMilestone = "forgegate"

// subject is a back end and a repository that a test may write to.
type subject struct {
	Forge
	api    *API
	repo   Repo
	github bool
	// clone is a work tree of the repository, made on first use.
	clone string
}

func newSubject(t testing.TB, cfg Config, name string) *subject {
	t.Helper()
	f, err := Open(cfg)
	require.NoError(t, err)
	s := &subject{Forge: f}
	s.repo.Owner, s.repo.Name, _ = strings.Cut(name, "/")
	switch f := f.(type) {
	case *github:
		s.api, s.github = f.API, true
	case *forgejo:
		s.api = f.API
	}
	t.Cleanup(s.api.transport.CloseIdleConnections)
	return s
}

var readme = map[string]string{"README.md": "# App\n"}

// onGitea makes a repository in a new organisation.
func onGitea(t *testing.T) (*subject, *rig.GiteaServer) {
	g, org := rig.Gitea(t), rig.Unique("org")
	g.Org(t, org, rig.Admin)
	name := g.Repo(t, rig.Repo{Owner: org, Name: "app", Files: readme})
	return newSubject(t, Config{Kind: "forgejo", URL: g.URL + "/", Token: Credential(g.Token)}, name), g
}

func onPractice(t *testing.T) (*subject, *rig.PracticeServer, *practice.Repository) {
	p := rig.Practice(t)
	repo := p.Repo(t, practice.Repo{Owner: "acme", Name: "app", Files: readme, Labels: suiteLabels, Milestones: []string{suiteMilestone}})
	return newSubject(t, Config{Kind: "github", URL: p.APIURL, Token: Credential(p.Token)}, "acme/app"), p, repo
}

// must unwraps a result that a test cannot go on without: must(f())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func unique(prefix string) string { return prefix + strings.ToLower(rand.Text()[:10]) }

func (s *subject) label(t *testing.T, name string) *pb.Label {
	labels := must(s.Labels(t.Context(), s.repo))(t)
	if i := slices.Index(LabelNames(labels), name); i >= 0 {
		return labels[i]
	}
	var made Label
	require.NoError(t, s.api.Call(t.Context(), Get(s.repo, "a label", "/labels").Post(object{"name": name, "color": "cccccc"}), &made))
	return made.Proto()
}

func (s *subject) milestone(t *testing.T) *pb.Milestone {
	find := func() *pb.Milestone {
		for _, m := range must(s.Milestones(t.Context(), s.repo))(t) {
			if m.GetTitle() == suiteMilestone {
				return m
			}
		}
		return nil
	}
	if find() == nil {
		require.NoError(t, s.api.Call(t.Context(), Get(s.repo, "a milestone", "/milestones").Post(object{"title": suiteMilestone}), nil))
	}
	return find()
}

// git runs git with nothing but what Remote gives.
func (s *subject) git(t *testing.T, args ...string) string {
	t.Helper()
	remote := must(s.Remote(t.Context(), s.repo))(t)
	cmd := rig.GitCommand(s.clone, args...)
	cmd.Env = append(cmd.Env, "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: "+string(remote.Authorization),
		"GIT_CONFIG_KEY_1=remote.forge.url", "GIT_CONFIG_VALUE_1="+remote.URL)
	if remote.CAFile != "" {
		cmd.Env = append(cmd.Env, "GIT_SSL_CAINFO="+remote.CAFile)
	}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

// branches pushes a copy of the default branch as base, and the heads with one more file. It returns their commit.
func (s *subject) branches(t *testing.T, base string, heads ...string) string {
	s.clone = t.TempDir()
	s.git(t, "init")
	s.git(t, "pull", "forge", "HEAD")
	require.NoError(t, os.WriteFile(filepath.Join(s.clone, "new file.txt"), []byte("one\ntwo\nthree\n"), 0o600))
	s.git(t, "add", ".")
	s.git(t, "commit", "-m", "Add a file for "+base)
	push := []string{"push", "forge", "HEAD~:refs/heads/" + base}
	for _, head := range heads {
		push = append(push, "HEAD:refs/heads/"+head)
	}
	s.git(t, push...)
	return s.git(t, "rev-parse", "HEAD")
}
