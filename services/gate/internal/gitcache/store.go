package gitcache

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
)

// format is a repository's hash function, by git's name for it.
type format string

const sha1Format, sha256Format format = "sha1", "sha256"

func (f format) hash() hash.Hash {
	if f == sha256Format {
		return sha256.New()
	}
	return sha1.New()
}

func (f format) hexSize() int {
	if f == sha256Format {
		return 2 * sha256.Size
	}
	return 2 * sha1.Size
}

// orZeros spells an absent commit as the wire protocol does.
func (f format) orZeros(id string) string {
	if id == "" {
		return strings.Repeat("0", f.hexSize())
	}
	return id
}

func (f format) id(kind, data string) string {
	h := f.hash()
	fmt.Fprintf(h, "%s %d\x00", kind, len(data))
	_ = writePieces(h, data) // A hash takes everything.
	return hex.EncodeToString(h.Sum(nil))
}

// writePieces writes a text without making a copy of all of it.
func writePieces(w io.Writer, data string) error {
	piece := make([]byte, min(len(data), 32<<10))
	for data != "" {
		n := copy(piece, data)
		if _, err := w.Write(piece[:n]); err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

type header struct {
	id, kind string
	size     int64
}

type object struct{ kind, data string }

// store is a set of objects: a repository's copy, perhaps with more laid over it.
type store struct {
	cache   *Cache
	format  format
	gitDir  string
	objects string
	// built has the objects that exist only in memory.
	built map[string]object
	// room is shared by all the stores of a view.
	room *room
}

// overlay returns a store whose new objects go to dir, out of the copy's sight.
func (s *store) overlay(dir string) (*store, error) {
	over := *s
	over.objects = dir
	alternates := filepath.Join(dir, "info", "alternates")
	if _, err := os.Stat(alternates); err == nil {
		return &over, nil
	}
	return &over, writeFiles(dir, map[string]string{"pack/": "", "info/alternates": s.objects + "\n"})
}

// add builds an object in memory.
func (s *store) add(kind, data string) string {
	id := s.format.id(kind, data)
	s.built[id] = object{kind, data}
	return id
}

func (s *store) ask(ctx context.Context, name string, use func(header, io.Reader)) (header, error) {
	if o, ok := s.built[name]; ok {
		h := header{name, o.kind, int64(len(o.data))}
		if use != nil {
			use(h, strings.NewReader(o.data))
		}
		return h, nil
	}
	r, err := s.cache.readers.borrow(ctx, s)
	if err != nil {
		return header{}, err
	}
	h, err := r.ask(name, use)
	s.cache.readers.giveBack(r, err == nil)
	if err != nil && !errors.Is(err, errNotShared) && s.cache.ctx.Err() == nil {
		return h, s.damaged(err)
	}
	return h, err
}

// info describes an object. The header is empty if there is none.
func (s *store) info(ctx context.Context, name string) (header, error) {
	h, err := s.ask(ctx, name, nil)
	if !errors.Is(err, errNotShared) {
		return h, err
	}
	line, err := s.output(ctx, strings.NewReader(name+"\n"), "cat-file", "--batch-check")
	return parseHeader(line), err
}

// stream gives use the content of an object that must exist. use must not read other objects, nor take room.
func (s *store) stream(ctx context.Context, id string, use func(size int64, r io.Reader) error) error {
	h, err := s.streamShared(ctx, id, use)
	if errors.Is(err, errNotShared) {
		return s.streamAlone(ctx, h, use)
	}
	return err
}

func (s *store) streamShared(ctx context.Context, id string, use func(size int64, r io.Reader) error) (header, error) {
	var failure error
	h, err := s.ask(ctx, id, func(h header, r io.Reader) { failure = use(h.size, r) })
	if err == nil && h.id == "" {
		err = s.damaged(fmt.Errorf("object %s is missing", id))
	}
	return h, cmp.Or(err, failure)
}

func (s *store) streamAlone(ctx context.Context, h header, use func(size int64, r io.Reader) error) error {
	return s.suspect(s.tryWithFiles(ctx, readingCopies, func() call {
		return call{args: []string{"cat-file", h.kind, h.id}, read: func(out *bufio.Reader) error {
			// Git prints nothing before it has the memory that it needs. If its output ends early, its exit code says why.
			if _, err := out.Peek(1); err != nil && h.size > 0 {
				return nil
			}
			if err := use(h.size, out); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		}}
	}))
}

// read returns an object's content, and takes room for it. what names it if it is larger than limit.
func (s *store) read(ctx context.Context, id, what string, limit int64) (string, error) {
	if o, ok := s.built[id]; ok && int64(len(o.data)) <= limit {
		return o.data, nil
	}
	var content strings.Builder
	load := func(size int64, r io.Reader) error {
		if size > limit {
			return nil
		}
		content.Grow(int(size))
		_, err := io.CopyN(&content, r, size)
		return err
	}
	h, err := s.streamShared(ctx, id, load)
	large := errors.Is(err, errNotShared)
	switch {
	case err != nil && !large:
		return "", err
	case h.size > limit:
		return "", fault.Invalid("%s has %d bytes, and the limit is %d MB", what, h.size, limit>>20)
	}
	if err = s.room.take(ctx, h.size); err == nil && large {
		err = s.streamAlone(ctx, h, load)
	}
	return content.String(), err
}

// commit is a parsed commit object.
type commit struct {
	id, tree        string
	parents         []string
	author, message string
	// headers has all but the tree and the parents.
	headers []byte
}

func (s *store) commit(ctx context.Context, id string) (*commit, error) {
	data, err := s.read(ctx, id, "commit "+id, MaxCommitBytes)
	if err != nil {
		return nil, err
	}
	return parseCommit(id, data), nil
}

func parseCommit(id, data string) *commit {
	headers, message, _ := strings.Cut(data, "\n\n")
	c := &commit{id: id, message: text(strings.TrimSuffix(message, "\n"))}
	for line := range strings.Lines(headers) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		// Git heeds a tree or parent line only in its place at the top.
		switch {
		case name == "tree" && c.tree == "":
			c.tree = strings.ToLower(value)
			continue
		case name == "parent" && c.headers == nil:
			c.parents = append(c.parents, strings.ToLower(value))
			continue
		case name == "author" && c.author == "":
			c.author = text(value[:strings.LastIndex(value, ">")+1])
		}
		c.headers = append(c.headers, line...)
	}
	return c
}

// treeOf returns a commit's tree. Both are empty before the first commit.
func (s *store) treeOf(ctx context.Context, id string) (string, error) {
	if id == "" {
		return "", nil
	}
	const prefix = "tree "
	start := make([]byte, len(prefix)+s.format.hexSize())
	err := s.stream(ctx, id, func(_ int64, r io.Reader) error {
		_, _ = io.ReadFull(r, start)
		return nil
	})
	tree, ok := strings.CutPrefix(strings.ToLower(string(start)), prefix)
	if err == nil && (!ok || !names.IsCommit(tree)) {
		err = s.damaged(fmt.Errorf("commit %s has no tree", id))
	}
	return tree, err
}

func (s *store) contains(ctx context.Context, descendant, ancestor string) (bool, error) {
	if descendant == ancestor {
		return true, nil
	}
	err := s.try(ctx, call{args: []string{"merge-base", "--is-ancestor", ancestor, descendant}})
	if exited(err, 1) {
		return false, nil
	}
	return err == nil, s.suspect(err)
}
