package git_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"forgegate/fair"
	"forgegate/gateways/git"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

// gate serves a bare repository with git itself, and answers pushes as a test tells it to.
type gate struct {
	pb.UnimplementedGitServiceServer
	pb.UnimplementedRulesServiceServer
	dir, url string
	result   *pb.WriteResult
	// pushErr ends a push before its pack is read.
	pushErr, fetchErr error
	header            *pb.PushRequest
	pack              []byte
}

func (*gate) GetCaller(context.Context, *pb.GetCallerRequest) (*pb.GetCallerResponse, error) {
	return &pb.GetCallerResponse{}, nil
}

func (g *gate) run(protocol string, in []byte, out grpc.ServerStreamingServer[pb.GitData], args ...string) error {
	cmd := rig.GitCommand(g.dir, append(args, "--stateless-rpc", ".")...)
	cmd.Env, cmd.Stdin = append(cmd.Env, "GIT_PROTOCOL="+protocol), bytes.NewReader(in)
	data, _ := cmd.Output()
	return out.Send(&pb.GitData{Data: data})
}

func (g *gate) Advertise(req *pb.AdvertiseRequest, out grpc.ServerStreamingServer[pb.GitData]) error {
	switch {
	case !slices.Equal(metadata.ValueFromIncomingContext(out.Context(), pb.HeaderAuthorization), []string{"Bearer right"}):
		return status.Error(codes.Unauthenticated, "the token is not valid")
	case req.GetRepo() != "work:acme/app":
		return refusal(&pb.Violation{Rule: "repos", Message: req.GetRepo() + " is out of scope", Fix: "Use acme/app."})
	case req.GetPush():
		return g.run("", nil, out, "-c", "receive.advertisePushOptions=true", "receive-pack", "--advertise-refs")
	}
	return g.run(req.GetProtocol(), nil, out, "upload-pack", "--advertise-refs")
}

func (g *gate) UploadPack(call grpc.BidiStreamingServer[pb.UploadPackRequest, pb.GitData]) error {
	header, data, err := receiveAll(call.Recv)
	if err = errors.Join(err, g.fetchErr); err != nil {
		return err
	}
	return g.run(header.GetProtocol(), data, call, "upload-pack")
}

func (g *gate) Push(call grpc.ClientStreamingServer[pb.PushRequest, pb.PushResponse]) (err error) {
	if g.pushErr != nil {
		return g.pushErr
	}
	if g.header, g.pack, err = receiveAll(call.Recv); err != nil {
		return err
	}
	return call.SendAndClose(&pb.PushResponse{Branches: []*pb.BranchResult{{Ref: g.header.GetCommands()[0].GetRef(), Result: g.result}}})
}

func receiveAll[M interface{ GetData() []byte }](next func() (M, error)) (header M, data []byte, err error) {
	header, err = next()
	for message := header; err == nil; message, err = next() {
		data = append(data, message.GetData()...)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return header, data, err
}

func refusal(violations ...*pb.Violation) error {
	s, _ := status.New(codes.PermissionDenied, "refused").WithDetails(&pb.Refusal{Violations: violations})
	return s.Err()
}

func start(t *testing.T) *gate {
	t.Helper()
	g := &gate{dir: t.TempDir(), result: &pb.WriteResult{Status: "done"}}
	rig.Git(t, g.dir, "init")
	rig.Git(t, g.dir, "commit", "--allow-empty", "-m", "One")
	rig.Git(t, g.dir, "commit", "--allow-empty", "-m", "Two")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	pb.RegisterGitServiceServer(server, g)
	pb.RegisterRulesServiceServer(server, g)
	go server.Serve(listener) //nolint:errcheck // It ends with the test.
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	web := httptest.NewServer(git.Handler(conn, relay.NewDoor(fair.DefaultBudget, nil)))
	t.Cleanup(func() { web.Close(); _ = conn.Close(); server.Stop() })
	g.url = strings.Replace(web.URL, "://", "://any:right@", 1) + "/git/work:acme/app.git"
	return g
}

// clone makes a shallow clone with one new commit of size bytes.
func (g *gate) clone(t *testing.T, size int) string {
	t.Helper()
	dir, data := t.TempDir(), make([]byte, size)
	rig.Git(t, dir, "clone", "--depth=1", g.url, ".")
	rand.Read(data)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data"), data, 0o600))
	rig.Git(t, dir, "add", ".")
	rig.Git(t, dir, "commit", "-m", "Three")
	return dir
}

func failing(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := rig.GitCommand(dir, args...).CombinedOutput()
	require.Error(t, err, "%s", out)
	return string(out)
}

func TestCloneInBothProtocols(t *testing.T) {
	g := start(t)
	for _, version := range []string{"0", "2"} {
		dir := t.TempDir()
		rig.Git(t, dir, "-c", "protocol.version="+version, "clone", g.url, ".")
		require.Equal(t, "Two\nOne", rig.Git(t, dir, "log", "--format=%s"))
	}
}

func TestReadErrorsShowInGit(t *testing.T) {
	g, dir := start(t), t.TempDir()
	require.Contains(t, failing(t, dir, "clone", strings.Replace(g.url, "right", "wrong", 1)), "the token is not valid")
	require.Contains(t, failing(t, dir, "clone", strings.Replace(g.url, "any:right@", "", 1)), "could not read Username")
	require.Contains(t, failing(t, dir, "clone", strings.Replace(g.url, "app", "other", 1)), "- repos: work:acme/other is out of scope\nremote:   Fix: Use acme/app.")
	g.fetchErr = status.Error(codes.Unavailable, "the gate is still fetching")
	for _, version := range []string{"0", "2"} {
		require.Contains(t, failing(t, dir, "-c", "protocol.version="+version, "clone", g.url), "the gate is still fetching")
	}
}

func TestLargePushFromAShallowCloneArrivesWhole(t *testing.T) {
	g := start(t)
	dir := g.clone(t, 3<<20)
	g.result.Warnings = []string{"the subject is long"}
	out, err := rig.GitCommand(dir, "push", "-o", "ci.skip", "origin", "HEAD:refs/heads/機能/検索", "HEAD:refs/tags/v1").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "remote: warning: the subject is long")
	require.Equal(t, []string{"ci.skip"}, g.header.GetOptions())
	require.Len(t, g.header.GetCommands(), 2)
	command := g.header.GetCommands()[0]
	require.Equal(t, []string{"refs/heads/機能/検索", "", rig.Git(t, dir, "rev-parse", "HEAD")}, []string{command.GetRef(), command.GetOldCommit(), command.GetNewCommit()})
	index := rig.GitCommand(g.dir, "index-pack", "--stdin", "--strict", "--fix-thin")
	index.Stdin = bytes.NewReader(g.pack)
	require.NoError(t, index.Run())

	rig.Git(t, dir, "push", "origin", ":main")
	require.Empty(t, g.header.GetCommands()[0].GetNewCommit())
	require.Empty(t, g.pack)
}

func TestEarlyRefusalShowsEveryFixAndNoEscapes(t *testing.T) {
	g := start(t)
	g.pushErr = refusal(
		&pb.Violation{Rule: "protected_branches", Message: "main is protected", Fix: "Use a new branch."},
		&pb.Violation{Rule: "key_files", Message: "\x1b[2J.env\u202e\nis a key file", Fix: "Remove it."},
	)
	out := failing(t, g.clone(t, 8<<20), "push")
	for _, wanted := range []string{"main is protected", "Fix: Use a new branch.", `\x1b[2J.env\u202e\nis a key file`, "Fix: Remove it.", "[remote rejected] main -> main (refused by forgegate)"} {
		require.Contains(t, out, wanted)
	}
	require.NotContains(t, out, "\x1b")
}

func TestHeldPushPrintsItsLinkAndFails(t *testing.T) {
	g := start(t)
	g.result = &pb.WriteResult{Status: "held", ApprovalId: "a1", ApprovalUrl: "https://gate.example/a1", Holds: []*pb.Violation{{Rule: "held_files", Message: "a workflow"}}}
	dir := g.clone(t, 1)
	out := failing(t, dir, "push")
	require.Contains(t, out, "held_files: a workflow")
	require.Contains(t, out, "(held for approval: https://gate.example/a1)")
	require.Equal(t, "Two", rig.Git(t, dir, "log", "-1", "--format=%s", "origin/main"))
}

func TestBodies(t *testing.T) {
	g := start(t)
	post := func(service, encoding string, body []byte) (int, string) {
		req, err := http.NewRequestWithContext(context.Background(), http.MethodPost, g.url+"/"+service, bytes.NewReader(body))
		require.NoError(t, err)
		req.Header = http.Header{"Content-Encoding": {encoding}, "Git-Protocol": {"version=2"}}
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		answer, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return resp.StatusCode, string(answer)
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zipper, "0014command=ls-refs\n0000")
	require.NoError(t, zipper.Close())
	_, answer := post("git-upload-pack", "gzip", zipped.Bytes())
	require.Contains(t, answer, "refs/heads/main")
	for _, body := range []string{"", "zzzz", "0002", "0009short0000", "ffffcut"} {
		code, answer := post("git-receive-pack", "", []byte(body))
		require.Equal(t, http.StatusBadRequest, code, body)
		require.Contains(t, answer, "not in git's protocol")
	}
}
