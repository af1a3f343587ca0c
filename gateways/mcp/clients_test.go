package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"forgegate/fair"
	"forgegate/gateways/internal/fakegate"
	"forgegate/gateways/mcp"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

// signedIn returns the URL of a gateway that adds the token, which the conformance suite cannot send.
func signedIn(t *testing.T) string {
	gate := fakegate.Start(t)
	gate.AnswerWith(func(_ context.Context, call fakegate.Call) (proto.Message, error) {
		switch call.Method {
		case "GetIssue":
			return &pb.GetIssueResponse{Issue: &pb.Issue{Title: "<T> 👩‍💻"}}, nil
		case "ReadFiles":
			return &pb.ReadFilesResponse{Files: []*pb.File{{Path: "a.go", Content: "\t\"a\"\n"}, {Path: "b.bat", Content: "b\r\nc"}}}, nil
		case "CommitFiles":
			return nil, fakegate.Refusal("branches", "Not main.", "Use a branch.")
		default:
			return &emptypb.Empty{}, nil
		}
	})
	handler := mcp.Handler(gate.Conn(t), relay.NewDoor(fair.DefaultBudget, nil), mcp.Options{Version: "1.0"})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+fakegate.Token)
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/mcp"
}

func node(t *testing.T, script string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), rig.Program(t, "node"), append([]string{script}, args...)...)
	cmd.Env = append(os.Environ(), "NODE_PATH="+rig.NodeModules(t), "HOME="+t.TempDir(), "NO_COLOR=1")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func installed(t *testing.T, name string) string {
	return filepath.Join(rig.NodeModules(t), ".bin", name)
}

func TestTheTypeScriptSDK(t *testing.T) {
	out, err := node(t, "testdata/sdk.cjs", signedIn(t))
	require.NoError(t, err, out)
	assert.JSONEq(t, `{"server":{"name":"forgegate","version":"1.0"},"tools":32,"title":"<T> 👩‍💻",
		"files":[["a.go","\t\"a\"\n"],["b.bat","b\r\nc"]],
		"refused":"refused: branches: Not main. Fix: Use a branch."}`, out)
}

func TestTheInspectorsStrictCheck(t *testing.T) {
	out, err := node(t, installed(t, "mcp-inspector"), "--cli", signedIn(t), "--method", "tools/list", "--strict")
	require.NoError(t, err, out)
	assert.Contains(t, out, `"commit_files"`)
	assert.NotRegexp(t, `(?i)warning|portability`, out)
}

// The suite's other scenarios need sessions, prompts, resources, or test tools of its own.
func TestTheConformanceSuite(t *testing.T) {
	url := signedIn(t)
	for _, c := range []struct {
		scenario, revision string
		// The suite fails these checks on any server that lacks what they ask for.
		inapplicable []string
	}{
		{"server-initialize", "2025-06-18", nil},
		{"server-initialize", "2025-11-25", nil},
		{"ping", "2025-11-25", nil},
		{"tools-list", "2025-11-25", nil},
		{"tools-list", "2026-07-28", nil},
		{"dns-rebinding-protection", "2026-07-28", nil},
		{"http-header-validation", "2026-07-28", nil},
		{"caching", "2026-07-28", []string{
			"sep-2549-prompts-list-caching-hints",
			"sep-2549-resources-list-caching-hints",
			"sep-2549-resources-templates-list-caching-hints",
		}},
		{"server-stateless", "2026-07-28", []string{ // Each needs one of the suite's test tools.
			"sep-2575-server-rejects-undeclared-capability",
			"sep-2575-missing-capability-http-400",
			"sep-2575-http-server-no-independent-requests-on-stream",
			"sep-2575-server-no-log-without-loglevel",
		}},
	} {
		t.Run(c.scenario+"@"+c.revision, func(t *testing.T) {
			t.Parallel()
			out, _ := node(t, installed(t, "conformance"), "server", "--url", url, "--scenario", c.scenario, "--spec-version", c.revision)
			assert.Regexp(t, fmt.Sprintf(`Passed: [1-9]\d*/\d+, %d failed, 0 warnings`, len(c.inapplicable)), out)
			for _, check := range c.inapplicable {
				assert.Regexp(t, check+`.*FAILURE`, out)
			}
		})
	}
}
