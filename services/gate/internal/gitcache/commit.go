package gitcache

import (
	"cmp"
	"context"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
)

// Commit builds the one commit that the request describes. Its message is final.
func (v *View) Commit(ctx context.Context, req *pb.CommitFilesRequest, author Author) (*Change, error) {
	if err := checkRequest(req); err != nil {
		return nil, err
	}
	return v.planning(ctx, req.GetBranch(), func(ch *Change) error { return ch.build(ctx, req, author) })
}

func (ch *Change) build(ctx context.Context, req *pb.CommitFilesRequest, author Author) (err error) {
	if err := ch.checkBranch(); err != nil {
		return err
	}
	v, parent := ch.view, ch.Update.GetOldCommit()
	if parent == "" && !v.Empty() {
		if parent, err = v.onBranch(ctx, "base", req.GetBase()); err != nil {
			return err
		}
	}
	d := &draft{change: ch, req: req, changes: map[string]entry{}, whole: map[string]bool{}}
	if d.files, err = ch.store.snapshotOf(ctx, parent); err != nil {
		return err
	}
	var auto *merge
	var theirs string
	if req.GetMergeFrom() != "" {
		if auto, theirs, err = ch.mergeFrom(ctx, parent, req.GetMergeFrom()); err != nil {
			return err
		}
	}
	if auto != nil {
		d.files, d.conflicts = ch.store.snapshot(auto.tree), auto.conflicts
	}
	root, err := d.tree(ctx)
	if err != nil {
		return err
	}
	if auto == nil && root == d.files.root {
		ch.unchanged, ch.Update.NewCommit = true, parent
		if ch.Update.GetOldCommit() == "" {
			ch.warn("branch %q was not made, since nothing changes: create_branch makes one without a commit", req.GetBranch())
		}
		return nil
	}
	parents := slices.DeleteFunc([]string{parent, theirs}, func(id string) bool { return id == "" })
	data, err := v.cache.encodeCommit(root, parents, author, req.GetMessage())
	if err != nil {
		return err
	}
	ch.Update.NewCommit = ch.store.add("commit", string(data))
	if err := ch.addCommit(ctx, ch.Update.GetNewCommit(), auto); err != nil {
		return err
	}
	asked := map[string]*pb.FileChange{}
	for _, f := range req.GetFiles() {
		asked[f.GetPath()] = f
	}
	for _, f := range ch.Update.GetCommits()[0].GetFiles() {
		f.MovedFrom, f.Shorten, f.Whole = asked[f.GetPath()].GetMoveFrom(), asked[f.GetPath()].GetShorten(), d.whole[f.GetPath()]
	}
	return nil
}

// checkRequest refuses what is wrong whatever the repository holds.
func checkRequest(req *pb.CommitFilesRequest) error {
	if len(req.GetFiles()) == 0 && req.GetMergeFrom() == "" {
		return fault.Invalid(`files is empty: give at least one, as in [{"path": "README.md", "content": "text"}]`)
	}
	written := map[string]bool{}
	claim := func(field, path string, writes bool) error {
		if _, twice := written[path]; twice {
			return fault.Invalid("path %q is named twice: give each file once, with all its edits", path)
		}
		written[path] = writes
		return names.Path(field, path)
	}
	for _, f := range req.GetFiles() {
		if err := cmp.Or(claim("path", f.GetPath(), !f.GetDelete()), checkFileChange(f)); err != nil {
			return err
		}
		if f.GetMoveFrom() != "" {
			if err := claim("move_from", f.GetMoveFrom(), false); err != nil {
				return err
			}
		}
	}
	for _, f := range req.GetFiles() {
		for dir, _ := split(f.GetPath()); dir != ""; dir, _ = split(dir) {
			if written[dir] {
				return fault.Invalid("paths %q and %q cannot go together: the first would be both a file and a folder", dir, f.GetPath())
			}
		}
	}
	return nil
}

func checkFileChange(f *pb.FileChange) error {
	ways := 0
	for _, given := range []bool{f.Content != nil, f.ContentBase64 != nil, len(f.GetEdits()) > 0, f.GetDelete()} {
		if given {
			ways++
		}
	}
	switch {
	case ways > 1:
		return fault.Invalid("file %q has more than one of content, content_base64, edits and delete: give one", f.GetPath())
	case ways == 0 && f.GetMoveFrom() == "" && f.Executable == nil:
		return fault.Invalid("file %q has no change: give content, content_base64, edits, delete, move_from or executable", f.GetPath())
	case f.GetDelete() && (f.GetMoveFrom() != "" || f.GetExecutable()):
		return fault.Invalid("file %q is deleted, so it takes neither move_from nor executable", f.GetPath())
	}
	return nil
}
