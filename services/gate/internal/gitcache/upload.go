package gitcache

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"time"

	"forgegate/services/gate/internal/fault"
)

// Upload is data that a client sends at its own pace. It is stored whole before any work
// on it starts, so that a slow client holds no lock, no git process and little memory.
type Upload struct {
	spool
	from io.Reader
	// sender is whose share of the disk it takes, and counted how much.
	sender  string
	counted int64
	// limit is its greatest size, and tooLarge the refusal past that.
	limit    int64
	tooLarge error
	pack     Pack
}

var errLargePack = fault.Invalid("the push has more than %d GB, which is the limit: push the commits in parts", MaxPackBytes>>30)

// ExpectPack returns the upload of a caller's pack, of which nothing is read yet. Close it.
func (c *Cache) ExpectPack(caller string, from io.Reader) *Upload {
	return &Upload{spool: spool{cache: c}, from: from, sender: "caller " + caller, limit: MaxPackBytes, tooLarge: errLargePack}
}

// Await reads the client's data to its end.
func (u *Upload) Await(ctx context.Context) error {
	_, err := io.Copy(writerFunc(u.keep), u.from)
	_, explained := errors.AsType[*fault.Error](err)
	_, onDisk := errors.AsType[*fs.PathError](err)
	if err == nil || explained || onDisk {
		return err
	}
	return cmp.Or(ctx.Err(), fault.Invalid("the data that git sent is cut short (%v): try again", err))
}

func (u *Upload) keep(p []byte) (int, error) {
	size := u.size + int64(len(p))
	if size > u.limit {
		return 0, u.tooLarge
	}
	if size > maxSpoolMemory {
		if err := u.cache.uploads.take(u.sender, size-u.counted); err != nil {
			return 0, err
		}
		u.counted = size
	}
	return u.Write(p)
}

// Pack returns the data, once it has arrived.
func (u *Upload) Pack() *Pack {
	u.pack.data = u.Reader()
	return &u.pack
}

// Close deletes the data.
func (u *Upload) Close() {
	if u.pack.unpacked != nil {
		u.pack.unpacked.Close()
	}
	u.remove()
	u.cache.uploads.free(u.sender, u.counted)
}

// diskShares shares the disk among the uploads, or the downloads, that are open.
type diskShares struct {
	size, share int64

	mu       sync.Mutex
	used     int64
	bySender map[string]int64
}

var errManyUploads = fault.Later(10*time.Second, "the gate, or your share of it, has no room for more unfinished pushes and fetches, and nothing was done")

func (u *diskShares) take(sender string, bytes int64) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.used+bytes > u.size || u.bySender[sender]+bytes > u.share {
		return errManyUploads
	}
	u.used += bytes
	u.bySender[sender] += bytes
	return nil
}

func (u *diskShares) free(sender string, bytes int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.used -= bytes
	u.bySender[sender] -= bytes
	if u.bySender[sender] == 0 {
		delete(u.bySender, sender)
	}
}
