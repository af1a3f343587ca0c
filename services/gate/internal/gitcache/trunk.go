package gitcache

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
)

// This file compares a change with a branch that people keep, such as the default one.

// OldFile is a file as a branch has it, and the one that it starts from no longer does.
type OldFile struct {
	Path  string
	entry entry
}

// Outdated returns the watched files that a new or rewritten branch has as they were where it starts, and
// that the other branch has since deleted or changed. Of two contents, only what essence leaves is compared.
func (ch *Change) Outdated(ctx context.Context, other string, watched func(path string) bool, essence func([]byte) []byte) (outdated []OldFile, err error) {
	s, trunk, foundations := ch.view.store, ch.view.Head(other), ch.foundations()
	if trunk == "" || len(foundations) == 0 || slices.Contains(foundations, trunk) {
		return nil, nil
	}
	starts, err := s.mergeBases(ctx, trunk, foundations)
	if err != nil {
		return nil, err
	}
	result, err := ch.store.snapshotOf(ctx, ch.Update.GetNewCommit())
	if err != nil {
		return nil, err
	}
	for _, start := range starts {
		changes, err := s.changesBetween(ctx, start, trunk, watched)
		if err != nil {
			return nil, err
		}
		for _, c := range changes {
			has, err := anyHas(ctx, []*snapshot{result}, c.Path, c.entry)
			if has && err == nil {
				has, err = s.differ(ctx, c, essence)
			}
			if err != nil {
				return nil, err
			}
			if has {
				outdated = append(outdated, c.OldFile)
			}
		}
	}
	return outdated, nil
}

type trunkChange struct {
	OldFile
	now entry
}

// changesBetween lists the watched files that were deleted or changed between two commits.
func (s *store) changesBetween(ctx context.Context, old, now string, watched func(string) bool) (changes []trunkChange, err error) {
	var fields []string // ":oldmode newmode oldblob newblob status", and then the path
	err = s.run(ctx, call{args: []string{"diff-tree", "-r", "-z", "--no-renames", "--diff-filter=DMT", old, now}, read: records(0, func(record []byte) error {
		if fields == nil {
			fields = strings.Fields(strings.TrimPrefix(string(record), ":"))
			return nil
		}
		if path := string(record); watched(path) {
			changes = append(changes, trunkChange{OldFile{path, newEntry(fields[0], fields[2])}, newEntry(fields[1], fields[3])})
		}
		fields = nil
		return nil
	})})
	return changes, err
}

func (s *store) differ(ctx context.Context, c trunkChange, essence func([]byte) []byte) (bool, error) {
	if c.entry.kind() != "file" || c.now.kind() != "file" {
		return true, nil
	}
	defer s.room.scope()()
	old, err := s.read(ctx, c.entry.id(), c.Path, MaxReadBytes)
	if err != nil {
		return false, err
	}
	now, err := s.read(ctx, c.now.id(), c.Path, MaxReadBytes)
	if err == nil {
		err = s.room.take(ctx, 2*int64(len(old)+len(now)))
	}
	return err == nil && !bytes.Equal(essence([]byte(old)), essence([]byte(now))), err
}

// Keepers returns, for each of the files, the branches that still have it.
func (v *View) Keepers(ctx context.Context, files []OldFile) ([][]string, error) {
	keepers := make([][]string, len(files))
	for _, branch := range slices.Sorted(maps.Keys(v.refs.heads)) {
		tree, err := v.store.snapshotOf(ctx, v.Head(branch))
		if err != nil {
			return nil, err
		}
		for i, f := range files {
			has, err := anyHas(ctx, []*snapshot{tree}, f.Path, f.entry)
			if err != nil {
				return nil, err
			}
			if has {
				keepers[i] = append(keepers[i], branch)
			}
		}
		tree.forget()
	}
	return keepers, nil
}

// OnDefaultBranch returns those of the texts, each one line, that a file of the default branch holds.
func (ch *Change) OnDefaultBranch(ctx context.Context, texts []string) (map[string]bool, error) {
	found, trunk := map[string]bool{}, ch.view.Head(ch.view.DefaultBranch())
	if trunk == "" || len(texts) == 0 {
		return found, nil
	}
	limited, cancel := context.WithTimeout(ctx, MaxSearchTime)
	defer cancel()
	// They may be secrets, so they go by standard input.
	err := ch.view.store.tryWithFiles(limited, readingCopies, func() call {
		return call{
			args: []string{"grep", "-I", "-h", "--only-matching", "--fixed-strings", "-f", "-", trunk, "--"}, in: strings.NewReader(strings.Join(texts, "\n") + "\n"),
			read: records('\n', func(match []byte) error {
				found[string(match)] = true
				return nil
			}),
		}
	})
	if exited(err, 1) || errors.Is(err, errLargeForGit) || ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		return found, nil
	}
	return found, ch.view.store.suspect(err)
}
