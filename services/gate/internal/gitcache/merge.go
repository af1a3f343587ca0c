package gitcache

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"forgegate/services/gate/internal/fault"
)

// merge is what git makes of two commits by itself. Conflicting text is in the tree, between markers.
type merge struct {
	tree  string
	clean bool
	// conflicts may be nil though the merge is not clean, as when a folder was renamed two ways.
	conflicts []string
}

// pathCopies is what a list of paths takes, for each byte that git prints.
const pathCopies = 3

// merge returns nil for commits that share no history.
func (ch *Change) merge(ctx context.Context, ours, theirs string) (*merge, error) {
	if err := ch.onDisk(ctx); err != nil {
		return nil, err
	}
	var out strings.Builder
	err := ch.store.tryWithFiles(ctx, comparingCopies, func() call {
		out.Reset()
		args := []string{"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs}
		return call{args: args, read: into(ch.store.room.counting(ctx, pathCopies, &out))}
	})
	fields := strings.FieldsFunc(out.String(), func(r rune) bool { return r == 0 })
	switch {
	case len(fields) > 1 && exited(err, 1):
		return &merge{tree: fields[0], conflicts: fields[1:]}, nil
	case len(fields) == 1 && (err == nil || exited(err, 1)):
		return &merge{tree: fields[0], clean: err == nil}, nil
	case exited(err, 128) && strings.Contains(err.Error(), "unrelated histories"):
		return nil, nil
	}
	return nil, ch.store.blame(ctx, err, func(reason string) error {
		return fault.Conflict("git cannot merge commits %.12s and %.12s: %s", ours, theirs, reason)
	})
}

// carried finds the files that one parent renamed and the other edited. The merge takes the
// edit to a path at which nobody judged it, so it counts there, against the renaming parent.
func (s *store) carried(ctx context.Context, merged string, parents []string) (all []baseline, err error) {
	// Given three trees, git lists what differs from both of the last two, with a letter for each.
	var out strings.Builder
	args := []string{"diff", "-c", "--name-status", "-z", "--no-renames", merged, parents[0], parents[1], "--"}
	if err := s.run(ctx, call{args: args, read: into(s.room.counting(ctx, pathCopies, &out))}); err != nil {
		return nil, err
	}
	paths := map[string][]string{}
	for pair := range slices.Chunk(strings.Split(out.String(), "\x00"), 2) {
		paths[pair[0]] = append(paths[pair[0]], pair[1:]...)
	}
	for i, letters := range []string{"MA", "AM"} {
		if len(paths[letters]) > 0 {
			tree, err := s.treeOf(ctx, parents[i])
			if err != nil {
				return nil, err
			}
			all = append(all, baseline{tree, paths[letters]})
		}
	}
	return all, nil
}

// mergeFrom merges a ref into parent. It returns nil if parent has it already.
func (ch *Change) mergeFrom(ctx context.Context, parent, ref string) (auto *merge, theirs string, err error) {
	if theirs, err = ch.view.onBranch(ctx, "merge_from", ref); err != nil {
		return nil, "", err
	}
	if parent != "" {
		if has, err := ch.store.contains(ctx, parent, theirs); err != nil || has {
			ch.warn("there is nothing to merge: the branch has all of %s", ref)
			return nil, "", err
		}
		if auto, err = ch.merge(ctx, parent, theirs); err != nil {
			return nil, "", err
		}
	}
	switch {
	case auto == nil:
		err = fault.Conflict("%q shares no history with the branch, so it cannot be merged in", ref)
	case !auto.clean && auto.conflicts == nil:
		err = fault.Conflict("merging %q conflicts over a renamed folder: merge in a clone, and push through the gate", ref)
	}
	return auto, theirs, err
}

// unresolved refuses a merge with conflicts that the request does not settle, and shows them.
func (d *draft) unresolved(ctx context.Context) error {
	var report strings.Builder
	open := 0
	for _, path := range d.conflicts {
		left, err := d.leftOf(ctx, path)
		if err != nil {
			return err
		}
		if left == "" {
			continue
		}
		open++
		if room := PageBytes - report.Len(); len(left) > room {
			left = left[:fitting(left, max(room, 0))] + "[more is left out: resolve the others first, or give the whole content]\n"
		}
		if report.Len() < 2*PageBytes {
			fmt.Fprintf(&report, "\n%s:\n%s", path, left)
		}
	}
	if open == 0 {
		return nil
	}
	return fault.Conflict("merging %q conflicts in %d of the files, and nothing was committed. Repeat the call with files that resolve every conflict: "+
		"edits apply to the text with its markers, as shown, where the branch's side comes first.\n%s", d.req.GetMergeFrom(), open, text(report.String()))
}

// leftOf describes what is left of the conflict at a path: nothing, once it is resolved.
func (d *draft) leftOf(ctx context.Context, path string) (string, error) {
	e, err := d.files.entry(ctx, path)
	if err != nil {
		return "", err
	}
	before, err := d.markersIn(ctx, path, e)
	e, named := d.changes[path]
	if err != nil || !named {
		return cmp.Or(before.hunks, "It is binary, or one side deleted, moved or replaced it. Give its content, delete it, or set executable alone to keep it.\n"), err
	}
	after, err := d.markersIn(ctx, path, e)
	if before.hunks != "" && after.hunks == "" && after.rules > before.rules {
		return "A ======= line is left between the two sides.\n", err
	}
	return after.hunks, err
}

// markers is what a text has of conflicts.
type markers struct {
	// hunks has the lines from each opening marker to its closing one, and stray markers.
	hunks string
	// rules counts the ======= lines outside them, which may be the file's own.
	rules int
}

// Git labels each side with its commit, which tells its markers from a file that writes about them.
var marker = regexp.MustCompile(`^(?:<{7,}|>{7,}) [0-9a-f]{40}`)

func (d *draft) markersIn(ctx context.Context, path string, e entry) (m markers, err error) {
	if e.kind() != "file" {
		return m, nil
	}
	defer d.files.store.room.scope()()
	data, err := d.files.store.read(ctx, e.id(), path, MaxReadBytes)
	if err == nil {
		err = d.files.store.room.take(ctx, 2*int64(len(data))) // All of it may be in conflict.
	}
	if err != nil {
		return m, err
	}
	var hunks strings.Builder
	number, inside := 0, false
	for line := range strings.Lines(data) {
		number++
		switch {
		case marker.MatchString(line):
			if !inside {
				fmt.Fprintf(&hunks, "at line %d\n", number)
			}
			hunks.WriteString(line)
			inside = line[0] == '<'
		case inside:
			hunks.WriteString(line)
		case strings.TrimRight(line, "\r\n") == "=======":
			m.rules++
		}
	}
	m.hunks = hunks.String()
	return m, nil
}
