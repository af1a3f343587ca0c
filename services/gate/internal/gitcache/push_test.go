package gitcache

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/tests/rig"
)

func TestPushIsCompareAndSwap(t *testing.T) {
	f, name := onGitea(t, files{"a": "1"})
	lateCreate := f.must(f.plan(request(put("b", "1"))))
	f.land(request(put("c", "1")))
	lateUpdate, lateDelete := f.must(f.plan(request(put("d", "1")))), f.must(f.view().Delete(t.Context(), "work"))
	winner := f.land(request(put("e", "1")))
	for _, late := range []*Change{lateCreate, lateUpdate, lateDelete} {
		require.ErrorIs(t, late.Push(t.Context()), fault.ErrStale)
	}
	require.Equal(t, winner.Update.GetNewCommit(), f.view().Head("work"))

	g := rig.Gitea(t)
	g.API(t, g.Token, http.MethodPost, "/repos/"+name+"/branch_protections", rig.Object{"rule_name": "work"}, nil)
	require.ErrorContains(t, f.must(f.plan(request(put("f", "1")))).Push(t.Context()), "protected branch")

	_, err := f.cache.View(t.Context(), f.key, forge.Remote{URL: f.remote.URL, Authorization: "Basic eDp5"})
	require.ErrorContains(t, err, "status 401", "a warm copy serves no other credential")
	g.API(t, g.Token, http.MethodPatch, "/repos/"+name, rig.Object{"name": "renamed"}, nil)
	_, err = f.cache.View(t.Context(), f.key, f.remote)
	require.Equal(t, &forge.MovedError{To: rig.Admin + "/renamed"}, err)
}

func TestLostAnswerIsSettledByReadingTheBranch(t *testing.T) {
	f := onGit(t, files{"a": "1"})
	target, err := url.Parse(strings.TrimSuffix(f.remote.URL, "/app.git"))
	require.NoError(t, err)
	proxy, lands := httputil.NewSingleHostReverseProxy(target), make(chan bool, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "git-receive-pack") {
			proxy.ServeHTTP(w, r)
			return
		}
		if <-lands {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		}
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	f.remote.URL = server.URL + "/app.git"
	lands <- false
	require.ErrorIs(t, f.must(f.plan(request(put("b", "1")))).Push(t.Context()), fault.ErrAnswerLost)
	lands <- true
	f.land(request(put("b", "2")))
	require.Equal(t, "2", f.onForge("work", "show", "FETCH_HEAD:b"))
}

func TestWritersToOneBranchAllLand(t *testing.T) {
	f := onGit(t, files{"a": "1"})
	// Two caches on one folder stand for two processes.
	caches := []*Cache{f.cache}
	f.open(Options{Dir: f.cache.dir})
	caches = append(caches, f.cache)
	var writers errgroup.Group
	for i := range 16 {
		writers.Go(func() error {
			unlock, err := caches[i%2].LockBranch(t.Context(), f.key, "work")
			if err != nil {
				return err
			}
			defer unlock()
			v, err := caches[i%2].View(t.Context(), f.key, f.remote)
			if err != nil {
				return err
			}
			defer v.Close()
			ch, err := v.Commit(t.Context(), request(put(fmt.Sprint("file", i), "1")), agent)
			if err != nil {
				return err
			}
			defer ch.Close()
			return ch.Push(t.Context())
		})
	}
	require.NoError(t, writers.Wait())
	require.Len(t, strings.Fields(f.onForge("work", "ls-tree", "--name-only", "FETCH_HEAD")), 17)
}
