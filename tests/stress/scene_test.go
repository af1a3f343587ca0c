//go:build linux

package stress_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/status"

	"forgegate/gateways/apijson"
	"forgegate/gateways/relay"
	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

// scene is one load's own caller and repository, which has issue 1.
type scene struct {
	*testing.T
	*gate
	pb.GateServiceClient
	token string
	ctx   context.Context
	repo  *practice.Repository
	name  string
}

func (g *gate) newScene(t *testing.T) *scene {
	s := &scene{T: t, gate: g, GateServiceClient: pb.NewGateServiceClient(g.conn)}
	var labels []string
	for i := range 101 {
		labels = append(labels, fmt.Sprint("label-", i))
	}
	repo, err := g.forge.AddRepo(practice.Repo{Owner: "acme", Name: rig.Unique("app"), Files: map[string]string{"README.md": "Hello\n"}, Labels: labels})
	require.NoError(t, err)
	repo.AddIssue(practice.Issue{Title: "An issue", Author: "bot"})
	s.repo, s.name = repo, "load:"+repo.FullName()
	return s.as("hog")
}

// as returns the scene with a new caller, whose agent has that name.
func (s *scene) as(agent string) *scene {
	made, err := pb.NewAdminServiceClient(s.conn).CreateToken(s.asAdmin(), &pb.CreateTokenRequest{Name: rig.Unique("token"), Agent: agent})
	require.NoError(s, err)
	other := *s
	other.token, other.ctx = made.GetSecret(), relay.WithToken(s.Context(), "grpc", made.GetSecret())
	return &other
}

func (s *scene) asAdmin() context.Context { return relay.WithToken(s.Context(), "cli", s.admin) }

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096}}

func send(ctx context.Context, token, method, url string, body io.Reader) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return 0, "", err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// doneOverMCP is part of the answer to a write that has landed.
const doneOverMCP = `\"done\"`

func toolCall(name, arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + name + `","arguments":` + arguments + `}}`
}

// overMCP returns the answer to a message, or the error of its sending.
func (s *scene) overMCP(message string) string {
	_, answer, err := send(s.ctx, s.token, "POST", s.url+"/mcp", strings.NewReader(message))
	if err != nil {
		return err.Error()
	}
	return answer
}

func (s *scene) commitOverMCP(req *pb.CommitFilesRequest) string {
	return s.overMCP(toolCall("commit_files", string(apijson.Append(nil, req))))
}

// said returns "ok" with the status of a write, or "no:" with an error.
func said[T any](answer T, err error) string {
	if err != nil {
		return "no: " + status.Convert(err).Message()
	}
	if result, ok := any(answer).(*pb.WriteResult); ok {
		return "ok " + result.GetStatus()
	}
	return "ok"
}

func (s *scene) commit(branch string, files ...*pb.FileChange) *pb.CommitFilesRequest {
	return &pb.CommitFilesRequest{Repo: s.name, Branch: branch, Message: "Work", Files: files}
}

func file(path, content string) *pb.FileChange { return &pb.FileChange{Path: path, Content: &content} }

func files(count int) (all []*pb.FileChange) {
	for i := range count {
		all = append(all, file(fmt.Sprintf("folder-%d/file-%d.txt", i/100, i), fmt.Sprintln("File", i)))
	}
	return all
}

// atOnce makes calls together. Each must end as wanted or be told to try again, and one at least as wanted.
func (s *scene) atOnce(count int, want string, call func(i int) string) {
	answers := make([]string, count)
	var calls sync.WaitGroup
	for i := range answers {
		calls.Go(func() { answers[i] = call(i) })
	}
	calls.Wait()
	wanted := 0
	for _, answer := range answers {
		if strings.Contains(answer, want) {
			wanted++
		} else {
			assert.Contains(s, answer[:min(len(answer), 400)], "try again")
		}
	}
	s.Logf("%d of %d got %q", wanted, count, want)
	assert.Positive(s, wanted)
}

// clone returns a bare copy of the repository.
func (s *scene) clone() string {
	dir := s.TempDir()
	rig.Git(s, dir, "clone", "--quiet", "--bare", "--shared", s.repo.Dir(), ".")
	return dir
}

func (s *scene) remote() string {
	return strings.Replace(s.url, "://", "://agent:"+s.token+"@", 1) + "/git/" + s.name + ".git"
}

// push returns "ok", or what git printed.
func (s *scene) push(dir, branch string) string {
	out, err := rig.GitCommand(dir, "-c", "pack.compression=0", "-c", "pack.window=0", "push", s.remote(), branch).CombinedOutput()
	if err != nil {
		return "no: " + string(out)
	}
	return "ok"
}

// fetched waits until the gate has its copy of the repository.
func (s *scene) fetched() {
	for answer := "try again"; strings.Contains(answer, "try again"); {
		answer = said(s.ListBranches(s.ctx, &pb.ListBranchesRequest{Repo: s.name}))
	}
}
