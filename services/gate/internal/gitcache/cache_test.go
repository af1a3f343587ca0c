package gitcache

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

func (f *fixture) glob(pattern string) []string {
	f.cache.working.Wait()
	found, err := filepath.Glob(filepath.Join(f.cache.dir, pattern))
	require.NoError(f, err)
	return found
}

func TestDamageHeals(t *testing.T) {
	f := onGit(t, files{"a": "needle"})
	overwrite := func(spoil func([]byte) []byte) func(string) error {
		return func(path string) error {
			data, _ := os.ReadFile(path)
			_ = os.Chmod(path, 0o600)
			return os.WriteFile(path, spoil(data), 0o600)
		}
	}
	garbage := overwrite(func([]byte) []byte { return []byte("garbage") })
	flip := overwrite(func(data []byte) []byte { data[len(data)-28] ^= 0xff; return data })
	for i, harm := range []struct {
		pattern string
		do      func(string) error
	}{
		{"*", os.RemoveAll}, {"repos/*/*/objects", os.RemoveAll}, {"repos/*/*/HEAD", garbage}, {"repos/*/*/config", garbage},
		{"repos/*/*/packed-refs", garbage}, {"repos/*/*/objects/pack/*.pack", os.Remove}, {"repos/*/*/objects/pack/*.pack", garbage},
		{"repos/*/*/objects/pack/*.idx", garbage}, {"repos/*/*/objects/pack/*.pack", flip},
	} {
		for _, restart := range []bool{false, true} {
			f.view().Close()
			require.NotEmpty(t, f.glob(harm.pattern))
			for _, path := range f.glob(harm.pattern) {
				require.NoError(t, harm.do(path))
			}
			if restart {
				f.open(Options{Dir: f.cache.dir})
			}
			v := f.view()
			found, err := v.SearchCode(t.Context(), &pb.SearchCodeRequest{Query: "needle"})
			require.NoError(t, err, harm.pattern)
			require.Len(t, found.GetMatches(), 1, harm.pattern)
			read, err := v.ReadFiles(t.Context(), &pb.ReadFilesRequest{Paths: []string{"a"}})
			require.NoError(t, err, harm.pattern)
			require.Equal(t, "needle", read.GetFiles()[0].GetContent())
			f.land(request(put(fmt.Sprint(i, restart), "1")))
		}
	}
}

func TestSlowFetchCarriesOn(t *testing.T) {
	f := onGit(t, files{"a": "1"})
	other, err := f.cache.lock(t.Context(), "fetch-"+digest(f.key), (*flock.Flock).TryLockContext)
	require.NoError(t, err)
	f.cache.fetchWait = 50 * time.Millisecond
	_, err = f.cache.View(t.Context(), f.key, f.remote)
	require.True(t, fault.Is(err, codes.Unavailable), err)
	require.NoError(t, other.Unlock())
	require.Len(t, f.glob("repos/*/*/objects/pack/*.pack"), 1)
}

func TestHousekeeping(t *testing.T) {
	f := onGit(t, files{"a": "1"})
	f.open(Options{Dir: f.cache.dir, MaxBytes: 1})
	alive, err := f.cache.scratch()
	require.NoError(t, err)
	defer alive.remove()
	dead := filepath.Join(f.cache.dir, "scratch", "dead")
	require.NoError(t, writeFiles(dead, files{"lock": ""}))
	for _, dir := range []string{alive.dir, dead} {
		require.NoError(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-time.Hour)))
	}
	views := map[string]*View{}
	for _, f.key = range []string{"busy", "idle", "latest"} {
		views[f.key] = f.view()
		if f.cache.working.Wait(); f.key == "idle" {
			views[f.key].Close()
		}
	}
	require.Equal(t, []string{alive.dir}, f.glob("scratch/*"))
	require.ElementsMatch(t, []string{views["busy"].store.gitDir, views["latest"].store.gitDir}, f.glob("repos/*/*"))

	s := *views["latest"].store
	var ids []string
	for i := range maxPacks {
		s.built = map[string]object{}
		ids = append(ids, s.add("blob", fmt.Sprint(i)))
		require.NoError(t, (&Change{view: views["latest"], store: &s, quarantine: alive}).onDisk(t.Context()))
	}
	f.cache.tidy(&s, true)
	require.Less(t, len(f.glob("repos/"+digest("latest")+"/*/objects/pack/*.pack")), 5)
	missing, err := s.missing(t.Context(), ids)
	require.NoError(t, err)
	require.Empty(t, missing)
}

func TestTheUsersGitSettingsAreShutOut(t *testing.T) {
	f := onGit(t, files{"a": "1"})
	home := t.TempDir()
	require.NoError(t, writeFiles(home, files{".gitconfig": "not a config", "git/config": "not a config"}))
	for name, value := range (files{"HOME": home, "XDG_CONFIG_HOME": home, "GIT_CONFIG_PARAMETERS": "broken", "GIT_NAMESPACE": "x"}) {
		t.Setenv(name, value)
	}
	f.land(request(edit("a", "1", "2")))
	for _, finding := range f.cache.Diagnose(t.Context()) {
		require.Equal(t, "ok", finding.GetState(), finding)
	}
}
