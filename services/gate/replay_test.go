package gate_test

import (
	"encoding/base64"
	"flag"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

var replayed = flag.String("replay", "", "git directories, separated by commas, whose last 100 commits TestReplay sends through a gate")

// TestReplay reports what the default settings say to real work. Each commit goes to a new
// branch while main is at its parent, once as a push and once as commit_files.
func TestReplay(t *testing.T) {
	if *replayed == "" {
		t.Skip("a measurement: name repositories with -replay")
	}
	for source := range strings.SplitSeq(*replayed, ",") {
		w := newWorld(t, nil)
		c := &clone{w, t.TempDir()}
		c.git("clone", "--quiet", "--shared", "--no-checkout", source, ".")
		counts := map[string]int{}
		for id := range strings.FieldsSeq(c.git("rev-list", "--no-merges", "--max-count=100", "--reverse", "HEAD")) {
			c.git("push", "--quiet", "--force", w.remote(app), id+"~:refs/heads/main")
			c.git("update-ref", "--no-deref", "HEAD", id)
			note := func(route string, result *pb.WriteResult, err error) {
				counts[route+" "+verdict(result, err)]++
				if result.GetStatus() != "done" {
					t.Logf("%s %.8s %s: %v %v", source, id, route, result.GetHolds(), err)
				} else {
					c.git("push", "--quiet", "--delete", w.remote(app), "work")
				}
			}
			result, err := c.push(w.claude, "work")
			note("push", result, err)
			req := c.asRequest(id)
			if result, err = w.CommitFiles(w.claude, req); strings.Contains(failure(result, err), "`shorten: true`") {
				counts["shortened"]++
				for _, file := range req.GetFiles() {
					file.Shorten = file.Content != nil
				}
				result, err = w.CommitFiles(w.claude, req)
			}
			note("commit_files", result, err)
			w.pass(time.Hour)
		}
		t.Logf("%s: %v", source, counts)
	}
}

// asRequest sends each file of a commit whole.
func (c *clone) asRequest(id string) *pb.CommitFilesRequest {
	req := &pb.CommitFilesRequest{Repo: app, Branch: "work", Message: c.git("log", "-1", "--format=%B", id), BasedOn: c.git("rev-parse", id+"~")}
	fields := strings.Split(c.git("diff-tree", "-r", "-z", "--no-commit-id", "--name-status", "--find-renames=100%", id), "\x00")
	for ; len(fields) > 1; fields = fields[2:] {
		file := &pb.FileChange{Path: fields[1], Delete: fields[0] == "D"}
		if fields[0] == "R100" {
			file.Path, file.MoveFrom, fields = fields[2], fields[1], fields[1:]
		} else if !file.GetDelete() {
			content, err := rig.GitCommand(c.dir, "show", id+":"+file.GetPath()).Output()
			require.NoError(c.w.t, err)
			if utf8.Valid(content) {
				file.Content = new(string(content))
			} else {
				file.ContentBase64 = new(base64.StdEncoding.EncodeToString(content))
			}
		}
		req.Files = append(req.Files, file)
	}
	return req
}
