package gitcache

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/proto/pktline"
	"forgegate/tests/rig"
)

// serve lets stock git read through the cache.
func (f *fixture) serve() string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v, err := f.cache.View(r.Context(), f.key, f.remote)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer v.Close()
		if service := r.URL.Query().Get("service"); service != "" {
			w.Header().Set("Content-Type", "application/x-"+service+"-advertisement")
			_, _ = io.WriteString(w, pktline.Line("# service="+service+"\n")+pktline.Flush)
			err = v.Advertise(r.Context(), w, service == "git-receive-pack", r.Header.Get("Git-Protocol"))
		} else {
			w.Header().Set("Content-Type", "application/x-"+path.Base(r.URL.Path)+"-result")
			err = v.UploadPack(r.Context(), r.Body, w, r.Header.Get("Git-Protocol"), func(map[string][]int32) error { return nil })
		}
		if err != nil {
			_, _ = io.WriteString(w, pktline.Line("ERR "+err.Error()))
		}
	}))
	f.Cleanup(server.Close)
	return server.URL
}

func TestStockGitClonesAndFetches(t *testing.T) {
	f := onGit(t, nil)
	url := f.serve()
	rig.Git(t, t.TempDir(), "clone", url, ".")
	f.write(files{"a": "1"})
	f.git("push", "--dry-run", url, "main")
	f.git("tag", "-a", "-m", "One", "v1")
	middle := f.write(files{"a": "2"})
	f.commit()
	f.git("push", "--tags", f.url, "main")
	gone := f.write(files{"a": "withdrawn"})
	f.publish("gone")
	f.view()
	f.git("push", f.url, ":gone")
	for _, version := range []string{"protocol.version=0", "protocol.version=2"} {
		dir := t.TempDir()
		rig.Git(t, dir, "-c", version, "clone", "--depth=1", url, ".")
		require.Equal(t, "1", rig.Git(t, dir, "rev-list", "--count", "main"))
		rig.Git(t, dir, "-c", version, "fetch", "--depth=1", "origin", middle)
		rig.Git(t, dir, "-c", version, "fetch", "--unshallow", "--tags")
		require.Equal(t, "1", rig.Git(t, dir, "show", "v1:a"))
		for _, id := range []string{gone, f.git("rev-parse", "HEAD:a")} {
			out, err := rig.GitCommand(dir, "-c", version, "fetch", "origin", id).CombinedOutput()
			require.Error(t, err)
			require.Contains(t, string(out), "no branch, tag or pull request")
		}
	}
}

func TestAForkIsJudgedButNeverABase(t *testing.T) {
	f, name := onGitea(t, files{"a b": strings.Repeat("line\n", 20)})
	base := f.git("rev-parse", "HEAD")
	g, login := rig.Gitea(t), rig.Unique("outsider")
	token := g.User(t, login)
	g.API(t, g.Token, http.MethodPut, "/repos/"+name+"/collaborators/"+login, rig.Object{"permission": "read"}, nil)
	head := f.write(files{"a b": strings.Repeat("line\n", 20) + "++ b/spoof\n", "Ci.yml": "1\n", "ci.yml": "1\n"})
	// Like a fork's, these commits are only under refs/pull.
	f.git("push", g.GitURL(token, name), "HEAD:refs/for/main/topic")

	v := f.view()
	pull := &pb.PullRequest{Number: 1, Base: "main", HeadCommit: head}
	ranges, err := v.Hunks(t.Context(), pull)
	require.NoError(t, err)
	added := []Hunk{{New: Lines{First: 1, Count: 1}}}
	require.Equal(t, map[string][]Hunk{
		"a b": {{Old: Lines{First: 18, Count: 3}, New: Lines{First: 18, Count: 4}}}, "Ci.yml": added, "ci.yml": added,
	}, ranges)
	conflicts, err := v.Conflicts(t.Context(), pull)
	require.NoError(t, err)
	require.False(t, conflicts)
	diff, err := v.GetDiff(t.Context(), &pb.GetDiffRequest{PullNumber: 1, Base: "main", Head: head, Paths: []string{"ci.yml"}})
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(diff.GetDiff(), "diff --git"))
	facts, _ := f.inspect(f.must(v.Pull(t.Context(), 1, "main", head)))
	require.Len(t, facts, 3)

	_, err = v.Branch(t.Context(), "work", head)
	require.ErrorContains(t, err, "was not found")
	tip := f.commit()
	_, err = f.receivePack("work", tip, f.pipe(tip+"\n", "pack-objects", "--stdout"))
	require.ErrorContains(t, err, "incomplete")
	clone := t.TempDir()
	rig.Git(t, clone, "clone", f.serve(), ".")
	require.Error(t, rig.GitCommand(clone, "cat-file", "-e", head).Run())
	rig.Git(t, clone, "fetch", "origin", head)
	_, err = f.view().Branch(t.Context(), "work", head)
	require.ErrorContains(t, err, "was not found")

	f.git("reset", "--hard", f.git("commit-tree", "-p", base, "-p", head, "-m", "Merge", head+"^{tree}"))
	f.publish("main")
	ranges, err = f.view().Hunks(t.Context(), pull)
	require.NoError(t, err)
	require.Len(t, ranges, 3, "a merged pull request still has its diff")
}
