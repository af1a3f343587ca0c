package gitcache

import (
	"crypto/rand"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

const (
	maxPacks     = 40
	tidyInterval = time.Minute
)

// scratch is a folder for work in progress. Its lock tells a sweep that its process lives.
type scratch struct {
	cache *Cache
	dir   string
	lock  *flock.Flock
}

func (c *Cache) scratch() (*scratch, error) {
	dir, err := c.folder(filepath.Join("scratch", rand.Text()))
	if err != nil {
		return nil, err
	}
	s := &scratch{c, dir, flock.New(filepath.Join(dir, "lock"))}
	return s, s.lock.Lock()
}

func (s *scratch) remove() {
	s.cache.readers.drop(s.dir)
	_ = s.lock.Unlock()
	_ = os.RemoveAll(s.dir) // A sweep takes what is left.
}

// discard moves a copy away first, so that nobody sees half of one.
func (c *Cache) discard(gitDir string) {
	c.readers.drop(gitDir)
	if bin, err := c.scratch(); err == nil {
		_ = os.Rename(gitDir, filepath.Join(bin.dir, "copy"))
		bin.remove()
	}
	_ = os.RemoveAll(gitDir) // On a full disk there is no bin.
}

// tidy does the housekeeping in the background, after s has been used. What concerns
// the whole folder is due once a minute, and after a new copy.
func (c *Cache) tidy(s *store, grown bool) {
	c.mu.Lock()
	due := time.Since(c.tidiedAt) > tidyInterval
	if due {
		c.tidiedAt = time.Now()
	}
	c.mu.Unlock()
	if !due && !grown {
		return
	}
	c.background(func() {
		if grown {
			ifFree(filepath.Join(c.dir, "locks", "repack"), func() { c.repack(s) })
		}
		if due {
			c.sweep()
			c.evict()
		}
	})
}

// ifFree does the work under a lock, unless somebody has it.
func ifFree(path string, work func()) {
	lock := flock.New(path)
	if free, _ := lock.TryLock(); free {
		defer lock.Close()
		work()
	}
}

// sweep removes what killed processes left.
func (c *Cache) sweep() {
	for _, left := range oldestFirst(filepath.Join(c.dir, "scratch")) {
		dir, dead := filepath.Join(c.dir, "scratch", left.Name()), false
		if time.Since(left.ModTime()) > tidyInterval {
			ifFree(filepath.Join(dir, "lock"), func() { dead = true })
		}
		if dead {
			_ = os.RemoveAll(dir)
		}
	}
}

// repack joins small packs. It drops no object, so it is safe beside any other work.
func (c *Cache) repack(s *store) {
	dir, packs := filepath.Join(s.objects, "pack"), 0
	for _, file := range oldestFirst(dir) {
		if filepath.Ext(file.Name()) == ".pack" {
			packs++
		} else if unfinished, _ := filepath.Match("*tmp[_-]*", file.Name()); unfinished && time.Since(file.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
	if packs <= maxPacks {
		return
	}
	err := s.try(c.ctx, call{args: []string{"repack", "-d", "-l", "-n", "-q", "--geometric=2", "--no-write-bitmap-index"}})
	if err != nil && c.ctx.Err() == nil {
		slog.Warn("repacking the git cache failed", "folder", s.gitDir, "error", err)
	}
	c.readers.drop(s.gitDir)
}

// evict removes the least recently used repositories until the rest fit. It spares the
// latest, and those that are being read or fetched.
func (c *Cache) evict() {
	dir, locks := filepath.Join(c.dir, "repos"), filepath.Join(c.dir, "locks")
	excess := diskUse(dir) - c.maxBytes
	for repos := oldestFirst(dir); excess > 0 && len(repos) > 1; repos = repos[1:] {
		name := repos[0].Name()
		ifFree(filepath.Join(locks, "fetch-"+name), func() {
			ifFree(filepath.Join(locks, "use-"+name), func() {
				excess -= diskUse(filepath.Join(dir, name))
				c.discard(filepath.Join(dir, name))
			})
		})
	}
}

func oldestFirst(dir string) []fs.FileInfo {
	entries, _ := os.ReadDir(dir)
	var all []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			all = append(all, info)
		}
	}
	slices.SortFunc(all, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return all
}

func diskUse(dir string) (size int64) {
	for _, file := range oldestFirst(dir) {
		if size += file.Size(); file.IsDir() {
			size += diskUse(filepath.Join(dir, file.Name()))
		}
	}
	return size
}
