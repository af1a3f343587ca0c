package gitcache

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
)

// maxSpoolMemory is the size past which a spool goes to disk.
const maxSpoolMemory = 128 << 10

// spool keeps what is written to it, to be read any number of times.
type spool struct {
	cache *Cache
	size  int64
	small []byte
	// folder and file are nil while the data is in small.
	folder *scratch
	file   *os.File
}

func (s *spool) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	if s.size <= maxSpoolMemory {
		s.small = append(s.small, p...)
		return len(p), nil
	}
	if s.file == nil {
		if err := s.moveToDisk(); err != nil {
			return 0, err
		}
	}
	return s.file.Write(p)
}

func (s *spool) moveToDisk() (err error) {
	if s.folder, err = s.cache.scratch(); err != nil {
		return err
	}
	if s.file, err = os.Create(filepath.Join(s.folder.dir, "spool")); err != nil {
		return err
	}
	_, err = s.file.Write(s.small)
	s.small = nil
	return err
}

// Reader reads the data from its start.
func (s *spool) Reader() *io.SectionReader {
	if s.file == nil {
		return io.NewSectionReader(bytes.NewReader(s.small), 0, s.size)
	}
	return io.NewSectionReader(s.file, 0, s.size)
}

func (s *spool) remove() {
	if s.file != nil {
		_ = s.file.Close()
	}
	if s.folder != nil {
		s.folder.remove()
	}
}
