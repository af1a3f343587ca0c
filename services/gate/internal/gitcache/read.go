package gitcache

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
)

// ReadFiles reads files, or the same lines of each. A file too long for one page goes on in the next.
func (v *View) ReadFiles(ctx context.Context, req *pb.ReadFilesRequest) (*pb.ReadFilesResponse, error) {
	for _, path := range req.GetPaths() {
		if err := names.Path("path", path); err != nil {
			return nil, err
		}
	}
	if req.GetEndLine() != 0 && req.GetEndLine() < req.GetStartLine() {
		return nil, fault.Invalid("end_line %d is before start_line %d", req.GetEndLine(), req.GetStartLine())
	}
	if v.Empty() {
		return &pb.ReadFilesResponse{Note: emptyNote}, nil
	}
	return healing(ctx, v, func() (*pb.ReadFilesResponse, error) { return v.readFiles(ctx, req) })
}

func (v *View) readFiles(ctx context.Context, req *pb.ReadFilesRequest) (*pb.ReadFilesResponse, error) {
	at, err := v.start(ctx, "ref", req.GetRef(), req.GetPageToken())
	if err != nil {
		return nil, err
	}
	files, err := v.store.snapshotOf(ctx, at.commit)
	if err != nil {
		return nil, err
	}
	resp := &pb.ReadFilesResponse{Commit: at.commit}
	room := int(cmp.Or(req.GetPageBytes(), PageBytes))
	for ; at.item < len(req.GetPaths()); at.item, at.offset = at.item+1, 0 {
		file, content, err := files.file(ctx, req.GetPaths()[at.item], room)
		if err != nil {
			return nil, err
		}
		from, to := lineRange(content, req.GetStartLine(), req.GetEndLine())
		if from == len(content) && req.GetStartLine() > 1 && file.GetKind() == "" && file.GetNote() == "" {
			file.Note = fmt.Sprintf("start_line %d is past the end of %s, which has %d lines", req.GetStartLine(), file.GetPath(), countLines(content))
			if len(req.GetPaths()) == 1 {
				return nil, fault.Invalid("%s", file.GetNote())
			}
		}
		if from = max(from, at.offset); from > to {
			return nil, errPageToken
		}
		if to-from > room && len(resp.Files) > 0 {
			break
		}
		end := from + fitting(content[from:to], room)
		excerpt(file, content, from, end)
		v.store.room.free(int64(len(content)))
		if err := v.store.room.take(ctx, answerCopies*int64(end-from)); err != nil {
			return nil, err
		}
		// A part would keep all of the file in memory.
		file.Content = strings.Clone(text(v.masked(content, from, end)))
		resp.Files = append(resp.Files, file)
		room -= end - from + len(file.GetPath()) + len(file.GetNote()) + 32
		if end < to {
			at.offset = end
			break
		}
	}
	if at.item < len(req.GetPaths()) {
		resp.NextPageToken, resp.Note = at.token(), "there is more: repeat the call with page_token, or ask for a line range"
	}
	return resp, nil
}

// file describes a path, and returns its content if that is text. Up to wanted bytes of it go into the answer.
func (s *snapshot) file(ctx context.Context, path string, wanted int) (*pb.File, string, error) {
	e, err := s.entry(ctx, path)
	if err != nil {
		return nil, "", err
	}
	file := &pb.File{Path: path, Kind: e.kind(), Executable: e.mode == modeExecutable}
	switch e.kind() {
	case "":
		file.Kind, file.Note = "missing", "there is no such file at this commit"
		return file, "", nil
	case "folder":
		file.Note = "list_files shows what is in it"
		return file, "", nil
	case "submodule":
		file.Note = "another repository, at commit " + e.id()
		return file, "", nil
	case "file":
		file.Kind = ""
	}
	h, err := s.store.info(ctx, e.id())
	file.Size = clamp(h.size)
	if err != nil || h.size > MaxReadBytes {
		file.Kind, file.Note = "binary", fmt.Sprintf("files over %d MB are not read: clone the repository", MaxReadBytes>>20)
		return file, "", err
	}
	if err := s.store.room.reserve(ctx, max(h.size, answerCopies*min(h.size, int64(wanted)))); err != nil {
		return nil, "", err
	}
	data, err := s.store.read(ctx, e.id(), path, MaxReadBytes)
	if err != nil {
		return nil, "", err
	}
	switch {
	case len(data) == 0:
		file.Note = "the file is empty"
	case isUTF16(data):
		file.Kind, file.Note, data = "binary", "it is UTF-16, not UTF-8 text", ""
	case strings.IndexByte(data, 0) >= 0:
		file.Kind, data = "binary", ""
	case !utf8.ValidString(data):
		file.Kind, file.Note, data = "binary", "it is not UTF-8 text", ""
	case e.kind() == "symlink":
		file.Note = "the content is the link's target, which is not followed"
	case isPointer(data):
		file.Kind, file.Note = "lfs_pointer", "this is a Git LFS pointer, not the file that it stands for"
	}
	s.store.room.free(h.size - int64(len(data)))
	return file, data, nil
}

// excerpt says which part of its content a file has, unless it is all.
func excerpt(file *pb.File, content string, from, to int) {
	if from == to || to-from == len(content) {
		return
	}
	file.StartLine = clamp(lineAt(content, from))
	file.EndLine, file.TotalLines = clamp(countLines(content[:to])), clamp(countLines(content))
	if to < len(content) && content[to-1] != '\n' {
		file.Note = "the last line goes on in the next page"
	}
}

// lineRange returns where the lines first to last are. 0 leaves that end open.
func lineRange(content string, first, last int32) (from, to int) {
	var number int32
	for line := range strings.Lines(content) {
		if number++; number < first {
			from += len(line)
		} else if last == 0 {
			return from, len(content)
		}
		if to += len(line); number == last {
			break
		}
	}
	return from, to
}

func countLines(content string) int {
	lines := strings.Count(content, "\n")
	if content != "" && !strings.HasSuffix(content, "\n") {
		lines++
	}
	return lines
}

func clamp[T int | int64](n T) int32 { return int32(min(n, math.MaxInt32)) }
