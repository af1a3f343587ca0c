package gitcache

import (
	"bufio"
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/names"
)

// This file answers what a forge does not tell of a pull request, or not reliably.

// Lines is a stretch of a file. An empty one comes after line First.
type Lines struct{ First, Count int32 }

// Last is the last of the lines.
func (l Lines) Last() int32 { return l.First + l.Count - 1 }

// A Hunk is the same stretch before and after a change.
type Hunk struct{ Old, New Lines }

// Hunks returns the hunks of a pull request's diff, by the path of each file.
func (v *View) Hunks(ctx context.Context, pull *pb.PullRequest) (map[string][]Hunk, error) {
	return healing(ctx, v, func() (map[string][]Hunk, error) {
		s, _, err := v.diffStart(ctx, &pb.GetDiffRequest{PullNumber: pull.GetNumber(), Base: pull.GetBase(), Head: pull.GetHeadCommit()})
		if err != nil {
			return nil, err
		}
		return s.store.hunks(ctx, s.base, s.head)
	})
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

func (s *store) hunks(ctx context.Context, args ...string) (hunks map[string][]Hunk, err error) {
	// With other marks on changed lines, no content can pass for a file's header.
	args = slices.Concat(patchArgs, []string{"--output-indicator-old=<", "--output-indicator-new=>"}, args)
	err = s.patch(ctx, args, func(out *bufio.Reader) error {
		hunks = map[string][]Hunk{}
		return hunksInto(hunks)(out)
	})
	return hunks, err
}

func hunksInto(hunks map[string][]Hunk) func(*bufio.Reader) error {
	var path string
	return records('\n', func(line []byte) error {
		if len(line) > 4 && (line[0] == '-' || line[0] == '+') {
			path = cmp.Or(headerPath(string(line[4:])), path)
		} else if found := hunkHeader.FindSubmatch(line); found != nil {
			hunks[path] = append(hunks[path], Hunk{parseLines(found[1], found[2]), parseLines(found[3], found[4])})
		}
		return nil
	})
}

// headerPath returns "" for the side on which the file does not exist.
func headerPath(name string) string {
	name = strings.TrimSuffix(name, "\t")
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	if name == "/dev/null" {
		return ""
	}
	_, path, _ := strings.Cut(name, "/")
	return path
}

func parseLines(first, count []byte) Lines {
	from, _ := strconv.Atoi(string(first)) // The pattern has matched digits.
	length, _ := strconv.Atoi(cmp.Or(string(count), "1"))
	return Lines{clamp(from), clamp(length)}
}

// Follow moves each thread that names a commit to where its lines are in the pull request's head, and clears the commit.
// It leaves one whose lines have changed, or whose commit is gone.
func (v *View) Follow(ctx context.Context, pull *pb.PullRequest, threads []*pb.Thread) error {
	s, err := v.pullStore(ctx, pull.GetNumber(), pull.GetHeadCommit())
	if err != nil {
		return err
	}
	byCommit := map[string][]*pb.Thread{}
	for _, t := range threads {
		if names.IsCommit(t.GetCommit()) {
			byCommit[t.GetCommit()] = append(byCommit[t.GetCommit()], t)
		}
	}
	for commit, threads := range byCommit {
		if h, err := s.info(ctx, commit); err != nil {
			return err
		} else if h.kind != "commit" {
			continue
		}
		paths := names.Of(threads, func(t *pb.Thread) string { return literal(t.GetPath()) })
		hunks, err := s.hunks(ctx, slices.Concat([]string{"--unified=0", "--no-renames", commit, pull.GetHeadCommit(), "--"}, paths)...)
		if err != nil {
			return err
		}
		then, err := s.snapshotOf(ctx, commit)
		if err != nil {
			return err
		}
		for _, t := range threads {
			// A line that is blamed on a commit before a rename is not at that path there.
			if e, err := then.entry(ctx, t.GetPath()); err == nil && e.kind() == "file" {
				follow(t, hunks[t.GetPath()])
			}
		}
	}
	return nil
}

func follow(t *pb.Thread, hunks []Hunk) {
	first, shift := cmp.Or(t.GetStartLine(), t.GetLine()), int32(0)
	for _, h := range hunks {
		switch from, to := h.Old.First, max(h.Old.Last(), h.Old.First); {
		case to < first:
			shift += h.New.Count - h.Old.Count
		case from < t.GetLine() || from == t.GetLine() && h.Old.Count > 0:
			return
		}
	}
	if t.Line, t.Commit = t.GetLine()+shift, ""; t.GetStartLine() != 0 {
		t.StartLine += shift
	}
}

// Widens reports whether a pull request has commits against another base that it has not against its own.
func (v *View) Widens(ctx context.Context, pull *pb.PullRequest, base string) (bool, error) {
	s, err := v.pullStore(ctx, pull.GetNumber(), pull.GetHeadCommit())
	if err != nil || v.Head(pull.GetBase()) == "" {
		return true, err
	}
	shared, err := s.mergeBases(ctx, pull.GetHeadCommit(), []string{v.Head(pull.GetBase())})
	if err != nil || len(shared) == 0 {
		return false, err
	}
	merged, err := s.reaches(ctx, slices.Values([]string{v.Head(base)}), shared...)
	return !merged, err
}

// Conflicts reports whether git cannot merge a pull request by itself.
func (v *View) Conflicts(ctx context.Context, pull *pb.PullRequest) (conflicts bool, err error) {
	ch, err := v.planning(ctx, "", func(ch *Change) error {
		base, err := v.resolve(ctx, "base", pull.GetBase())
		if err != nil {
			return err
		}
		s, err := v.pullStore(ctx, pull.GetNumber(), pull.GetHeadCommit())
		if err != nil {
			return err
		}
		ch.store.objects = s.objects
		merged, err := ch.merge(ctx, base, pull.GetHeadCommit())
		conflicts = merged == nil || !merged.clean
		return err
	})
	if err != nil {
		return false, err
	}
	ch.Close()
	return conflicts, nil
}
