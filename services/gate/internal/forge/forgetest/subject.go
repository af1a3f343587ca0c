package forgetest

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
	"forgegate/tests/rig"
)

// LabelNames are the labels that the suite needs in its repository. It creates them if they are missing.
var LabelNames = []string{"forgegate", "forgegate: a/b, c?"}

// MilestoneTitle is the milestone that the suite needs. It creates that too.
const MilestoneTitle = "forgegate"

// Readme is the content for a new repository, since the suite needs one commit.
var Readme = map[string]string{"README.md": "# App\n"}

// Subject is a back end under test, and a repository that the test may write to.
type Subject struct {
	forge.Forge
	Target forge.Repo
	// ResolvesThreads tells the suite to expect a resolved thread, rather than a warning.
	ResolvesThreads bool
	// App is the login of the GitHub App that the back end is, if it is one.
	App string
	// clone is a work tree of the repository, made by PushBranches.
	clone string
}

// Opener is the Open function of a back end.
type Opener func(forge.Config) (forge.Forge, error)

// NewSubject opens a back end, with the repository "owner/name" as its target.
func NewSubject(t testing.TB, open Opener, cfg forge.Config, name string) *Subject {
	t.Helper()
	s := &Subject{Forge: Must(open(cfg))(t)}
	s.Target.Owner, s.Target.Name, _ = strings.Cut(name, "/")
	return s
}

// Must unwraps a result that a test cannot go on without: Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func (s *Subject) login(t *testing.T) string {
	if s.App != "" {
		return s.App
	}
	return Must(s.Account(t.Context(), ""))(t).Login
}

// assignee is the back end's own account, unless that is an App, which cannot be assigned.
func (s *Subject) assignee(t *testing.T) string {
	if s.App != "" {
		return Must(s.Assignees(t.Context(), s.Target))(t)[0]
	}
	return s.login(t)
}

func unique(prefix string) string { return prefix + strings.ToLower(rand.Text()[:10]) }

// create posts to a path below the repository, to make what forge.Forge deliberately cannot.
func (s *Subject) create(t *testing.T, path string, body map[string]any, out any) {
	client, ok := s.Forge.(interface {
		Call(context.Context, transport.Request, any) error
	})
	require.True(t, ok, "the back end does not embed a transport.Client")
	require.NoError(t, client.Call(t.Context(), transport.Get(s.Target, path, path).Post(body), out))
}

func (s *Subject) label(t *testing.T, name string) *pb.Label {
	labels := Must(s.Labels(t.Context(), s.Target))(t)
	if i := slices.Index(rest.LabelNames(labels), name); i >= 0 {
		return labels[i]
	}
	var made rest.Label
	s.create(t, "/labels", map[string]any{"name": name, "color": "cccccc"}, &made)
	return made.Proto()
}

// Milestone returns the milestone MilestoneTitle, and creates it if it is missing.
func (s *Subject) Milestone(t *testing.T) *pb.Milestone {
	find := func() *pb.Milestone {
		for _, m := range Must(s.Milestones(t.Context(), s.Target, "open"))(t) {
			if m.GetTitle() == MilestoneTitle {
				return m
			}
		}
		return nil
	}
	if find() == nil {
		s.create(t, "/milestones", map[string]any{"title": MilestoneTitle}, nil)
	}
	return find()
}

// git runs git with nothing but what Remote gives.
func (s *Subject) git(t *testing.T, args ...string) string {
	t.Helper()
	remote := Must(s.Remote(t.Context(), s.Target))(t)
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

// PushBranches pushes a copy of the default branch as base, and the heads with one more file. It returns their commit.
func (s *Subject) PushBranches(t *testing.T, base string, heads ...string) string {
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
