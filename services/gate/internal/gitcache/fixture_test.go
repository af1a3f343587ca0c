package gitcache

import (
	"encoding/base64"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

var agent = Author{"claude", "claude@forgegate.invalid"}

type files = map[string]string

// fixture is a repository on a forge, a cache, and a clone in which to act as somebody else.
type fixture struct {
	*testing.T
	cache  *Cache
	key    string
	remote forge.Remote
	dir    string
	// url is the forge's, with a credential.
	url string
}

func newFixture(t *testing.T, remote forge.Remote, url string, seed files, init ...string) *fixture {
	t.Helper()
	f := &fixture{T: t, key: "forge/" + rig.Unique("repo"), remote: remote, dir: t.TempDir(), url: url}
	f.open(Options{Dir: t.TempDir()})
	f.git(append([]string{"init", "--template="}, init...)...)
	if seed != nil {
		f.write(seed)
		f.publish("main")
	}
	return f
}

// onGitea makes a private repository on a real Gitea, and returns its name too.
func onGitea(t *testing.T, seed files) (*fixture, string) {
	t.Helper()
	g := rig.Gitea(t)
	name := g.Repo(t, rig.Repo{Owner: rig.Admin, Name: rig.Unique("app"), Private: true})
	authorization := "Basic " + base64.StdEncoding.EncodeToString([]byte("git:"+g.Token))
	remote := forge.Remote{URL: g.URL + "/" + name + ".git", Authorization: forge.Credential(authorization)}
	return newFixture(t, remote, g.GitURL(g.Token, name), seed), name
}

// onGit serves a repository with git's own HTTP back end, which takes a push in a tenth of Gitea's time.
func onGit(t *testing.T, seed files, init ...string) *fixture {
	t.Helper()
	root := t.TempDir()
	rig.Git(t, root, append([]string{"init", "--bare", "--template=", "app.git"}, init...)...)
	program, err := exec.LookPath("git")
	require.NoError(t, err)
	server := httptest.NewServer(&cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Stderr: new(firstBytes),
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=gate"},
	})
	t.Cleanup(server.Close)
	return newFixture(t, forge.Remote{URL: server.URL + "/app.git"}, filepath.Join(root, "app.git"), seed, init...)
}

func (f *fixture) open(o Options) {
	cache, err := Open(o)
	require.NoError(f, err)
	f.Cleanup(func() { _ = cache.Close() })
	f.cache = cache
}

func (f *fixture) git(args ...string) string {
	f.Helper()
	return rig.Git(f, f.dir, args...)
}

func (f *fixture) pipe(input string, args ...string) string {
	f.Helper()
	cmd := rig.GitCommand(f.dir, args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.Output()
	require.NoError(f, err)
	return string(out)
}

// write commits files in the clone.
func (f *fixture) write(contents files) string {
	f.Helper()
	require.NoError(f, writeFiles(f.dir, contents))
	f.git("add", "--all")
	return f.commit()
}

func (f *fixture) commit() string {
	f.git("commit", "--allow-empty", "-m", rig.Unique("Change "))
	return f.git("rev-parse", "HEAD")
}

func (f *fixture) publish(branch string) { f.git("push", "--force", f.url, "HEAD:refs/heads/"+branch) }

// onForge runs git on a branch as the forge has it, under the name FETCH_HEAD.
func (f *fixture) onForge(branch string, args ...string) string {
	f.Helper()
	f.git("-c", "fetch.fsckObjects=true", "fetch", f.url, "refs/heads/"+branch)
	return f.pipe("", args...)
}

func (f *fixture) view() *View {
	f.Helper()
	v, err := f.cache.View(f.Context(), f.key, f.remote)
	require.NoError(f, err)
	f.Cleanup(v.Close)
	return v
}

func (f *fixture) keep(ch *Change, err error) (*Change, error) {
	if err == nil {
		f.Cleanup(ch.Close)
	}
	return ch, err
}

func (f *fixture) must(ch *Change, err error) *Change {
	f.Helper()
	require.NoError(f, err)
	f.Cleanup(ch.Close)
	return ch
}

func request(changes ...*pb.FileChange) *pb.CommitFilesRequest {
	return &pb.CommitFilesRequest{Branch: "work", Message: "Change things", Files: changes}
}

func (f *fixture) plan(req *pb.CommitFilesRequest) (*Change, error) {
	return f.keep(f.view().Commit(f.Context(), req, agent))
}

func (f *fixture) land(req *pb.CommitFilesRequest) *Change {
	f.Helper()
	ch := f.must(f.plan(req))
	require.NoError(f, ch.Push(f.Context()))
	return ch
}

// receive hands the cache what `git push` would send of the clone's HEAD.
func (f *fixture) receive(branch string) (*Change, error) {
	v, tip := f.view(), f.git("rev-parse", "HEAD")
	revisions := []string{tip}
	for id := range v.tips {
		if rig.GitCommand(f.dir, "cat-file", "-e", id).Run() == nil {
			revisions = append(revisions, "^"+id)
		}
	}
	return f.receivePack(branch, tip, f.pipe(strings.Join(revisions, "\n")+"\n", "pack-objects", "--revs", "--thin", "--stdout"))
}

func (f *fixture) receivePack(branch, tip, pack string) (*Change, error) {
	v := f.view()
	return f.keep(v.Receive(f.Context(), &pb.PushCommand{Ref: "refs/heads/" + branch, OldCommit: v.Head(branch), NewCommit: tip}, StoredPack([]byte(pack))))
}

type run struct {
	line int
	text string
}

// inspect returns a change's facts and added runs by path.
func (f *fixture) inspect(ch *Change) (facts map[string]*pb.FileFacts, added map[string][]run) {
	f.Helper()
	facts, added = map[string]*pb.FileFacts{}, map[string][]run{}
	require.NoError(f, ch.Files(f.Context(), func(_ int, file *pb.PlannedFile, about *pb.FileFacts) error {
		facts[file.GetPath()] = about
		return nil
	}, func(path string, r Run) error {
		added[path] = append(added[path], run{r.Line, string(r.Text)})
		return nil
	}))
	return facts, added
}

func changedPaths(c *pb.PlannedCommit) (paths []string) {
	for _, file := range c.GetFiles() {
		paths = append(paths, file.GetPath())
	}
	return paths
}

func put(path, content string) *pb.FileChange { return &pb.FileChange{Path: path, Content: &content} }

func edit(path, old, replacement string) *pb.FileChange {
	return &pb.FileChange{Path: path, Edits: []*pb.Edit{{OldText: old, NewText: replacement}}}
}

// withOddFiles adds a script, a symlink, a submodule and LFS tracking to main.
func (f *fixture) withOddFiles() *fixture {
	f.write(files{"run.sh": "echo one\n", ".gitattributes": "*.psd filter=lfs -text\nplain.psd -filter\n", "art/a.psd": lfsPointer})
	require.NoError(f, os.Symlink("run.sh", filepath.Join(f.dir, "link")))
	f.git("add", "link")
	f.git("update-index", "--chmod=+x", "run.sh")
	f.git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("a", 40)+",sub")
	f.commit()
	f.publish("main")
	return f
}

var lfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("0", 64) + "\nsize 9\n"
