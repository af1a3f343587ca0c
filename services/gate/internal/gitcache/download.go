package gitcache

import (
	"io"
	"sync"
)

// download takes git's output as fast as it comes, and passes it on at the client's pace, so that a slow client holds
// no git process. Once the disk for that is used up, git waits for the client.
type download struct {
	to     io.Writer
	sender string

	mu      sync.Mutex
	changed *sync.Cond
	spool   spool
	// sent is how much of the spool has been passed on, and counted how much of it is on the sender's share of the disk.
	sent, counted int64
	// direct is set once the spool takes no more.
	direct  bool
	failure error
	passing sync.WaitGroup
}

// startDownload returns a writer to which git can write at its own pace. Finish it.
func (c *Cache) startDownload(sender string, to io.Writer) *download {
	d := &download{to: to, sender: sender, spool: spool{cache: c}}
	d.changed = sync.NewCond(&d.mu)
	d.passing.Go(d.passOn)
	return d
}

func (d *download) Write(p []byte) (int, error) {
	if kept, err := d.keep(p); kept || err != nil {
		return len(p), err
	}
	if err := d.drain(); err != nil {
		return 0, err
	}
	return d.to.Write(p)
}

func (d *download) keep(p []byte) (kept bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.direct || d.failure != nil || d.spool.cache.downloads.take(d.sender, int64(len(p))) != nil {
		return false, d.failure
	}
	d.counted += int64(len(p))
	_, d.failure = d.spool.Write(p)
	d.changed.Signal()
	return true, d.failure
}

func (d *download) passOn() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.failure == nil && (d.sent < d.spool.size || !d.direct) {
		if d.sent == d.spool.size {
			d.changed.Wait()
			continue
		}
		unsent := io.NewSectionReader(d.spool.Reader(), d.sent, d.spool.size-d.sent)
		d.mu.Unlock()
		n, err := io.Copy(d.to, unsent)
		d.mu.Lock()
		if d.sent += n; err != nil {
			d.failure = err
		}
	}
}

// drain waits until all that the spool has is passed on.
func (d *download) drain() error {
	d.mu.Lock()
	d.direct = true
	d.changed.Signal()
	d.mu.Unlock()
	d.passing.Wait()
	return d.failure
}

// finish passes on the rest, and frees the disk.
func (d *download) finish() error {
	err := d.drain()
	d.spool.remove()
	d.spool.cache.downloads.free(d.sender, d.counted)
	return err
}
