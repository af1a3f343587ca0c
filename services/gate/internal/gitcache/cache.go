// Package gitcache keeps a bare copy of each repository. It answers reads from the copy,
// builds commits, takes in pushes, and moves the forge's branches by compare-and-swap.
//
// The forge's refs are the only truth: a View asks for them each time and then works by
// object id. An object enters a copy only in a whole pack, after the forge has it, so an
// object that is present has its history too, and the folder can be deleted at any time.
package gitcache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/maypok86/otter/v2"
	"golang.org/x/crypto/ssh"
)

// Options configure a Cache.
type Options struct {
	Dir string
	// MaxBytes is the size past which the least recently used repositories go. 0 means DefaultMaxBytes.
	MaxBytes int64
	// SigningKey is the path of an SSH private key, with which the gate signs the commits that it builds.
	SigningKey string
	// Committer is "Name <email>". Without it, a commit's author is its committer.
	Committer string
}

// Cache is a folder of repositories. Several processes may share it.
type Cache struct {
	dir                string
	maxBytes           int64
	signer             ssh.Signer
	committer          *Author
	readers            readers
	uploads, downloads diskShares
	fetches            chan struct{}
	fetchWait          time.Duration
	// folders and imports are by object id, so they are never stale.
	folders *otter.Cache[string, *folderLinks]
	imports *otter.Cache[string, *[]string]

	// Background work runs under ctx.
	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup

	mu       sync.Mutex
	repos    map[string]*repo
	turns    map[string]chan struct{}
	clients  map[string]*http.Client
	tidiedAt time.Time
}

// Open checks the options. It starts no process and touches no repository.
func Open(o Options) (*Cache, error) {
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	c := &Cache{
		dir: dir, maxBytes: cmp.Or(o.MaxBytes, DefaultMaxBytes), fetchWait: MaxFetchWait,
		folders:   otter.Must(&otter.Options[string, *folderLinks]{MaximumWeight: 24 << 20, Weigher: weighFolder}),
		imports:   otter.Must(&otter.Options[string, *[]string]{MaximumWeight: 4 << 20, Weigher: weighImports}),
		uploads:   diskShares{size: MaxUploadBytes, share: MaxUploadBytesOfOne, bySender: map[string]int64{}},
		downloads: diskShares{size: MaxUploadBytes / 2, share: MaxUploadBytesOfOne, bySender: map[string]int64{}},
		fetches:   make(chan struct{}, MaxFetches),
		readers:   readers{busy: make(chan struct{}, maxBusyReaders)},
		repos:     map[string]*repo{}, turns: map[string]chan struct{}{}, clients: map[string]*http.Client{},
	}
	if err := c.setIdentity(o); err != nil {
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Close stops the cache's processes and background work.
func (c *Cache) Close() error {
	c.mu.Lock()
	c.cancel()
	for _, client := range c.clients {
		client.CloseIdleConnections()
	}
	c.mu.Unlock()
	c.working.Wait()
	c.readers.drop(c.dir)
	return nil
}

// background runs work that outlives a call. It reports false once the cache is closed.
func (c *Cache) background(work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.working.Go(work)
	return true
}

// LockBranch makes writers to one branch take turns, across processes too. Hold one at a time.
func (c *Cache) LockBranch(ctx context.Context, key, branch string) (unlock func(), err error) {
	// A forge's branches share 4,096 locks, so that lock files do not pile up.
	forgeName, _, _ := strings.Cut(key, "/")
	name := "branch-" + digest(forgeName)[:8] + digest(key + "\x00" + strings.ToLower(branch))[:3]
	leave, err := c.takeTurn(ctx, name)
	if err != nil {
		return nil, err
	}
	lock, err := c.lock(ctx, name, (*flock.Flock).TryLockContext)
	if err != nil {
		leave()
		return nil, err
	}
	return sync.OnceFunc(func() { _ = lock.Unlock(); leave() }), nil
}

// takeTurn queues the goroutines of this process, which would otherwise poll a file lock.
func (c *Cache) takeTurn(ctx context.Context, name string) (leave func(), err error) {
	c.mu.Lock()
	turn := c.turns[name]
	if turn == nil {
		turn = make(chan struct{}, 1)
		c.turns[name] = turn
	}
	c.mu.Unlock()
	return takeSlot(ctx, turn)
}

// takeSlot waits for a place in a channel.
func takeSlot(ctx context.Context, slots chan struct{}) (leave func(), err error) {
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Cache) lock(ctx context.Context, name string, take func(*flock.Flock, context.Context, time.Duration) (bool, error)) (*flock.Flock, error) {
	dir, err := c.folder("locks")
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, name))
	if _, err := take(lock, ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking the git cache: %w", err)
	}
	return lock, nil
}

// folder makes one of the cache's folders anew each time, since it may have been deleted.
func (c *Cache) folder(name string) (string, error) {
	dir := filepath.Join(c.dir, name)
	return dir, os.MkdirAll(dir, 0o700)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
