//go:build linux

package faults_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"
)

// disk holds the gates' data folders.
type disk struct {
	dir string
	// mounted says that dir is a small tmpfs, which may be filled.
	mounted bool
}

func newDisk(t *testing.T) *disk {
	d := &disk{dir: t.TempDir()}
	size := fmt.Sprintf("size=%dk", 64<<10+16**writes)
	d.mounted = !*noMount && unix.Mount("tmpfs", d.dir, "tmpfs", 0, size) == nil
	if d.mounted {
		t.Cleanup(func() { assert.NoError(t, unix.Unmount(d.dir, unix.MNT_DETACH)) })
	}
	t.Logf("the data folder is a tmpfs: %v", d.mounted)
	return d
}

// fillDisk leaves no room in the tmpfs. Without one, it stops the gates from writing to any file.
func (c *cluster) fillDisk() func() {
	if !c.disk.mounted {
		c.limitFileSize(0)
		return func() { c.limitFileSize(unix.RLIM_INFINITY) }
	}
	ballast, err := os.Create(filepath.Join(c.disk.dir, "ballast"))
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	assert.ErrorIs(c.t, err, unix.ENOSPC)
	return func() {
		_ = ballast.Close()
		_ = os.Remove(filepath.Join(c.disk.dir, "ballast"))
	}
}

func (c *cluster) limitFileSize(size uint64) {
	for _, r := range c.replicas {
		r.mu.Lock()
		if r.server.Signal(unix.Signal(0)) == nil { // It may be between two lives.
			assert.NoError(c.t, unix.Prlimit(r.server.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
		}
		r.mu.Unlock()
	}
}

// The gates go on writing to their caches, so the two faults below may miss a file.

func (c *cluster) deleteCaches() func() {
	for _, r := range c.replicas {
		_ = os.RemoveAll(filepath.Join(r.data, "cache"))
	}
	return func() {}
}

// damageCaches returns a fault that replaces about half of the cached files with a spoilt copy.
func (c *cluster) damageCaches() func() func() {
	r := random(-3)
	damage := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || r.IntN(2) == 0 {
			return nil
		}
		if data, _ := os.ReadFile(path); len(data) > 0 {
			if at := r.IntN(len(data)); r.IntN(2) == 0 {
				data = data[:at]
			} else {
				data[at] ^= 0xff
			}
			_ = os.Remove(path)
			_ = os.WriteFile(path, data, 0o600)
		}
		return nil
	}
	return func() func() {
		for _, replica := range c.replicas {
			_ = filepath.WalkDir(filepath.Join(replica.data, "cache", "repos"), damage)
		}
		return func() {}
	}
}
