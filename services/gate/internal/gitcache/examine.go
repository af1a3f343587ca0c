package gitcache

import (
	"context"
	"io"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
)

// examined is a new commit and what it is compared with.
type examined struct {
	*commit
	baselines []baseline
}

// baseline is a tree against which a commit's changes count: all of them, or those at the given paths.
type baseline struct {
	tree string
	only []string
}

// spent counts a change's work against the limits. A few small objects can name a huge tree.
type spent struct{ files, pathBytes, messageBytes, treeBytes int64 }

func (s spent) check() error {
	const advice = "which is the limit: send it in smaller parts"
	switch {
	case s.files > MaxChangedFiles || s.pathBytes > MaxPathsBytes:
		return fault.Invalid("the change touches more than %d files or %d MB of paths, %s", MaxChangedFiles, MaxPathsBytes>>20, advice)
	case s.messageBytes > MaxMessagesBytes:
		return fault.Invalid("the commits' messages have more than %d MB, %s", MaxMessagesBytes>>20, advice)
	case s.treeBytes > MaxUnpackedBytes:
		return fault.Invalid("the changed folders' listings have more than %d GB, %s", MaxUnpackedBytes>>30, advice)
	}
	return nil
}

// addCommits adds the commits that git walks for the revisions, oldest first.
func (ch *Change) addCommits(ctx context.Context, revisions io.Reader) error {
	var ids []string
	err := ch.store.run(ctx, call{args: []string{"rev-list", "--topo-order", "--stdin"}, in: revisions, memory: ch.view.refs.gitBytes(), read: records('\n', func(id []byte) error {
		if ids = append(ids, string(id)); len(ids) > MaxCommits {
			return fault.Invalid("there are more than %d new commits, which is the limit: push them in parts", MaxCommits)
		}
		return nil
	})})
	if err != nil {
		return err
	}
	for _, id := range slices.Backward(ids) {
		if err := ch.addCommit(ctx, id, nil); err != nil {
			return err
		}
	}
	return nil
}

// addCommit works out what a commit changes. Built and pushed commits both come through
// here, so the same change meets the same checks. auto is its automatic merge, if known.
func (ch *Change) addCommit(ctx context.Context, id string, auto *merge) error {
	c, err := ch.store.commit(ctx, id)
	if err != nil {
		return err
	}
	ch.spent.messageBytes += int64(len(c.message) + len(c.headers))
	if err := ch.spent.check(); err != nil {
		return err
	}
	baselines, err := ch.baselines(ctx, c, auto)
	if err != nil {
		return err
	}
	files, err := ch.changedFiles(ctx, c, baselines)
	if err != nil {
		return err
	}
	planned := &pb.PlannedCommit{Id: id, Message: c.message, Author: c.author, Merged: c.parents[min(1, len(c.parents)):], Files: files}
	ch.commits, ch.Update.Commits = append(ch.commits, &examined{c, baselines}), append(ch.Update.Commits, planned)
	return ch.store.room.take(ctx, plannedFileBytes*int64(len(files)))
}

// changedFiles lists a commit's files by path. It leaves each path in the first baseline against which it differs.
func (ch *Change) changedFiles(ctx context.Context, c *commit, baselines []baseline) (files []*pb.PlannedFile, err error) {
	defer ch.store.room.scope()()
	listed, lfs := map[string]bool{}, newTracking(ch.store.snapshot(c.tree))
	list := func(path string, before, after entry) error {
		if before == after || listed[path] {
			return nil
		}
		listed[path] = true
		files = append(files, plannedFile(path, before, after))
		ch.spent.files++
		ch.spent.pathBytes += int64(len(path))
		if err := ch.spent.check(); err != nil || ch.onForge || !after.exists() || after.hash == before.hash {
			return err
		}
		return lfs.check(ctx, path, after)
	}
	for i, base := range baselines {
		if base.only == nil {
			err = ch.compare(ctx, "", base.tree, c.tree, list)
		} else {
			baselines[i].only = slices.DeleteFunc(slices.Clone(base.only), func(path string) bool { return listed[path] })
			err = comparePaths(ctx, ch.store.snapshot(base.tree), lfs.files, baselines[i].only, list)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(files, func(a, b *pb.PlannedFile) int { return strings.Compare(a.GetPath(), b.GetPath()) })
	return files, nil
}

// plannedFileBytes is about what a plannedFile takes.
const plannedFileBytes = 400

// plannedFile keeps no part of a tree, which would keep all of it in memory.
func plannedFile(path string, before, after entry) *pb.PlannedFile {
	return &pb.PlannedFile{
		Path:    strings.Clone(text(path)),
		OldBlob: before.id(), OldMode: strings.Clone(before.mode), NewBlob: after.id(), NewMode: strings.Clone(after.mode),
	}
}

// IsRoot reports whether a pushed commit, by its index, has no parent.
func (ch *Change) IsRoot(commit int) bool {
	return ch.Update.GetPushed() && len(ch.commits[commit].parents) == 0
}

// baselines of a merge: what git would have made by itself is nobody's change, and all else is
// the merger's. A conflict is always a choice, so its paths count against each parent. Where
// git has no automatic merge, everything does.
func (ch *Change) baselines(ctx context.Context, c *commit, auto *merge) (all []baseline, err error) {
	if len(c.parents) == 0 {
		return []baseline{{}}, nil
	}
	if len(c.parents) == 2 && auto == nil {
		if auto, err = ch.merge(ctx, c.parents[0], c.parents[1]); err != nil {
			return nil, err
		}
	}
	var only []string
	if auto != nil {
		carried, err := ch.store.carried(ctx, auto.tree, c.parents)
		if all = append([]baseline{{tree: auto.tree}}, carried...); err != nil || auto.clean {
			return all, err
		}
		only = auto.conflicts
	}
	for _, parent := range c.parents {
		tree, err := ch.store.treeOf(ctx, parent)
		if err != nil {
			return nil, err
		}
		all = append(all, baseline{tree, only})
	}
	return all, nil
}

type visitor func(path string, before, after entry) error

func comparePaths(ctx context.Context, old, now *snapshot, paths []string, visit visitor) error {
	for _, path := range paths {
		before, err := old.entry(ctx, path)
		if err != nil {
			return err
		}
		after, err := now.entry(ctx, path)
		if err != nil {
			return err
		}
		if err := visit(path, before.leaf(), after.leaf()); err != nil {
			return err
		}
	}
	return nil
}

// compare visits the paths that differ between two trees.
func (ch *Change) compare(ctx context.Context, dir, oldID, newID string, visit visitor) error {
	if oldID == newID {
		return nil
	}
	old, oldBytes, err := ch.store.tree(ctx, oldID)
	if err != nil {
		return err
	}
	now, newBytes, err := ch.store.tree(ctx, newID)
	if err != nil {
		return err
	}
	defer ch.store.room.free(oldBytes + newBytes)
	ch.spent.treeBytes += 64 * int64(len(old)+len(now)+64)
	if err := ch.spent.check(); err != nil {
		return err
	}
	var changed []string
	for name, e := range now {
		if old[name] != e {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	if newID != "" && !ch.onForge {
		if err := ch.checkFolder(dir, old, now, changed); err != nil {
			return err
		}
	}
	for name := range old {
		if !now[name].exists() {
			changed = append(changed, name)
		}
	}
	for _, name := range changed {
		path := join(dir, name)
		if err := visit(path, old[name].leaf(), now[name].leaf()); err != nil {
			return err
		}
		if err := ch.compare(ctx, path, old[name].subtree(), now[name].subtree(), visit); err != nil {
			return err
		}
	}
	return nil
}

// checkFolder refuses new or changed entries that a guard could take for something else.
func (ch *Change) checkFolder(dir string, old, now tree, changed []string) error {
	if len(now) == 0 && dir != "" {
		return fault.Invalid("folder %q is empty, which git itself never commits: remove it", dir)
	}
	added := map[string]string{}
	for _, name := range changed {
		path := join(dir, name)
		if err := names.Path("path", path); err != nil {
			return err
		}
		if !slices.Contains([]string{modeFile, modeExecutable, modeSymlink, modeSubmodule, modeFolder}, now[name].mode) {
			return fault.Invalid("path %q has mode %s, which git does not use: add the file again", path, now[name].mode)
		}
		if !old[name].exists() {
			if err := names.NewPath("path", path); err != nil {
				return err
			}
			added[fold(name)] = name
		}
	}
	if len(added) == 0 {
		return nil
	}
	for name := range now {
		if twin, ok := added[fold(name)]; ok && twin != name {
			ch.warn("path %q differs only in letter case from %q, and macOS and Windows cannot check out both", join(dir, twin), join(dir, name))
			break
		}
	}
	return nil
}
