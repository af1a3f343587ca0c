package gitcache

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"

	"forgegate/services/gate/internal/fault"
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

func (f format) id(kind string, data []byte) string {
	h := f.hash()
	fmt.Fprintf(h, "%s %d\x00", kind, len(data))
	h.Write(data)
	return hex.EncodeToString(h.Sum(nil))
}

type header struct {
	id, kind string
	size     int64
}

type object struct {
	kind string
	data []byte
}

// store is a set of objects: a repository's copy, perhaps with more laid over it.
type store struct {
	cache   *Cache
	format  format
	gitDir  string
	objects string
	// built has the objects that exist only in memory.
	built map[string]object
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
func (s *store) add(kind string, data []byte) string {
	id := s.format.id(kind, data)
	s.built[id] = object{kind, data}
	return id
}

func (s *store) ask(ctx context.Context, name string, use func(header, io.Reader)) (header, error) {
	if o, ok := s.built[name]; ok {
		h := header{name, o.kind, int64(len(o.data))}
		if use != nil {
			use(h, bytes.NewReader(o.data))
		}
		return h, nil
	}
	r, err := s.cache.readers.borrow(ctx, s)
	if err != nil {
		return header{}, err
	}
	h, err := r.ask(name, use)
	s.cache.readers.giveBack(r, err == nil)
	if err != nil && s.cache.ctx.Err() == nil {
		return h, s.damaged(err)
	}
	return h, err
}

// info describes an object. The header is empty if there is none.
func (s *store) info(ctx context.Context, name string) (header, error) { return s.ask(ctx, name, nil) }

// stream gives use the content of an object that must exist. use must not read other objects.
func (s *store) stream(ctx context.Context, id string, use func(size int64, r io.Reader) error) error {
	var failure error
	h, err := s.ask(ctx, id, func(h header, r io.Reader) { failure = use(h.size, r) })
	switch {
	case err != nil:
		return err
	case h.id == "":
		return s.damaged(fmt.Errorf("object %s is missing", id))
	}
	return failure
}

// read returns an object's content. what names it if it is larger than limit.
func (s *store) read(ctx context.Context, id, what string, limit int64) (data []byte, err error) {
	err = s.stream(ctx, id, func(size int64, r io.Reader) error {
		if size > limit {
			return fault.Invalid("%s has %d bytes, and the limit is %d MB", what, size, limit>>20)
		}
		data = make([]byte, size)
		_, err := io.ReadFull(r, data)
		return err
	})
	return data, err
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

func parseCommit(id string, data []byte) *commit {
	headers, message, _ := strings.Cut(string(data), "\n\n")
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
	if built := s.built[id]; built.kind == "commit" {
		return parseCommit(id, built.data).tree, nil
	}
	h, err := s.info(ctx, id+"^{tree}")
	if err == nil && h.id == "" {
		err = s.damaged(fmt.Errorf("the tree of %s is missing", id))
	}
	return h.id, err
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
