package gate_test

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/status"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/tests/rig"
)

// clone is a work tree of one of the forge's repositories. It fetches straight from the forge.
type clone struct {
	w   *world
	dir string
}

func (w *world) clone(repo string) *clone {
	c := &clone{w, w.t.TempDir()}
	c.git("clone", "--quiet", "--template=", w.remote(repo), ".")
	return c
}

func (w *world) remote(repo string) string {
	return strings.Replace(w.forge.URL, "://", "://bot:"+w.botToken+"@", 1) + "/" + repo + ".git"
}

func (c *clone) git(args ...string) string { return strings.TrimSpace(rig.Git(c.w.t, c.dir, args...)) }

// commit writes files, of which one that starts with "-> " is a symlink and an empty one is deleted.
func (c *clone) commit(message string, files map[string]string) *clone {
	for name, content := range files {
		path := filepath.Join(c.dir, name)
		require.NoError(c.w.t, cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.RemoveAll(path)))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			require.NoError(c.w.t, os.Symlink(target, path))
		} else if content != "" {
			require.NoError(c.w.t, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	c.git("add", "--all", "--force")
	c.git("commit", "--quiet", "--allow-empty", "-m", message)
	return c
}

// pushAsPerson goes round the gate.
func (c *clone) pushAsPerson(branch string) {
	c.git("push", "--quiet", "--force", "origin", "HEAD:refs/heads/"+branch)
}

// push sends HEAD through the gate to a branch of acme/app.
func (c *clone) push(caller context.Context, branch string) (*pb.WriteResult, error) {
	head := c.git("rev-parse", "HEAD")
	packing := rig.GitCommand(c.dir, "pack-objects", "--quiet", "--revs", "--stdout")
	packing.Stdin = strings.NewReader(head + "\n")
	if base := c.w.app.Head("main"); rig.GitCommand(c.dir, "cat-file", "-e", base).Run() == nil {
		packing.Stdin = strings.NewReader(head + "\n^" + base + "\n")
	}
	pack, err := packing.Output()
	require.NoError(c.w.t, err)
	stream, err := c.w.Push(caller)
	require.NoError(c.w.t, err)
	// If the gate has answered already, so does CloseAndRecv.
	_ = stream.Send(&pb.PushRequest{Repo: app, Data: pack, Commands: []*pb.PushCommand{{Ref: "refs/heads/" + branch, OldCommit: c.w.app.Head(branch), NewCommit: head}}})
	answer, err := stream.CloseAndRecv()
	return cmp.Or(answer.GetBranches()...).GetResult(), err
}

// verdict returns "done", or "held" or "refused" with the rules, or the error.
func verdict(result *pb.WriteResult, err error) string {
	word, violations := result.GetStatus(), result.GetHolds()
	for _, detail := range status.Convert(err).Details() {
		if refusal, ok := detail.(*pb.Refusal); ok {
			word, violations, err = "refused", refusal.GetViolations(), nil
		}
	}
	if err != nil {
		return failure(result, err)
	}
	return strings.Join(append([]string{word}, audit.RuleNames(violations)...), " ")
}

func (w *world) expect(want string) func(*pb.WriteResult, error) *pb.WriteResult {
	return func(result *pb.WriteResult, err error) *pb.WriteResult {
		w.t.Helper()
		assert.Equal(w.t, want, verdict(result, err), "%v %v", result, err)
		return result
	}
}

// person commits straight to a branch of acme/app, which starts from main if it is new.
func (w *world) person(branch string, files map[string]string) string {
	commit, err := w.app.Commit(branch, "A person's work", files)
	require.NoError(w.t, err)
	return commit
}

func (w *world) personsPull(branch string, seed practice.Pull) int32 {
	if w.app.Head(branch) == "" {
		w.person(branch, map[string]string{branch + ".txt": "x\n"})
	}
	seed.Head, seed.Title, seed.Author = branch, "A person's", cmp.Or(seed.Author, "bot")
	number, err := w.app.AddPull(seed)
	require.NoError(w.t, err)
	return int32(number)
}

func put(branch, path, content string) *pb.CommitFilesRequest {
	return &pb.CommitFilesRequest{Repo: app, Branch: branch, Message: "Write " + path, Files: []*pb.FileChange{{Path: path, Content: &content}}}
}

func edit(branch, path, old, replacement string) *pb.CommitFilesRequest {
	return &pb.CommitFilesRequest{Repo: app, Branch: branch, Message: "Edit " + path, Files: []*pb.FileChange{{Path: path, Edits: []*pb.Edit{{OldText: old, NewText: replacement}}}}}
}

func from(base string, req *pb.CommitFilesRequest) *pb.CommitFilesRequest {
	req.Base = base
	return req
}
