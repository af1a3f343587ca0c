package mcp_test

import (
	"bytes"
	"encoding/json"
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

// transports returns, for HTTP and for stdio, a function that sends a message and returns the response's bytes.
func transports(t *testing.T, gate *fakegate.Gate) map[string]func(message string, headers ...string) string {
	conn := gate.Conn(t)
	return map[string]func(string, ...string) string{
		"http": func(message string, headers ...string) string {
			r, w := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(message)), httptest.NewRecorder()
			r.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + fakegate.Token}}
			for i := 0; i < len(headers); i += 2 {
				r.Header.Set(headers[i], headers[i+1])
			}
			mcp.Handler(conn, relay.NewDoor(fair.DefaultBudget, nil), mcp.Options{}).ServeHTTP(w, r)
			return w.Body.String()
		},
		"stdio": func(message string, _ ...string) string {
			var out bytes.Buffer
			require.NoError(t, mcp.ServeStdio(t.Context(), conn, fakegate.Token, "", strings.NewReader(message), &out))
			return out.String()
		},
	}
}

func TestAnAnswerKeepsItsIDAndEscapesOnlyWhatJSONRequires(t *testing.T) {
	g := fakegate.Start(t)
	g.Answer(&pb.WriteResult{Status: "<a> & \"é\u2028\"\n"}, nil)
	const result = `{"content":[{"type":"text","text":"{\"status\":\"<a> & \\\"é` + "\u2028" + `\\\"\\n\"}"}]}`
	for name, send := range transports(t, g) {
		for _, id := range []string{`0`, `-1`, `1.5`, `9007199254740993`, `123456789012345678901234567890`, `""`, `"7"`} {
			got := send(`{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"create_issue"}}`)
			assert.Equal(t, `{"jsonrpc":"2.0","id":`+id+`,"result":`+result+"}\n", got, name)
		}
	}
}

// The gateway encodes answers and mcp-go encodes refusals, so a field that mcp-go gains shows up here.
func TestAnAnswerHasTheSameProtocolFieldsAsARefusal(t *testing.T) {
	g := fakegate.Start(t)
	protocolFields := func(response string) map[string]any {
		var parsed struct{ Result map[string]any }
		require.NoError(t, json.Unmarshal([]byte(response), &parsed))
		require.Contains(t, parsed.Result, "content", response)
		delete(parsed.Result, "content")
		return parsed.Result
	}
	for name, send := range transports(t, g) {
		for revision, meta := range map[string]string{"2025-06-18": "", "2025-11-25": "", "2026-07-28": meta20260728} {
			call := toolCall(1, "list_repos", `{}`+meta)
			headers := []string{"Mcp-Protocol-Version", revision, "Mcp-Method", "tools/call", "Mcp-Name", "list_repos"}
			g.Answer(nil, fakegate.Refusal("rule", "No.", "Ask."))
			want := protocolFields(send(call, headers...))
			delete(want, "isError")
			g.Answer(&pb.ListReposResponse{}, nil)
			assert.Equal(t, want, protocolFields(send(call, headers...)), "%s, %s", name, revision)
		}
	}
}
