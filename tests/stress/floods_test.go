//go:build linux

package stress_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/gateways/apijson"
	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

const workflow = ".github/workflows/ci.yml"

// floods are the ways in which one caller could take the gate down, fill its disk or lock others out.
var floods = []load{
	{name: "33 million items without a token", run: func(s *scene) {
		assert.Contains(s, said(s.CommitFiles(s.Context(), emptyFiles(33_000_000))), "no token")
	}},
	{name: "millions of items with a token", run: func(s *scene) {
		for _, count := range []int{2_500_000, 33_000_000} {
			assert.Contains(s, said(s.CommitFiles(s.ctx, emptyFiles(count))), "at most 250000 items")
		}
	}},
	{name: "500 unfinished bodies with a bad token", run: func(s *scene) {
		almost := make([]byte, 1<<20-1)
		s.atOnce(500, "401", func(int) string {
			conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
			if err != nil {
				return err.Error()
			}
			defer conn.Close()
			fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer wrong\r\nContent-Length: %d\r\n\r\n", 1<<20)
			go func() { _, _ = conn.Write(almost) }()
			answer := bufio.NewReader(conn)
			line, _ := answer.ReadString('\n')
			_, _ = io.Copy(io.Discard, answer) // It ends when the gate closes the connection.
			return line
		})
	}},
	{name: "16 large commits over gRPC", run: func(s *scene) {
		content := rig.LargeText(0, sized(30<<20, 8<<20))
		s.atOnce(sized(16, 4), "ok done", func(i int) string {
			return said(s.CommitFiles(s.ctx, s.commit(fmt.Sprint("work-", i), file("a.txt", content), file("b.txt", content[1:]))))
		})
	}},
	{name: "16 large commits over MCP", heavy: true, run: func(s *scene) {
		content := rig.LargeText(0, 30<<20)
		before, after, _ := strings.Cut(toolCall("commit_files", string(apijson.Append(nil, s.commit("BRANCH", file("a.txt", content), file("b.txt", content[1:]))))), "BRANCH")
		s.atOnce(16, doneOverMCP, func(i int) string {
			_, answer, err := send(s.ctx, s.token, "POST", s.url+"/mcp", io.MultiReader(strings.NewReader(fmt.Sprint(before, "work-", i)), strings.NewReader(after)))
			return fmt.Sprint(answer, err)
		})
	}},
	{name: "16 small commits that edit large files", run: func(s *scene) {
		rig.CommitTexts(s, s.repo.Dir(), "main", 4, sized(32<<20-100, 8<<20))
		s.fetched()
		s.atOnce(sized(16, 4), "ok done", func(i int) string { return said(s.CommitFiles(s.ctx, s.commit(fmt.Sprint("work-", i), edits(4)...))) })
	}},
	{name: "100 searches", run: func(s *scene) {
		rig.CommitTexts(s, s.repo.Dir(), "main", sized(2000, 100), 64<<10)
		s.fetched()
		s.atOnce(100, "ok", func(i int) string {
			return said(s.SearchCode(s.ctx, &pb.SearchCodeRequest{Repo: s.name, Query: fmt.Sprintf("plain.*nowhere%d", i), Regex: true}))
		})
	}},
	{name: "a search of a huge file beside a large commit", heavy: true, run: func(s *scene) {
		rig.CommitTexts(s, s.repo.Dir(), "main", 1, 250<<20)
		rig.CommitTexts(s, s.repo.Dir(), "main", 1, 250<<20-640)
		rig.Git(s, s.repo.Dir(), "-c", "core.bigFileThreshold=1g", "repack", "-adq", "--window=2") // One is now a delta of the other.
		s.fetched()
		other, content := s.newScene(s.T), rig.LargeText(0, 30<<20)
		for range 3 {
			s.atOnce(2, "ok", func(i int) string {
				if i == 0 {
					return said(s.SearchCode(s.ctx, &pb.SearchCodeRequest{Repo: s.name, Query: "plain.*nowhere", Regex: true}))
				}
				return strings.Replace(other.commitOverMCP(other.commit(rig.Unique("work"), file("a.txt", content), file("b.txt", content[1:]))), doneOverMCP, "ok", 1)
			})
		}
	}},
	{name: "1,500 commits into a folder of 10,000 files", heavy: true, run: func(s *scene) {
		rig.CommitMany(s, s.repo.Dir(), "main", 10_000, 0)
		dir := s.clone()
		rig.CommitSeries(s, dir, "work", 1500, 10_000)
		assert.Equal(s, "ok", s.push(dir, "work"))
	}},
	{name: "2,100 calls that wait", run: func(s *scene) {
		held, err := s.CommitFiles(s.ctx, s.commit("work", file(workflow, "x")))
		require.NoError(s, err)
		wait := toolCall("get_approval", fmt.Sprintf(`{"approval_id":%q,"wait_seconds":%d}`, held.GetApprovalId(), sized(50, 1)))
		s.atOnce(sized(2100, 200), "pending", func(int) string { return s.overMCP(wait) })
	}},
	{name: "huge paths, also from a paused agent", run: func(s *scene) {
		before, paused := s.stored(s.T), s.as("paused")
		s.command(s.T, "pause", "paused")
		path := strings.Repeat("p", sized(50<<20, 5<<20))
		assert.NotEqual(s, "ok", said(s.ListFiles(s.ctx, &pb.ListFilesRequest{Repo: s.name, Path: strings.Repeat("p", pb.MaxMessageBytes-100)})))
		for range 10 {
			assert.Less(s, len(said(s.ListFiles(paused.ctx, &pb.ListFilesRequest{Repo: s.name, Path: path}))), 5000)
		}
		assert.Less(s, s.stored(s.T)-before, int64(5<<20))
		s.command(s.T, "resume", "paused")
		assert.Contains(s, s.command(s.T, "audit", "export"), "list_files")
		s.command(s.T, "policy", "replay")
	}},
	{name: "a loop of refused calls", run: func(s *scene) {
		length := sized(time.Minute, 2*time.Second)
		growth := func(work func(context.Context)) int64 {
			ctx, cancel := context.WithTimeout(s.Context(), length)
			defer cancel()
			before := s.stored(s.T)
			work(ctx)
			return s.stored(s.T) - before
		}
		usual := growth(func(ctx context.Context) { <-ctx.Done() }) // The bystanders are recorded too.
		refused := toolCall("add_comment", `{"repo":"load:other/app","issue_number":1,"body":"Again"}`)
		flooded := growth(func(ctx context.Context) {
			var loops sync.WaitGroup
			for range 32 {
				loops.Go(func() {
					for refusing := true; refusing && ctx.Err() == nil; {
						refusing = assert.Contains(s, s.overMCP(refused), "[repos]")
					}
				})
			}
			loops.Wait()
		})
		s.Logf("store and log grew by %d KB in %v", (flooded-usual)/1000, length)
		assert.Less(s, flooded-usual, int64(1_000_000))
	}},
	{name: "a push of 70,000 refused files beside another", run: func(s *scene) {
		narrow, dir := s.as("narrow"), s.clone()
		rig.CommitMany(s, dir, "many", sized(70_000, 5000), 0)
		rig.CommitFile(s, dir, "honest", "a.txt", "x\n")
		var other sync.WaitGroup
		other.Go(func() { assert.Equal(s, "ok", s.push(dir, "honest")) })
		refusal := narrow.push(dir, "many")
		other.Wait()
		assert.Contains(s, refusal, "file_paths")
		assert.Less(s, len(refusal), 6000)
	}},
	{name: "3,000 refused files over MCP", run: func(s *scene) {
		refusal := s.as("narrow").commitOverMCP(s.commit("work", files(3000)...))
		assert.Contains(s, refusal, "file_paths")
		assert.Less(s, len(refusal), 4500)
	}},
	{name: "half a pack for another's branch", run: func(s *scene) {
		require.Equal(s, "ok done", said(s.CommitFiles(s.ctx, s.commit("work", file("a", "x")))))
		stalled, err := pb.NewGitServiceClient(s.conn).Push(s.as("hog").ctx)
		require.NoError(s, err)
		command := &pb.PushCommand{Ref: "refs/heads/work", OldCommit: s.repo.Head("work"), NewCommit: strings.Repeat("1", 40)}
		require.NoError(s, stalled.Send(&pb.PushRequest{Repo: s.name, Commands: []*pb.PushCommand{command}, Data: []byte("PACK\x00\x00\x00\x02\x00\x00\x00\x03")}))
		time.Sleep(time.Second)
		ctx, cancel := context.WithTimeout(s.ctx, time.Minute) // A stalled push is given two.
		defer cancel()
		assert.Equal(s, "ok done", said(s.CommitFiles(ctx, s.commit("work", file("b", "x")))))
	}},
	{name: "a forge that hangs on a push", heavy: true, run: func(s *scene) {
		s.forge.Inject(practice.Fault{Method: http.MethodPost, Path: "git-receive-pack", Delay: 70 * time.Second, Times: 1})
		start, req := time.Now(), s.commit("work", file("a", "x"))
		assert.Contains(s, s.commitOverMCP(req), "repeat this call")
		assert.Less(s, time.Since(start), 50*time.Second)
		answer := "try again"
		for strings.Contains(answer, "try again") {
			answer = s.commitOverMCP(req)
		}
		assert.Contains(s, answer, doneOverMCP)
		assert.Equal(s, "2", rig.Git(s, s.repo.Dir(), "rev-list", "--count", "work"))
	}},
	{name: "the same write after another", run: func(s *scene) {
		for _, body := range []string{"/retest", "fixed", "/retest"} {
			require.Equal(s, "ok done", said(s.AddComment(s.ctx, &pb.AddCommentRequest{Repo: s.name, IssueNumber: 1, Body: body})))
		}
		assert.Len(s, s.repo.Issues()[0].Comments, 3)
	}},
	{name: "a rule with a huge range", run: func(s *scene) {
		greedy := s.as("greedy")
		s.atOnce(8, "[policy]", func(int) string {
			return said(s.GetIssue(greedy.ctx, &pb.GetIssueRequest{Repo: s.name, IssueNumber: 1}))
		})
	}},
}

// emptyFiles has its files as unknown fields, which are sent as they are.
func emptyFiles(count int) *pb.CommitFilesRequest {
	req := &pb.CommitFilesRequest{}
	req.ProtoReflect().SetUnknown(bytes.Repeat([]byte{7<<3 | 2, 0}, count))
	return req
}

// edits changes one line in each of the files that rig.CommitTexts makes.
func edits(count int) (all []*pb.FileChange) {
	for i := range count {
		all = append(all, &pb.FileChange{Path: fmt.Sprintf("texts/%d.txt", i), Edits: []*pb.Edit{{OldText: rig.FirstLine, NewText: strings.ToUpper(rig.FirstLine)}}})
	}
	return all
}
