package gitcache

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeSubmodule  = "160000"
	modeFolder     = "40000"
)

// entry is what a tree has under a name. The zero entry means that there is nothing.
type entry struct {
	mode string
	// hash is the object id in binary: most entries are only compared.
	hash string
}

func newEntry(mode, id string) entry {
	hash, _ := hex.DecodeString(id)
	return entry{mode, string(hash)}
}

func (e entry) id() string   { return hex.EncodeToString([]byte(e.hash)) }
func (e entry) exists() bool { return e.mode != "" }
func (e entry) kind() string { return kindOf(e.mode) }

// subtree returns the id of a folder, and leaf the entry of anything else.
func (e entry) subtree() string {
	if e.kind() != "folder" {
		return ""
	}
	return e.id()
}

func (e entry) leaf() entry {
	if e.kind() == "folder" {
		return entry{}
	}
	return e
}

func kindOf(mode string) string {
	switch strings.TrimLeft(mode, "0") {
	case "":
		return ""
	case modeFolder:
		return "folder"
	case modeSymlink:
		return "symlink"
	case modeSubmodule:
		return "submodule"
	}
	return "file"
}

// tree is a folder's entries by name.
type tree map[string]entry

const (
	// folderBytes is what any tree takes, and entryBytes what an entry takes in it and in the lists that are made from it.
	folderBytes, entryBytes = 400, 128
	// maxKeptFolders is how many folders a snapshot remembers.
	maxKeptFolders = 4096
)

// tree reads a folder, and returns the room that it took. The empty id is an empty folder.
func (s *store) tree(ctx context.Context, id string) (t tree, taken int64, err error) {
	if id == "" {
		return tree{}, 0, nil
	}
	before := s.room.used
	data, err := s.read(ctx, id, "the listing of a folder", MaxReadBytes)
	if err == nil {
		err = s.room.take(ctx, folderBytes+entryBytes*int64(s.format.entriesIn(data)))
	}
	if err != nil {
		return nil, 0, err
	}
	t, ok := parseTree(data, s.format)
	if !ok {
		return nil, 0, s.damaged(fmt.Errorf("tree %s is malformed", id))
	}
	return t, s.room.used - before, nil
}

// entriesIn estimates how many entries a tree has.
func (f format) entriesIn(data string) int { return len(data) / (f.hexSize()/2 + 16) }

// parseTree returns names and entries that are parts of data. Clone any that outlives the tree.
func parseTree(data string, f format) (tree, bool) {
	size := f.hexSize() / 2
	t := make(tree, f.entriesIn(data))
	for rest := data; rest != ""; {
		head, tail, _ := strings.Cut(rest, "\x00")
		mode, name, ok := strings.Cut(head, " ")
		if !ok || len(tail) < size {
			return nil, false
		}
		t[name], rest = entry{mode, tail[:size]}, tail[size:]
	}
	return t, true
}

// names returns the entries' names in git's order, a folder's with "/" after it.
func (t tree) names() []string {
	all := make([]string, 0, len(t))
	for name, e := range t {
		if e.kind() == "folder" {
			name += "/"
		}
		all = append(all, name)
	}
	slices.Sort(all)
	return all
}

func (t tree) encode() string {
	var data strings.Builder
	for _, name := range t.names() {
		name = strings.TrimSuffix(name, "/")
		data.WriteString(strings.TrimLeft(t[name].mode, "0") + " " + name + "\x00" + t[name].hash)
	}
	return data.String()
}

// snapshot looks up paths below one tree, and remembers the folders that it reads.
type snapshot struct {
	store   *store
	root    string
	folders map[string]tree
	// taken is the room of the folders.
	taken int64
}

func (s *store) snapshot(root string) *snapshot {
	return &snapshot{store: s, root: root, folders: map[string]tree{}}
}

// forget drops the folders, and frees their room.
func (s *snapshot) forget() {
	s.store.room.free(s.taken)
	s.folders, s.taken = map[string]tree{}, 0
}

func (s *store) snapshotOf(ctx context.Context, commit string) (*snapshot, error) {
	root, err := s.treeOf(ctx, commit)
	return s.snapshot(root), err
}

// folder returns the entries at a path: none unless it is a folder. Links are not followed.
func (s *snapshot) folder(ctx context.Context, path string) (tree, error) {
	if t, ok := s.folders[path]; ok {
		return t, nil
	}
	if len(s.folders) >= maxKeptFolders {
		s.forget()
	}
	e, err := s.entry(ctx, path)
	if err != nil {
		return nil, err
	}
	t, taken, err := s.store.tree(ctx, e.subtree())
	if err == nil {
		s.folders[path], s.taken = t, s.taken+taken
	}
	return t, err
}

func (s *snapshot) entry(ctx context.Context, path string) (entry, error) {
	if path == "" {
		return newEntry(modeFolder, s.root), nil
	}
	dir, name := split(path)
	t, err := s.folder(ctx, dir)
	return t[name], err
}

// with builds the tree that has the given entries below dir. A zero entry removes its
// path, and a folder left empty goes too. No path may lie below another that stays a file.
func (s *snapshot) with(ctx context.Context, dir string, changes map[string]entry) (entry, error) {
	old, err := s.folder(ctx, dir)
	if err != nil {
		return entry{}, err
	}
	if err := s.store.room.take(ctx, folderBytes+entryBytes*int64(len(old))); err != nil {
		return entry{}, err
	}
	t := maps.Clone(old)
	below := map[string]map[string]entry{}
	for path, e := range changes {
		name, rest, nested := strings.Cut(path, "/")
		switch {
		case !nested:
			t[name] = e
		case below[name] == nil:
			below[name] = map[string]entry{rest: e}
		default:
			below[name][rest] = e
		}
	}
	for name, changes := range below {
		if t[name], err = s.with(ctx, join(dir, name), changes); err != nil {
			return entry{}, err
		}
	}
	maps.DeleteFunc(t, func(_ string, e entry) bool { return !e.exists() })
	if len(t) == 0 && dir != "" {
		return entry{}, nil
	}
	return newEntry(modeFolder, s.store.add("tree", t.encode())), nil
}

func split(path string) (dir, name string) {
	i := strings.LastIndex(path, "/")
	return path[:max(i, 0)], path[i+1:]
}

// join never cleans: a pushed name such as ".." must be seen as it is.
func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}
