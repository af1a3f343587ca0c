package gitcache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// repo is what this process remembers of a repository. On disk it is repos/NAME/COPY. A copy
// that replaces a damaged one has a new name, so late work on the old one cannot spoil it.
type repo struct {
	name string
	seen atomic.Pointer[seen]
}

// seen says that a copy had all these tips.
type seen struct {
	format format
	gitDir string
	tips   map[string]bool
}

func (c *Cache) repo(key string) *repo {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.repos[key] == nil {
		c.repos[key] = &repo{name: digest(key)}
		c.repos[key].seen.Store(&seen{format: sha1Format})
	}
	return c.repos[key]
}

// openCopy finds a repository's copy, or starts an empty one.
func (c *Cache) openCopy(name string, f format) (*store, error) {
	home := filepath.Join(c.dir, "repos", name)
	var failure error
	for range 3 {
		copies, _ := os.ReadDir(home)
		for _, found := range copies {
			gitDir := filepath.Join(home, found.Name())
			if found.IsDir() && strings.HasPrefix(found.Name(), string(f)+"-") {
				_ = os.Chtimes(home, time.Time{}, time.Now()) // Eviction goes by this.
				return &store{cache: c, format: f, gitDir: gitDir, objects: filepath.Join(gitDir, "objects"), room: &room{}}, nil
			}
			c.discard(gitDir)
		}
		failure = c.startCopy(home, f)
	}
	return nil, errors.Join(errors.New("starting a copy in the git cache"), failure)
}

// startCopy fails if another process is quicker.
func (c *Cache) startCopy(home string, f format) error {
	work, err := c.scratch()
	if err != nil {
		return err
	}
	defer work.remove()
	staged := filepath.Join(work.dir, "home")
	if err := writeFiles(filepath.Join(staged, string(f)+"-"+rand.Text()[:12]), skeleton(f)); err != nil {
		return err
	}
	if _, err := c.folder("repos"); err != nil {
		return err
	}
	c.mu.Lock()
	c.tidiedAt = time.Time{}
	c.mu.Unlock()
	_ = os.Remove(home) // Only if it is empty.
	return os.Rename(staged, home)
}

// skeleton is an empty bare repository. Its HEAD leads nowhere, so that no version of
// git takes attributes from the repository's own files.
func skeleton(f format) map[string]string {
	config := "[core]\nbare = true\n"
	if f == sha256Format {
		config += "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	return map[string]string{"HEAD": "ref: refs/heads/none\n", "config": config, "refs/": "", "objects/pack/": ""}
}

// writeFiles makes files below dir. A name that ends with "/" is a folder.
func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		folder, file := split(name)
		err := os.MkdirAll(filepath.Join(dir, folder), 0o700)
		if err == nil && file != "" {
			err = os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// load makes sure that the copy has all that the view's refs reach.
func (v *View) load(ctx context.Context) error {
	s, err := v.cache.openCopy(v.repo.name, v.refs.format)
	if err != nil {
		return err
	}
	v.store, v.pulls = s, nil
	last := v.repo.seen.Load()
	if last.gitDir != s.gitDir {
		last = &seen{}
	} else if maps.Equal(last.tips, v.tips) {
		return nil
	}
	unseen := slices.DeleteFunc(slices.Collect(maps.Keys(v.tips)), func(id string) bool { return last.tips[id] })
	missing, err := s.missing(ctx, unseen)
	if err != nil {
		return err
	}
	if len(missing) > 0 {
		// By id, so that the copy gets what the view has though a branch moves meanwhile.
		err = v.fetch(ctx, s, missing, func(ids []string) []string { return ids })
		if err != nil {
			return err
		}
	}
	v.repo.seen.Store(&seen{s.format, s.gitDir, v.tips})
	s.noteTips(v.tips)
	return nil
}

func (s *store) missing(ctx context.Context, ids []string) ([]string, error) {
	var missing []string
	for _, id := range ids {
		h, err := s.info(ctx, id)
		if err != nil {
			return nil, err
		}
		if h.id == "" {
			missing = append(missing, id)
		}
	}
	return missing, nil
}

// sortedRefs starts a list of refs that git need not load and sort.
const sortedRefs = "# pack-refs with: sorted \n"

// noteTips gives the copy refs, by which the next fetch tells the forge what it need not send.
// Nothing else depends on them, so a failure costs only time.
func (s *store) noteTips(tips map[string]bool) {
	var lines strings.Builder
	lines.WriteString(sortedRefs)
	for _, id := range slices.Sorted(maps.Keys(tips)) {
		fmt.Fprintf(&lines, "%s refs/tips/%[1]s\n", id)
	}
	staged := filepath.Join(s.gitDir, "tips-"+rand.Text())
	if os.WriteFile(staged, []byte(lines.String()), 0o600) != nil || os.Rename(staged, filepath.Join(s.gitDir, "packed-refs")) != nil {
		_ = os.Remove(staged)
	}
}
