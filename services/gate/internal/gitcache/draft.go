package gitcache

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/secrets"
)

// draft applies the files of a request to a tree.
type draft struct {
	change *Change
	req    *pb.CommitFilesRequest
	// files is the parent's tree, or the automatic merge with its conflicts.
	files     *snapshot
	conflicts []string
	// basedOn is the tree that the caller read, once it is needed.
	basedOn *snapshot
	// attributes are those of the new tree.
	attributes *attributes

	changes map[string]entry
	whole   map[string]bool
	written int
}

// tree returns the id of the new tree.
func (d *draft) tree(ctx context.Context) (string, error) {
	if err := d.reserve(ctx); err != nil {
		return "", err
	}
	if err := d.loadAttributes(ctx); err != nil {
		return "", err
	}
	for _, f := range d.req.GetFiles() {
		if err := d.apply(ctx, f); err != nil {
			return "", err
		}
	}
	for _, f := range d.req.GetFiles() {
		if err := d.checkParents(ctx, f.GetPath()); err != nil {
			return "", err
		}
	}
	if err := d.unresolved(ctx); err != nil {
		return "", err
	}
	root, err := d.files.with(ctx, "", d.changes)
	return root.id(), err
}

// reserve makes room for all the files that are edited, and for the work on the largest. The request's size does not show them.
func (d *draft) reserve(ctx context.Context) error {
	var total, largest int64
	for _, f := range d.req.GetFiles() {
		if len(f.GetEdits()) == 0 {
			continue
		}
		e, err := d.files.entry(ctx, cmp.Or(f.GetMoveFrom(), f.GetPath()))
		if err != nil {
			return err
		}
		if e.kind() != "file" {
			continue
		}
		h, err := d.files.store.info(ctx, e.id())
		if err != nil {
			return err
		}
		if h.size <= MaxReadBytes {
			total, largest = total+h.size, max(largest, h.size)
		}
	}
	return d.files.store.room.reserve(ctx, min(total, MaxBuiltBytes)+2*largest)
}

// loadAttributes lets the request's own changes to .gitattributes count for all its files, as they would for `git add`.
func (d *draft) loadAttributes(ctx context.Context) error {
	d.attributes = newAttributes(d.files, lineEndAttributes...)
	for _, f := range d.req.GetFiles() {
		if _, name := split(f.GetMoveFrom()); name == attributesFile {
			d.attributes.pending[f.GetMoveFrom()] = ""
		}
		if _, name := split(f.GetPath()); name != attributesFile {
			continue
		}
		old, err := d.files.entry(ctx, cmp.Or(f.GetMoveFrom(), f.GetPath()))
		if err != nil {
			return err
		}
		var content string
		if !f.GetDelete() && (old.kind() == "file" || !old.exists() && isWhole(f)) {
			if content, err = d.content(ctx, f, old); err != nil {
				return err
			}
		}
		d.attributes.pending[f.GetPath()] = content
	}
	return nil
}

func isWhole(f *pb.FileChange) bool { return f.Content != nil || f.ContentBase64 != nil }

func (d *draft) apply(ctx context.Context, f *pb.FileChange) error {
	path, source := f.GetPath(), cmp.Or(f.GetMoveFrom(), f.GetPath())
	old, err := d.files.entry(ctx, source)
	if err != nil {
		return err
	}
	whole := isWhole(f)
	conflicted := slices.Contains(d.conflicts, source)
	switch {
	case old.kind() == "folder":
		return fault.Invalid("%q is a folder: name the files in it, which list_files shows", source)
	case !old.exists() && (!whole || source != path) && (!conflicted || !f.GetDelete()):
		return fault.NotFound("file %q was not found on the branch: check the path with list_files, or give content to make a new file", source)
	case source != path:
		if taken, err := d.files.entry(ctx, path); err != nil || taken.exists() {
			return cmp.Or(err, fault.Conflict("%q cannot move to %q, which exists: delete that first, or choose another path", source, path))
		}
		d.changes[source] = entry{}
	}
	var now entry
	if !f.GetDelete() {
		if now, err = d.rewrite(ctx, f, old); err != nil {
			return err
		}
	}
	d.changes[path], d.whole[path] = now, whole
	if now.hash == old.hash || conflicted || !whole && !f.GetDelete() {
		return nil
	}
	if whole && old.exists() && d.req.GetBasedOn() == "" {
		return fault.Conflict("%q exists, and replacing it whole needs based_on: pass the commit that read_files returned, or use edits", source)
	}
	return d.checkUnchanged(ctx, source, old)
}

// rewrite returns what a file becomes. A link or a submodule stays one.
func (d *draft) rewrite(ctx context.Context, f *pb.FileChange, old entry) (entry, error) {
	path, mode := f.GetPath(), cmp.Or(old.mode, modeFile)
	switch kind := kindOf(mode); {
	case kind != "file" && f.GetExecutable():
		return entry{}, fault.Invalid("%q is a %s, which cannot be executable", path, kind)
	case f.GetExecutable():
		mode = modeExecutable
	case kind == "file" && (f.Executable != nil || mode != modeExecutable):
		mode = modeFile
	}
	if !isWhole(f) && len(f.GetEdits()) == 0 {
		return entry{mode, old.hash}, nil
	}
	content, err := d.content(ctx, f, old)
	if err == nil && isWhole(f) {
		err = d.checkMask(ctx, path, content, old)
	}
	if err == nil && f.ContentBase64 == nil && kindOf(mode) == "file" {
		content, err = d.asGitAdds(ctx, path, content, old)
	}
	if err != nil {
		return entry{}, err
	}
	return d.blob(path, mode, content)
}

// content returns the bytes that a change gives a file.
func (d *draft) content(ctx context.Context, f *pb.FileChange, old entry) (string, error) {
	switch {
	case f.Content != nil:
		return f.GetContent(), nil
	case f.ContentBase64 != nil:
		data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(f.GetContentBase64(), "=\r\n"))
		if err != nil {
			return "", fault.Invalid("content_base64 of %q is not base64 (%v): plain text goes in content", f.GetPath(), err)
		}
		return string(data), nil
	case old.mode == modeSubmodule:
		return "", nil
	}
	// The edited text keeps the room of the old one.
	data, err := d.files.store.read(ctx, old.id(), f.GetPath(), MaxReadBytes)
	if err != nil || len(f.GetEdits()) == 0 {
		return data, err
	}
	return d.change.view.editMasked(f.GetPath(), data, f.GetEdits())
}

// checkMask refuses content that would put a mask in the place of the credential that it hid.
func (d *draft) checkMask(ctx context.Context, path, content string, old entry) error {
	if old.kind() != "file" || !strings.Contains(content, secrets.OwnMask) {
		return nil
	}
	defer d.files.store.room.scope()()
	data, err := d.files.store.read(ctx, old.id(), path, MaxReadBytes)
	if err != nil || len(d.change.view.credentialsIn(data)) > 0 {
		return cmp.Or(err, secrets.MaskWrittenBack(fmt.Sprintf("%q", path)))
	}
	return nil
}

func (d *draft) blob(path, mode, content string) (entry, error) {
	switch mode {
	case modeSubmodule:
		id := strings.TrimSpace(content)
		if !names.IsCommit(id) || len(id) != d.files.store.format.hexSize() {
			return entry{}, fault.Invalid("%q is a submodule, not a file: its content can only be the id of the commit that it should point to", path)
		}
		return newEntry(mode, id), nil
	case modeSymlink:
		if content == "" || len(content) > names.MaxPathBytes || strings.Contains(content, "\x00") {
			return entry{}, fault.Invalid("%q is a symlink, and its content is the path that it points to: to change that file, name its own path", path)
		}
		d.change.warn("%q is a symlink and stays one: the content is its new target", path)
	}
	d.written += len(content)
	if d.written > MaxBuiltBytes {
		return entry{}, fault.Invalid("the files have more than %d MB together, which is the limit: make several commits", MaxBuiltBytes>>20)
	}
	return newEntry(mode, d.files.store.add("blob", content)), nil
}

// checkUnchanged refuses to overwrite what the caller has not seen.
func (d *draft) checkUnchanged(ctx context.Context, path string, current entry) error {
	based := d.req.GetBasedOn()
	if based == "" {
		return nil
	}
	if d.basedOn == nil {
		id, err := d.change.view.known(ctx, based)
		if err != nil || id == "" {
			return cmp.Or(err, fault.NotFound("based_on %.70q is not a commit of this repository: pass the commit that read_files returned", based))
		}
		if d.basedOn, err = d.files.store.snapshotOf(ctx, id); err != nil {
			return err
		}
	}
	then, err := d.basedOn.entry(ctx, path)
	if err == nil && then.hash != current.hash {
		err = fault.Conflict("%q has changed since based_on %.12s: read it again from this branch, redo the change, and pass the new commit", path, based)
	}
	return err
}

// checkParents refuses a path that goes through something other than a folder.
func (d *draft) checkParents(ctx context.Context, path string) error {
	for dir, _ := split(path); dir != ""; dir, _ = split(dir) {
		e, err := d.files.entry(ctx, dir)
		if err != nil {
			return err
		}
		if _, removed := d.changes[dir]; e.leaf().exists() && !removed {
			return fault.Invalid("path %q goes through %q, which is a %s and not a folder: the gate follows no link or submodule", path, dir, e.kind())
		}
	}
	return nil
}
