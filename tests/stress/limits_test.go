//go:build linux

package stress_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

// limit is a load that works at a size, and is refused at the next with an error that matches past.
func limit(name string, size int, past string, try func(s *scene, size int) string) load {
	return load{name: name, run: func(s *scene) {
		// Git quotes a held push as rejected.
		assert.Regexp(s, "^ok|held for approval", try(s, size), "at the limit")
		refusal := try(s.newScene(s.T), size+1)
		assert.Regexp(s, "(?s)^no: .*"+past, refusal, "past the limit")
	}}
}

func heavy(l load) load {
	l.heavy = true
	return l
}

// pushed tries a limit with a push of what build commits to the branch "work".
func pushed(build func(s *scene, dir string, size int)) func(*scene, int) string {
	return func(s *scene, size int) string {
		dir := s.clone()
		build(s, dir, size)
		return s.push(dir, "work")
	}
}

// pushMessages pushes a commit for each message.
func (s *scene) pushMessages(messages ...string) string {
	dir, head := s.clone(), "main"
	for _, message := range messages {
		commit := rig.GitCommand(dir, "commit-tree", "-p", head, "main^{tree}")
		commit.Stdin = strings.NewReader(message)
		id, err := commit.Output()
		require.NoError(s, err)
		head = strings.TrimSpace(string(id))
	}
	return s.push(dir, head+":refs/heads/work")
}

func numbered(prefix string, count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprint(prefix, i))
	}
	return all
}

func (s *scene) users(count int) []string {
	all := numbered("user", count)
	for _, login := range all {
		s.forge.AddUser(login)
	}
	return all
}

func (s *scene) openPull() {
	require.Equal(s, "ok done", said(s.CommitFiles(s.ctx, s.commit("work", file("a", "x\n")))))
	require.Equal(s, "ok done", said(s.CreatePullRequest(s.ctx, &pb.CreatePullRequestRequest{Repo: s.name, Head: "work", Title: "Work"})))
}

// limits has both sides of the limits in docs/limits.md.
var limits = []load{
	heavy(limit("a request over gRPC", pb.MaxMessageBytes, "67108864", func(s *scene, size int) string {
		req := s.commit("work", file("a.txt", rig.LargeText(0, 32<<20)), file("b.txt", rig.LargeText(1, 31<<20)))
		req.Files[1].Content = new(rig.LargeText(1, 31<<20+size-proto.Size(req)))
		return said(s.CommitFiles(s.ctx, req))
	})),
	heavy(limit("a request over MCP", pb.MaxMessageBytes, "64 MiB", func(s *scene, size int) string {
		message := toolCall("commit_files", fmt.Sprintf(`{"repo":%q,"branch":"work","message":"Work","files":[{"path":"a.txt","content":%q},{"path":"b.txt","content":%q}]}`,
			s.name, rig.LargeText(0, 31<<20), rig.LargeText(1, 31<<20)))
		answer := s.overMCP(strings.Replace(message, `"repo"`, strings.Repeat(" ", size-len(message))+`"repo"`, 1))
		if strings.Contains(answer, doneOverMCP) {
			return "ok"
		}
		return "no: " + answer
	})),
	heavy(limit("items", pb.MaxItems, "250000", func(s *scene, size int) string {
		req := s.commit("work")
		for i := 0; size > 0; i, size = i+1, size-1000 {
			change := &pb.FileChange{Path: fmt.Sprintf("texts/%d.txt", i)}
			for range min(size, 1000) - 1 {
				change.Edits = append(change.Edits, &pb.Edit{OldText: "first", NewText: "first "})
			}
			req.Files = append(req.Files, change)
		}
		rig.CommitTexts(s, s.repo.Dir(), "main", len(req.GetFiles()), 100)
		return said(s.CommitFiles(s.ctx, req))
	})),
	limit("a title", 255, "255", func(s *scene, size int) string {
		return said(s.CreateIssue(s.ctx, &pb.CreateIssueRequest{Repo: s.name, Title: strings.Repeat("é", size)}))
	}),
	limit("a body", 65_000, "65000", func(s *scene, size int) string {
		return said(s.AddComment(s.ctx, &pb.AddCommentRequest{Repo: s.name, IssueNumber: 1, Body: strings.Repeat("é", size)}))
	}),
	limit("labels", 100, "100", func(s *scene, size int) string {
		return said(s.CreateIssue(s.ctx, &pb.CreateIssueRequest{Repo: s.name, Title: "A", Labels: numbered("label-", size)}))
	}),
	limit("assignees", 10, "10", func(s *scene, size int) string {
		return said(s.CreateIssue(s.ctx, &pb.CreateIssueRequest{Repo: s.name, Title: "A", Assignees: s.users(size)}))
	}),
	limit("reviewers", 15, "15", func(s *scene, size int) string {
		s.openPull()
		return said(s.UpdatePullRequest(s.ctx, &pb.UpdatePullRequestRequest{Repo: s.name, PullNumber: 2, Reviewers: s.users(size)}))
	}),
	limit("inline comments", 100, "100", func(s *scene, size int) string {
		s.openPull()
		req := &pb.ReviewPullRequestRequest{Repo: s.name, PullNumber: 2}
		for _, body := range numbered("Comment ", size) {
			req.Comments = append(req.Comments, &pb.InlineComment{Path: "a", Line: 1, Body: body})
		}
		return said(s.ReviewPullRequest(s.ctx, req))
	}),
	limit("a handoff", 1<<20, "1048576", func(s *scene, size int) string {
		return said(s.SaveInstruction(s.ctx, &pb.SaveInstructionRequest{Id: rig.Unique("h"), TaskName: "t", Target: "codex", Body: rig.LargeText(0, size)}))
	}),
	limit("closing keywords", 10_000, "10000", func(s *scene, size int) string {
		return s.as("wordy").pushMessages(strings.Join(numbered("fix #1", size), "\n"))
	}),
	limit("a commit message, in KiB", 1023, "1 MB", func(s *scene, size int) string {
		return s.as("wordy").pushMessages(rig.LargeText(0, size<<10))
	}),
	heavy(limit("all commit messages, in MB less a little", 16, "16 MB", func(s *scene, size int) string {
		return s.as("wordy").pushMessages(slices.Repeat([]string{rig.LargeText(0, 1023<<10)}, size)...)
	})),
	limit("all texts of a write, in 64 KiB less a little", 16, "1048576", func(s *scene, size int) string {
		s = s.as("wordy")
		s.openPull()
		inline := &pb.InlineComment{Path: "a", Line: 1, Body: rig.LargeText(0, 64<<10-2)}
		return said(s.ReviewPullRequest(s.ctx, &pb.ReviewPullRequestRequest{Repo: s.name, PullNumber: 2, Comments: slices.Repeat([]*pb.InlineComment{inline}, size)}))
	}),
	heavy(limit("a file that is read", 32<<20, "32 MB", func(s *scene, size int) string {
		rig.CommitTexts(s, s.repo.Dir(), "main", 1, size)
		answer, err := s.ReadFiles(s.ctx, &pb.ReadFilesRequest{Repo: s.name, Paths: []string{"texts/0.txt"}, PageBytes: 32 << 20})
		if err == nil && len(answer.GetFiles()[0].GetContent()) < size {
			return "no: " + answer.GetFiles()[0].GetNote()
		}
		return said(answer, err)
	})),
	heavy(limit("a forge's answer, in MB less a little", 32, "32 MB", func(s *scene, size int) string {
		number := s.repo.AddIssue(practice.Issue{Title: "Long", Author: "bot", Body: strings.Repeat("x", size<<20-100<<10)})
		return said(s.GetIssue(s.ctx, &pb.GetIssueRequest{Repo: s.name, IssueNumber: int32(number)}))
	})),
	limit("a path's bytes", 4096, "4,096", func(s *scene, size int) string {
		folders := strings.Repeat(strings.Repeat("d", 199)+"/", 20)
		return said(s.CommitFiles(s.ctx, s.commit("work", file(folders+strings.Repeat("f", size-len(folders)), "x"))))
	}),
	limit("a path's depth", 100, "100", func(s *scene, size int) string {
		return said(s.CommitFiles(s.ctx, s.commit("work", file(strings.Repeat("d/", size)+"f", "x"))))
	}),
	limit("a branch", 250, "250", func(s *scene, size int) string {
		return said(s.CommitFiles(s.ctx, s.commit(strings.Repeat("b", size), file("a", "x"))))
	}),
	heavy(limit("files", 20_000, "20000", func(s *scene, size int) string { return said(s.CommitFiles(s.ctx, s.commit("work", files(size)...))) })),
	limit("edits", 1000, "1000", func(s *scene, size int) string {
		change := &pb.FileChange{Path: "README.md"}
		for range size {
			change.Edits = append(change.Edits, &pb.Edit{OldText: "Hello", NewText: "Hello!"})
		}
		return said(s.CommitFiles(s.ctx, s.commit("work", change)))
	}),
	heavy(limit("an edited file", 32<<20, "32 MB", func(s *scene, size int) string {
		rig.CommitTexts(s, s.repo.Dir(), "main", 1, size)
		return said(s.CommitFiles(s.ctx, s.commit("work", edits(1)...)))
	})),
	heavy(limit("all files written", 128<<20, "128 MB", func(s *scene, size int) string {
		rig.CommitTexts(s, s.repo.Dir(), "main", 4, 32<<20)
		s.fetched()
		return said(s.CommitFiles(s.ctx, s.commit("work", append(edits(4), file("more", strings.Repeat("x", size-128<<20)))...)))
	})),
	heavy(limit("a pushed file", 256<<20, "256 MB", pushed(func(s *scene, dir string, size int) { rig.CommitNoise(s, dir, "work", 1, size) }))),
	heavy(limit("a pack, in files of 64 MB less a little", 16, "1 GB", pushed(func(s *scene, dir string, size int) { rig.CommitNoise(s, dir, "work", size, 64<<20-64<<10) }))),
	heavy(limit("objects, in fifties", 9999, "500000", pushed(func(s *scene, dir string, size int) { rig.CommitMany(s, dir, "work", size, 49) }))),
	heavy(limit("commits", 2000, "2000", pushed(func(s *scene, dir string, size int) { rig.CommitSeries(s, dir, "work", size, 10) }))),
	heavy(limit("changed paths", 100_000, "100000", pushed(func(s *scene, dir string, size int) { rig.CommitMany(s, dir, "work", size, 0) }))),
	limit("a .gitattributes file", 1<<20, "1 MB", func(s *scene, size int) string {
		return said(s.CommitFiles(s.ctx, s.commit("work", file(".gitattributes", strings.Repeat("\n", size)), file("a", "x"))))
	}),
	heavy(limit("refs", 200_000, "200000", func(s *scene, size int) string {
		rig.AddTags(s, s.repo.Dir(), size-1)
		s.fetched()
		return said(s.ListFiles(s.ctx, &pb.ListFilesRequest{Repo: s.name}))
	})),
	heavy(limit("a held push, in files of 1 MB less a little", 32, "32 MB", pushed(func(s *scene, dir string, size int) {
		rig.CommitNoise(s, dir, "work", size, 1<<20-2<<10)
		rig.CommitFile(s, dir, "work", workflow, "x\n")
	}))),
	heavy(limit("the diff of a hold, in MB", 7, "8 MB", func(s *scene, size int) string {
		return said(s.CommitFiles(s.ctx, s.commit("work", file(workflow, rig.LargeText(0, size<<20+800<<10)))))
	})),
	limit("writes an hour", 300, "budget", func(s *scene, size int) (last string) {
		for _, body := range numbered("Comment ", size) {
			last = said(s.AddComment(s.ctx, &pb.AddCommentRequest{Repo: s.name, IssueNumber: 1, Body: body}))
		}
		return last
	}),
	limit("pending holds", 200, "200", func(s *scene, size int) (last string) {
		for _, body := range numbered("/lgtm ", size) {
			last = said(s.AddComment(s.ctx, &pb.AddCommentRequest{Repo: s.name, IssueNumber: 1, Body: body}))
		}
		return last
	}),
}
