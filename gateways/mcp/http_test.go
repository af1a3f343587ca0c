package mcp_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/fair"
	"forgegate/gateways/internal/fakegate"
	"forgegate/gateways/mcp"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
)

const listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`

// meta20260728 follows the arguments of a call in revision 2026-07-28.
const meta20260728 = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

func toolCall(id int, name, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, name, arguments)
}

type reply struct {
	ID     int
	Error  struct{ Message string }
	Result struct {
		ProtocolVersion string
		ResultType      string
		IsError         bool
		Content         []struct{ Text string }
		Tools           []struct {
			Name, Description string
			InputSchema       json.RawMessage
			Annotations       map[string]bool
		}
	}
	status int
	header http.Header
	raw    string
}

type gateway struct {
	*fakegate.Gate
	url string
}

func start(t *testing.T, opts mcp.Options) gateway {
	gate := fakegate.Start(t)
	server := httptest.NewServer(mcp.Handler(gate.Conn(t), relay.NewDoor(fair.DefaultBudget, nil), opts))
	t.Cleanup(server.Close)
	return gateway{gate, server.URL + "/mcp"}
}

// send takes headers as pairs of name and value.
func (g gateway) send(t *testing.T, method, body string, headers ...string) (r reply) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, g.url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + fakegate.Token}}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	if response.Header.Get("Content-Type") == "application/json" {
		require.NoError(t, json.Unmarshal(raw, &r))
	}
	r.status, r.header, r.raw = response.StatusCode, response.Header, string(raw)
	return r
}

func (g gateway) post(t *testing.T, body string, headers ...string) reply {
	t.Helper()
	return g.send(t, http.MethodPost, body, headers...)
}

func TestToolsAreThoseTheCallerIsShownAndFitTheBudget(t *testing.T) {
	list := start(t, mcp.Options{}).post(t, listTools)
	t.Logf("tools/list is %d bytes", len(list.raw))
	assert.Less(t, len(list.raw), 20_000)
	assert.NotRegexp(t, `merge_pull_request|create_release|outputSchema|\$ref|oneOf|anyOf|"format"`, list.raw)
	hints := map[string]map[string]bool{}
	for _, tool := range list.Result.Tools {
		assert.LessOrEqual(t, len(tool.Name), 30)
		assert.NotEmpty(t, tool.Description, tool.Name)
		assert.Less(t, len(tool.InputSchema), 4000, tool.Name)
		hints[tool.Name] = tool.Annotations
	}
	assert.Len(t, hints, 32)
	hint := func(readOnly, destructive, idempotent, openWorld bool) map[string]bool {
		return map[string]bool{"readOnlyHint": readOnly, "destructiveHint": destructive, "idempotentHint": idempotent, "openWorldHint": openWorld}
	}
	assert.Equal(t, hint(true, false, true, true), hints["get_issue"])
	assert.Equal(t, hint(false, false, false, true), hints["create_issue"])
	assert.Equal(t, hint(false, true, false, true), hints["commit_files"])
	assert.Equal(t, hint(false, false, true, false), hints["save_instruction"])
}

func TestACallIsOneRPCAndItsAnswerIsText(t *testing.T) {
	g := start(t, mcp.Options{})
	g.Answer(&pb.GetIssueResponse{Issue: &pb.Issue{Number: 7, Body: `<T> "text":""`}}, nil)
	r := g.post(t, `{"params":{"arguments" : {"repo":"acme/app","issue_number":"7"} ,"name":"get_issue"},"method":"tools/call","jsonrpc":"2.0","id":4}`)
	call := g.Received(t, &pb.GetIssueRequest{Repo: "acme/app", IssueNumber: 7})
	assert.Equal(t, []string{"mcp"}, call.Metadata[pb.HeaderVia])
	assert.Equal(t, 4, r.ID)
	assert.JSONEq(t, `{"issue":{"number":7,"body":"<T> \"text\":\"\""},"comments":[]}`, r.Result.Content[0].Text)
	assert.NotContains(t, r.raw, "structuredContent")
}

func TestAHiddenToolStillReachesTheGateAndItsRefusalIsAnError(t *testing.T) {
	g := start(t, mcp.Options{})
	g.Answer(nil, fakegate.Refusal("tools", "Merging is off.", "Ask a person."))
	r := g.post(t, toolCall(1, "merge_pull_request", `{"pull_number":2}`))
	g.Received(t, &pb.MergePullRequestRequest{PullNumber: 2})
	assert.Equal(t, http.StatusOK, r.status)
	assert.True(t, r.Result.IsError)
	assert.Equal(t, "refused: tools: Merging is off. Fix: Ask a person.", r.Result.Content[0].Text)
}

func TestBadArgumentsAreToolErrorsThatNameThem(t *testing.T) {
	g := start(t, mcp.Options{})
	for _, arguments := range []string{`{"body":7.5}`, "{\"body\":\"caf\xe9\"}", `{"body":"\ud800"}`, `{"body":"a","body":"b"}`} {
		r := g.post(t, toolCall(1, "create_issue", arguments))
		assert.True(t, r.Result.IsError)
		assert.Contains(t, r.Result.Content[0].Text, "argument body must")
		g.Received(t, &pb.GetCallerRequest{})
	}
}

func TestMalformedMessagesReachNoTool(t *testing.T) {
	g := start(t, mcp.Options{})
	for body, want := range map[string]string{
		``:                                   "not one valid JSON object",
		`{"method":"tools/call","params":{"`: "not one valid JSON object",
		listTools + listTools:                "not one valid JSON object",
		"[" + listTools + "]":                "batches",
		toolCall(1, "create_release", `{}`):  "not found",
		toolCall(1, "create_issue", `{},"arguments":{}`):                                 "duplicate",
		toolCall(1, "create_issue", `{},"Arguments":{}`):                                 "Arguments",
		toolCall(1, "create_issue", `{},"_meta":{"a":"`+strings.Repeat("x", 1<<20)+`"}`): "larger than 1 MiB",
	} {
		assert.Contains(t, g.post(t, body).Error.Message, want)
		g.Received(t, &pb.GetCallerRequest{})
	}
}

func TestEveryMethodNeedsAGoodToken(t *testing.T) {
	g := start(t, mcp.Options{PublicURL: "https://gate.example/", OAuth: true})
	const challenge = `Bearer resource_metadata="https://gate.example/.well-known/oauth-protected-resource/mcp"`
	for authorization, want := range map[string]string{"": challenge, "Bearer wrong": challenge + `, error="invalid_token"`} {
		for _, body := range []string{
			listTools, toolCall(1, "get_issue", `{}`), toolCall(1, "get_issue", `{"x":1}`), toolCall(1, "absent", `{}`), "{",
			`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}`, `{"jsonrpc":"2.0","method":"notifications/initialized"}`,
		} {
			for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
				r := g.send(t, method, body, "Authorization", authorization)
				assert.Equal(t, http.StatusUnauthorized, r.status, body)
				assert.Equal(t, want, r.header.Get("WWW-Authenticate"))
			}
		}
	}
	assert.NotContains(t, start(t, mcp.Options{}).post(t, listTools, "Authorization", "").header.Get("WWW-Authenticate"), "resource_metadata")
}

func TestOtherSitesAreKeptOut(t *testing.T) {
	g := start(t, mcp.Options{PublicURL: "https://gate.example"})
	for _, c := range []struct {
		host, origin string
		want         int
	}{
		{"gate.example", "", http.StatusOK},
		{"gate.example", "https://gate.example", http.StatusOK},
		{"localhost:8470", "http://localhost:6274", http.StatusOK},
		{"gate.example", "http://gate.example", http.StatusForbidden},
		{"gate.example", "http://localhost:6274", http.StatusForbidden},
		{"localhost:8470", "https://other.example", http.StatusForbidden},
		{"localhost:8470", "null", http.StatusForbidden},
		{"other.example", "", http.StatusForbidden},
	} {
		assert.Equal(t, c.want, g.post(t, listTools, "Host", c.host, "Origin", c.origin).status, c)
	}
}

func TestEveryRevisionWorksWithoutASession(t *testing.T) {
	g := start(t, mcp.Options{})
	for _, revision := range []string{"2025-06-18", "2025-11-25"} {
		r := g.post(t, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"`+revision+`"}}`)
		assert.Equal(t, revision, r.Result.ProtocolVersion)
		assert.Empty(t, r.header.Get("Mcp-Session-Id"))
		r = g.post(t, toolCall(2, "list_repos", `{}`), "Mcp-Protocol-Version", revision, "Mcp-Session-Id", "from-elsewhere")
		assert.JSONEq(t, `{"repos":[]}`, r.Result.Content[0].Text)
	}
	r := g.post(t, toolCall(3, "list_repos", `{}`+meta20260728), "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "list_repos")
	assert.Equal(t, "complete", r.Result.ResultType)
	assert.JSONEq(t, `{"repos":[]}`, r.Result.Content[0].Text)
	assert.Equal(t, http.StatusMethodNotAllowed, g.send(t, http.MethodGet, "").status)
}

func TestLargeArgumentsArriveWhole(t *testing.T) {
	g := start(t, mcp.Options{})
	r := g.post(t, toolCall(1, "commit_files", `{"files":[{"content":"`+strings.Repeat(`line\n`, 1<<20)+`"}]}`))
	require.False(t, r.Result.IsError)
	calls := g.Calls()
	content := calls[len(calls)-1].Request.ProtoReflect()
	file := content.Get(content.Descriptor().Fields().ByName("files")).List().Get(0).Message()
	assert.Len(t, file.Get(file.Descriptor().Fields().ByName("content")).String(), 5<<20)
}
