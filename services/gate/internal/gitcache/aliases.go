package gitcache

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/prose"
)

const (
	// maxHops bounds a chain of symlinks, or of imports.
	maxHops = 8
	// maxAliases bounds the names of one file, and maxLinkedFolders the walk of a tree that names one folder many times over.
	maxAliases       = 64
	maxLinkedFolders = 1 << 20
)

// Aliases knows the other names under which a tree's files are read: symlinks to them, and imports of them.
type Aliases struct {
	// linksTo has the symlinks to each path. All keys are folded.
	linksTo map[string][]string
	// importers has, by the path that is imported, the instructions that lead to it.
	importers map[string][]string
}

// Of returns the paths that a file also has, and the instructions that import it under any of them.
func (a *Aliases) Of(file string) (linkedAs, importedBy []string) {
	if len(a.linksTo)+len(a.importers) == 0 {
		return nil, nil
	}
	all := []string{file}
	for i := 0; i < len(all); i++ {
		name := all[i]
		importedBy = append(importedBy, a.importers[fold(name)]...)
		for dir := name; len(all) < maxAliases; dir, _ = split(dir) {
			for _, link := range a.linksTo[fold(dir)] {
				// A link to a folder above itself would give a file ever longer names.
				if alias := path.Join(link, name[len(dir):]); !slices.Contains(all, alias) && !strings.HasPrefix(name, link+"/") {
					all = append(all, alias)
				}
			}
			if dir == "" {
				break
			}
		}
	}
	slices.Sort(importedBy)
	return names.Of(all[1:], text), names.Of(slices.Compact(importedBy), text)
}

// Aliases reads the branch as it would be, and the default branch, into which it may be merged.
func (ch *Change) Aliases(ctx context.Context, isInstructions func(path string) bool) (*Aliases, error) {
	a := &Aliases{linksTo: map[string][]string{}, importers: map[string][]string{}}
	tip := cmp.Or(ch.whole, ch).Update.GetNewCommit()
	for _, commit := range []string{tip, ch.view.Head(ch.view.DefaultBranch())} {
		root, err := ch.store.treeOf(ctx, commit)
		if err != nil {
			return nil, err
		}
		top, err := ch.store.folderLinks(ctx, root)
		if err != nil {
			return nil, err
		}
		walk := &aliasWalk{Aliases: a, store: ch.store, top: top, isInstructions: isInstructions, links: map[string]string{}}
		if err := cmp.Or(walk.folder("", top), walk.followImports(ctx)); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// folderLinks is the part of a folder that can name other files. It is nil for a folder that has none, at any depth.
type folderLinks struct {
	// links has each symlink's target, and documents each Markdown file's blob.
	links, documents map[string]string
	folders          map[string]*folderLinks
}

// cachedBytes is about what an item of a cache takes beyond its texts.
const cachedBytes = 100

func weighFolder(_ string, f *folderLinks) uint32 {
	if f == nil {
		return 2 * cachedBytes
	}
	bytes := cachedBytes * (8 + len(f.folders))
	for _, files := range []map[string]string{f.links, f.documents} {
		for name, value := range files {
			bytes += cachedBytes + len(name) + len(value)
		}
	}
	return uint32(clamp(bytes))
}

func weighImports(_ string, imports *[]string) uint32 {
	bytes := 2 * cachedBytes
	for _, path := range *imports {
		bytes += cachedBytes + len(path)
	}
	return uint32(clamp(bytes))
}

func (s *store) folderLinks(ctx context.Context, id string) (*folderLinks, error) {
	if known, ok := s.cache.folders.GetIfPresent(id); ok {
		return known, nil
	}
	defer s.room.scope()()
	entries, _, err := s.tree(ctx, id)
	if err != nil {
		return nil, err
	}
	f := &folderLinks{links: map[string]string{}, documents: map[string]string{}, folders: map[string]*folderLinks{}}
	for name, e := range entries {
		var target string
		var below *folderLinks
		switch kind := e.kind(); {
		case kind == "folder":
			if below, err = s.folderLinks(ctx, e.id()); below != nil {
				f.folders[strings.Clone(name)] = below
			}
		case kind == "symlink":
			target, err = s.read(ctx, e.id(), name, MaxReadBytes)
			f.links[strings.Clone(name)] = strings.Clone(target[:min(len(target), names.MaxPathBytes)])
		case kind == "file" && strings.EqualFold(path.Ext(name), ".md"):
			f.documents[strings.Clone(name)] = e.id()
		}
		if err != nil {
			return nil, err
		}
	}
	if len(f.links)+len(f.documents)+len(f.folders) == 0 {
		f = nil
	}
	s.cache.folders.Set(id, f)
	return f, nil
}

// aliasWalk adds one tree to Aliases.
type aliasWalk struct {
	*Aliases
	store          *store
	top            *folderLinks
	isInstructions func(string) bool
	instructions   []string
	// links has each symlink's target.
	links   map[string]string
	folders int
}

func (w *aliasWalk) folder(dir string, f *folderLinks) error {
	if f == nil {
		return nil
	}
	w.folders++
	if w.folders > maxLinkedFolders {
		return fault.Invalid("the repository has more than %d folders with symlinks or documents, which is the limit", maxLinkedFolders)
	}
	for name, target := range f.links {
		link := join(dir, name)
		if target, inside := within(dir, target); inside {
			w.links[fold(link)] = target
			if !slices.Contains(w.linksTo[fold(target)], link) {
				w.linksTo[fold(target)] = append(w.linksTo[fold(target)], link)
			}
		}
	}
	for _, files := range []map[string]string{f.links, f.documents} {
		for name := range files {
			if w.isInstructions(join(dir, name)) {
				w.instructions = append(w.instructions, join(dir, name))
			}
		}
	}
	for name, below := range f.folders {
		if err := w.folder(join(dir, name), below); err != nil {
			return err
		}
	}
	return nil
}

// within resolves a path that is relative to a folder, and reports whether it stays in the repository. The root is "".
func within(dir, relative string) (string, bool) {
	resolved := path.Join(".", dir, relative)
	if resolved == "." {
		resolved = ""
	}
	return resolved, !path.IsAbs(relative) && resolved != ".." && !strings.HasPrefix(resolved, "../")
}

// real follows the symlinks in a path.
func (w *aliasWalk) real(name string) string {
	for range maxHops {
		dir := name
		for ; dir != ""; dir, _ = split(dir) {
			if _, isLink := w.links[fold(dir)]; isLink {
				break
			}
		}
		if dir == "" {
			break
		}
		name = strings.TrimPrefix(w.links[fold(dir)]+name[len(dir):], "/")
	}
	return name
}

func (w *aliasWalk) followImports(ctx context.Context) error {
	for _, root := range w.instructions {
		seen := map[string]bool{root: true}
		for hop, next := 0, []string{root}; hop < maxHops && len(next) > 0; hop++ {
			var found []string
			for _, name := range next {
				imported, err := w.importsOf(ctx, name)
				if err != nil {
					return err
				}
				found = append(found, imported...)
			}
			next = nil
			for _, name := range found {
				if !seen[name] {
					seen[name], next = true, append(next, name)
					w.importers[fold(name)] = append(w.importers[fold(name)], root)
				}
			}
		}
	}
	return nil
}

// importsOf returns what a Markdown file imports. Agents differ in whether that is relative to a symlink or to its target.
func (w *aliasWalk) importsOf(ctx context.Context, name string) (paths []string, err error) {
	target := w.real(name)
	folder, parts := w.top, strings.Split(target, "/")
	for _, part := range parts[:len(parts)-1] {
		if folder = folder.folders[part]; folder == nil {
			return nil, nil
		}
	}
	blob := folder.documents[parts[len(parts)-1]]
	if blob == "" {
		return nil, nil
	}
	imports, known := w.store.cache.imports.GetIfPresent(blob)
	if !known {
		defer w.store.room.scope()()
		data, err := w.store.read(ctx, blob, target, MaxReadBytes)
		if err != nil {
			return nil, err
		}
		imports = new(names.Of(prose.Imports(data), strings.Clone))
		w.store.cache.imports.Set(blob, imports)
	}
	for _, from := range slices.Compact([]string{name, target}) {
		dir, _ := split(from)
		for _, relative := range *imports {
			if imported, inside := within(dir, relative); inside && imported != "" {
				paths = append(paths, imported)
			}
		}
	}
	return paths, nil
}
