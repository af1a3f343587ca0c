package gitcache

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

var (
	// Git shows a file past the threshold as binary.
	diffArgs  = []string{"-c", "core.bigFileThreshold=32m", "diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv"}
	patchArgs = slices.Concat(diffArgs, []string{"--patch"})
)

// span is the work on a head since it left a base.
type span struct {
	store      *store
	base, head string
}

// GetDiff shows what head has changed since it left base. With a pull number, head is
// that pull request's commit. With a commit, it shows what that has changed.
func (v *View) GetDiff(ctx context.Context, req *pb.GetDiffRequest) (*pb.GetDiffResponse, error) {
	if req.GetHead() == "" && req.GetCommit() == "" {
		return nil, fault.Invalid("give pull_number, or head: the branch, tag or commit to compare with base")
	}
	var paths []string
	for _, path := range req.GetPaths() {
		path, err := subpath("paths", path)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	if v.Empty() {
		return &pb.GetDiffResponse{Note: emptyNote}, nil
	}
	return healing(ctx, v, func() (*pb.GetDiffResponse, error) {
		s, offset, err := v.diffStart(ctx, req)
		if err != nil {
			return nil, err
		}
		others, err := s.otherNames(ctx, paths)
		if err != nil {
			return nil, err
		}
		room := int(cmp.Or(req.GetPageBytes(), PageBytes))
		var window strings.Builder
		from := min(offset, maskMargin)
		err = s.store.patch(ctx, slices.Concat(patchArgs, []string{s.base, s.head, "--"}, literals(paths), literals(others)), func(out *bufio.Reader) error {
			window.Reset()
			_, _ = out.Discard(offset - from)
			if _, err := io.CopyN(s.store.room.counting(ctx, answerCopies, &window), out, int64(from+room+maskMargin)); !errors.Is(err, io.EOF) {
				return cmp.Or(err, errEnough)
			}
			return nil
		})
		from = min(from, window.Len())
		end := fitting(window.String()[from:], room)
		resp := &pb.GetDiffResponse{BaseCommit: s.base, HeadCommit: s.head, Diff: text(v.masked(window.String(), from, from+end))}
		switch {
		case from+end < window.Len():
			resp.NextPageToken = s.head[:pinDigits] + "." + cursor{commit: s.base, offset: offset + end}.token()
			resp.Note = "there is more: repeat the call with page_token, or narrow it with paths"
		case len(others) > maxOtherNames:
			resp.Note = "some renamed files show as added or deleted: give both their old and their new folder in paths"
		case end == 0 && len(paths) > 0:
			resp.Note = "head has no changes at these paths that base lacks; each must be the exact name of a file or a folder, not a glob"
		case end == 0:
			resp.Note = "head has no changes here that base lacks"
		}
		if s.base == s.store.format.id("tree", "") {
			resp.BaseCommit = ""
		}
		return resp, err
	})
}

// patch runs a diff. If git starts over, read is called again.
func (s *store) patch(ctx context.Context, args []string, read func(*bufio.Reader) error) error {
	return s.suspect(s.tryWithFiles(ctx, comparingCopies, func() call { return call{args: args, read: read} }))
}

// diffStart finds what to compare, and the byte at which the page starts.
func (v *View) diffStart(ctx context.Context, req *pb.GetDiffRequest) (s span, offset int, err error) {
	head, pinned := req.GetHead(), req.GetPageToken() != ""
	pin, token, _ := strings.Cut(req.GetPageToken(), ".")
	if pinned && token == "" {
		return s, 0, errPageToken
	}
	if req.GetCommit() != "" {
		return v.commitSpan(ctx, req.GetCommit(), pin, token)
	}
	base, err := v.start(ctx, "base", req.GetBase(), token)
	if err != nil {
		return s, 0, err
	}
	switch {
	case req.GetPullNumber() != 0:
		s, err = v.pullSpan(ctx, req.GetPullNumber(), base.commit, head)
	case pinned:
		s.head, err = v.pinned(ctx, head, pin)
		s.store, s.base = v.store, base.commit
	default:
		if head, err = v.resolveForRead(ctx, "head", head); err == nil {
			s, err = v.store.span(ctx, base.commit, head)
		}
	}
	if err == nil && pinned && (len(pin) != pinDigits || !strings.HasPrefix(s.head, pin)) {
		err = errPageToken
	}
	return s, base.offset, err
}

// commitSpan compares a commit with its first parent, or with nothing.
func (v *View) commitSpan(ctx context.Context, ref, pin, token string) (s span, offset int, err error) {
	var at cursor
	if token == "" {
		s.head, err = v.resolveForRead(ctx, "commit", ref)
	} else if at, err = parseCursor(token); err == nil {
		s.head, err = v.pinned(ctx, ref, pin)
	}
	if err != nil {
		return s, 0, err
	}
	c, err := v.store.commit(ctx, s.head)
	if err != nil {
		return s, 0, err
	}
	s.store, s.base = v.store, cmp.Or(cmp.Or(c.parents...), v.store.format.id("tree", ""))
	return s, at.offset, nil
}

func (s *store) span(ctx context.Context, base, head string) (span, error) {
	var out strings.Builder
	err := s.try(ctx, call{args: []string{"merge-base", base, head}, read: into(&out)})
	if exited(err, 1) {
		return span{}, fault.Conflict("commits %.12s and %.12s share no history, so there is nothing to compare", base, head)
	}
	return span{s, strings.TrimSpace(out.String()), head}, s.suspect(err)
}

func (v *View) pullSpan(ctx context.Context, number int32, base, head string) (span, error) {
	objects, err := v.pullStore(ctx, number, head)
	if err != nil {
		return span{}, err
	}
	s, err := objects.span(ctx, base, head)
	if err != nil || s.base != head {
		return s, err
	}
	// It is merged already: compare with the base branch as it was before.
	since, err := objects.output(ctx, nil, "rev-list", "--first-parent", "--parents", "--reverse", head+".."+base)
	if oldest := strings.SplitN(since, " ", 3); len(oldest) == 3 {
		s.base = oldest[1][:len(head)]
	}
	return s, err
}
