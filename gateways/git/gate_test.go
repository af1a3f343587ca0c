package git_test

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"forgegate/fair"
	"forgegate/gateways/git"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
	service "forgegate/services/gate"
	"forgegate/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// throughGate clones a new Gitea repository through a real gate with the default policy.
// It returns the clone, and the forge's own address of the repository.
func throughGate(t *testing.T) (g *service.Gate, dir, direct string) {
	t.Helper()
	forge := rig.Gitea(t)
	repo := forge.Repo(t, rig.Repo{Owner: rig.Admin, Name: rig.Unique("app"), Files: map[string]string{"README.md": "Hello\n"}})
	g, err := service.Open(t.Context(), service.Config{
		DataDir: t.TempDir(), PublicURL: "https://gate.example", Policy: service.PolicySource{Repos: []string{repo}},
		Forges: []service.Forge{{ForgeConfig: service.ForgeConfig{Name: "forgejo", Kind: "forgejo", URL: forge.URL, Token: service.Secret(forge.Token)}}},
	})
	require.NoError(t, err)
	web := httptest.NewServer(git.Handler(g.Conn(), relay.NewDoor(fair.DefaultBudget, nil)))
	t.Cleanup(func() { web.Close(); _ = g.Close() })
	token, err := g.AgentToken("claude")
	require.NoError(t, err)
	dir = t.TempDir()
	rig.Git(t, dir, "clone", "--depth=1", strings.Replace(web.URL, "://", "://agent:"+token+"@", 1)+"/git/"+repo+".git", ".")
	return g, dir, forge.GitURL(forge.Token, repo)
}

func commit(t *testing.T, dir, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, path), []byte(content), 0o600))
	rig.Git(t, dir, "add", ".")
	rig.Git(t, dir, "commit", "-m", "Change "+path)
	return rig.Git(t, dir, "rev-parse", "HEAD")
}

func TestPushesThroughARealGate(t *testing.T) {
	g, dir, direct := throughGate(t)
	head := func() string {
		id, _, _ := strings.Cut(rig.Git(t, dir, "ls-remote", direct, "refs/heads/work"), "\t")
		return id
	}
	good := commit(t, dir, "a.txt", "one\n")
	require.Contains(t, failing(t, dir, "push", "origin", "HEAD:main"), "protected_branches")
	require.Contains(t, failing(t, dir, "push", "-o", "repo.private=false", "origin", "HEAD:work"), "push options")
	rig.Git(t, dir, "push", "origin", "HEAD:work")
	require.Equal(t, good, head())

	commit(t, dir, ".env", "A=1\n")
	rig.Git(t, dir, "revert", "--no-edit", "HEAD")
	require.Contains(t, failing(t, dir, "push", "origin", "HEAD:work"), "key_files")

	rig.Git(t, dir, "reset", "--hard", good)
	held := commit(t, dir, ".gitea/workflows/ci.yml", "on: push\n")
	id := regexp.MustCompile(`Approval (\S+): https://gate.example/`).FindStringSubmatch(failing(t, dir, "push", "origin", "HEAD:work"))
	require.NotNil(t, id)
	require.Equal(t, good, head())
	people, ctx := pb.NewPeopleServiceClient(g.Conn()), relay.WithToken(t.Context(), "cli", g.AdminToken())
	shown, err := people.ShowApproval(ctx, &pb.ShowApprovalRequest{Id: id[1]})
	require.NoError(t, err)
	_, err = people.Approve(ctx, &pb.ApproveRequest{Id: id[1], Sha256: shown.GetSha256()})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return head() == held }, 30*time.Second, 100*time.Millisecond)

	rig.Git(t, dir, "push", "origin", ":work")
	require.Empty(t, head())
}
