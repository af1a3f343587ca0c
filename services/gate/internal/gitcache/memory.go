package gitcache

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"

	"forgegate/services/gate/internal/fault"
)

// This file says how much memory git takes. The files that it maps do not count, since the system can drop them.

const (
	// gitBytes is what any run takes, with its cache of deltas.
	gitBytes = 8 << 20
	// packingBytes is what a run takes beyond that to pack or unpack, and objectBytes what it takes for each object.
	packingBytes, objectBytes = 8 << 20, 300
	// firstFetchBytes is a guess, since a repository's size is not known before it is here.
	firstFetchBytes = 32 << 20
)

// How many times its largest block of memory a run holds.
const (
	// readingCopies are a file and the base of its delta.
	readingCopies = 2
	// comparingCopies are the sides of a diff or a merge, and the tables of their lines.
	comparingCopies = 6
)

// blockLimit makes git fail where it would allocate more than so many bytes at once.
func blockLimit(bytes int64) string { return fmt.Sprintf("GIT_ALLOC_LIMIT=%d", bytes) }

var pastBlockLimit = regexp.MustCompile(`attempting to allocate (\d+) over limit`)

// blockError says that git needed a larger block than it was allowed. The copy is sound.
type blockError struct{ bytes int64 }

func (e *blockError) Error() string { return fmt.Sprintf("git needs %d bytes at once", e.bytes) }

// blockErrorIn finds that failure in git's messages, or returns nil.
func blockErrorIn(stderr string) error {
	found := pastBlockLimit.FindStringSubmatch(stderr)
	if found == nil {
		return nil
	}
	bytes, _ := strconv.ParseInt(found[1], 10, 48)
	return &blockError{bytes}
}

var errLargeForGit = fault.Invalid("git needs more than %d MB of memory for the files that this call meets, which is the limit: leave the largest files out, or work in a clone", MaxGitBytes>>20)

// tryWithFiles is try for a run that holds whole files, whose sizes are not known before. Git gets
// room for small files, and starts over with more when it meets a larger one. prepare is called for each start.
func (s *store) tryWithFiles(ctx context.Context, copies int64, prepare func() call) error {
	for memory := int64(gitBytes); ; {
		c := prepare()
		c.memory, c.env = memory, append(c.env, blockLimit(memory/copies))
		err := s.try(ctx, c)
		block, ok := errors.AsType[*blockError](err)
		if !ok {
			return err
		}
		if memory == MaxGitBytes {
			return errLargeForGit
		}
		memory = min(max(2*memory, copies*(block.bytes+block.bytes/8)), MaxGitBytes)
	}
}

// gitBytes is what git takes for the refs. That of a thousand is too little to count.
func (r *refs) gitBytes() int64 { return int64(len(r.heads)+len(r.tags)) / 1000 * 1000 * objectBytes }

// historyBytes is what git takes to walk or pack all the objects.
func (s *store) historyBytes() int64 {
	indexEntryBytes, objects := int64(s.format.hexSize()/2+8), int64(0)
	for _, file := range oldestFirst(filepath.Join(s.objects, "pack")) {
		if filepath.Ext(file.Name()) == ".idx" {
			objects += file.Size() / indexEntryBytes
		}
	}
	return objects * objectBytes
}
