package gitcache

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

const commitsPerPage = 30

// ListBranches lists the branches by name.
func (v *View) ListBranches(_ context.Context, req *pb.ListBranchesRequest) (*pb.ListBranchesResponse, error) {
	from, err := base64.RawURLEncoding.DecodeString(req.GetPageToken())
	if err != nil {
		return nil, errPageToken
	}
	resp := &pb.ListBranchesResponse{DefaultBranch: text(v.DefaultBranch())}
	if v.Empty() {
		resp.Note = emptyNote
	}
	all := slices.Sorted(maps.Keys(v.refs.heads))
	first, _ := slices.BinarySearch(all, string(from))
	room := PageBytes
	for _, name := range all[first:] {
		if room <= 0 {
			resp.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(name))
			break
		}
		resp.Branches = append(resp.Branches, &pb.Branch{Name: text(name), Commit: v.Head(name)})
		room -= len(name) + len(v.Head(name)) + 24
	}
	return resp, nil
}

// ListCommits lists a ref's history, newest first.
func (v *View) ListCommits(ctx context.Context, req *pb.ListCommitsRequest) (*pb.ListCommitsResponse, error) {
	path, err := subpath("path", req.GetPath())
	if err != nil {
		return nil, err
	}
	if v.Empty() {
		return &pb.ListCommitsResponse{Note: emptyNote}, nil
	}
	return healing(ctx, v, func() (*pb.ListCommitsResponse, error) {
		at, err := v.start(ctx, "ref", req.GetRef(), req.GetPageToken())
		if err != nil {
			return nil, err
		}
		args := []string{
			"log", "-z", "--no-mailmap", "--format=%H %P%n%at%n%an <%ae>%n%B",
			fmt.Sprintf("--skip=%d", clamp(at.item)), "--max-count=" + strconv.Itoa(commitsPerPage+1), at.commit, "--",
		}
		if path != "" {
			args = append(args, literal(path))
		}
		resp, room := &pb.ListCommitsResponse{}, PageBytes
		err = v.store.run(ctx, call{args: args, read: records(0, func(record []byte) error {
			if len(resp.Commits) == commitsPerPage || room < len(record) && len(resp.Commits) > 0 {
				resp.NextPageToken = at.token()
				return errEnough
			}
			resp.Commits = append(resp.Commits, logEntry(text(v.maskedWhole(string(record)))))
			room -= len(record)
			at.item++
			return nil
		})})
		if len(resp.Commits) == 0 && path != "" {
			resp.Note = "no commit touches " + path
		}
		return resp, err
	})
}

func logEntry(record string) *pb.Commit {
	ids, rest, _ := strings.Cut(record, "\n")
	id, parents, _ := strings.Cut(ids, " ")
	date, rest, _ := strings.Cut(rest, "\n")
	author, message, _ := strings.Cut(rest, "\n")
	c := &pb.Commit{Id: id, Parents: strings.Fields(parents), Author: author, Message: strings.TrimRight(message, "\n")}
	if end := fitting(c.Message, PageBytes); end < len(c.Message) {
		c.Message = c.Message[:end] + "[the rest of this message is left out: clone the repository to read it]"
	}
	seconds, _ := strconv.ParseInt(date, 10, 64)
	if at := timestamppb.New(time.Unix(seconds, 0)); at.IsValid() {
		c.Time = at
	}
	return c
}

// ListFiles lists the paths below a folder. A folder at the depth's end is listed with "/" after it.
func (v *View) ListFiles(ctx context.Context, req *pb.ListFilesRequest) (*pb.ListFilesResponse, error) {
	path, err := subpath("path", req.GetPath())
	if err != nil {
		return nil, err
	}
	if v.Empty() {
		return &pb.ListFilesResponse{Note: emptyNote}, nil
	}
	return healing(ctx, v, func() (*pb.ListFilesResponse, error) {
		at, err := v.start(ctx, "ref", req.GetRef(), req.GetPageToken())
		if err != nil {
			return nil, err
		}
		files, err := v.store.snapshotOf(ctx, at.commit)
		if err != nil {
			return nil, err
		}
		top, err := files.entry(ctx, path)
		resp := &pb.ListFilesResponse{Commit: at.commit}
		switch {
		case err != nil:
			return nil, err
		case !top.exists():
			return nil, fault.NotFound("path %q was not found at commit %.12s: list the folder above it", path, at.commit)
		case top.kind() != "folder":
			resp.Paths = []string{path}
			return resp, nil
		}
		skip, room := at.item, PageBytes
		err = v.store.walk(ctx, path, top.id(), int(req.GetDepth()), func(path string) error {
			if skip--; skip >= 0 {
				return nil
			}
			if room <= 0 {
				resp.NextPageToken, resp.Note = at.token(), "there are more paths: narrow the list with path or depth, or page on"
				return errEnough
			}
			resp.Paths = append(resp.Paths, text(path))
			room -= len(path) + 3
			at.item++
			return nil
		})
		if errors.Is(err, errEnough) {
			err = nil
		}
		return resp, err
	})
}

// walk visits the paths below a tree, down to depth if that is positive.
func (s *store) walk(ctx context.Context, dir, id string, depth int, visit func(path string) error) error {
	t, taken, err := s.tree(ctx, id)
	if err != nil {
		return err
	}
	defer s.room.free(taken)
	for _, name := range t.names() {
		if folder, ok := strings.CutSuffix(name, "/"); ok && depth != 1 {
			err = s.walk(ctx, join(dir, folder), t[folder].id(), depth-1, visit)
		} else {
			err = visit(join(dir, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
