package mcp_test

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"forgegate/fair"
	"forgegate/gateways/mcp"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
)

// instantGate answers without a network, so that only the gateway's own work is measured.
type instantGate struct {
	grpc.ClientConnInterface
	issue *pb.Issue
}

func (g instantGate) Invoke(_ context.Context, _ string, _, reply any, _ ...grpc.CallOption) error {
	if answer, ok := reply.(*pb.GetIssueResponse); ok {
		answer.Issue = g.issue
	}
	return nil
}

type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) WriteHeader(int)             {}
func (discard) Write(p []byte) (int, error) { return len(p), nil }

type benchmarkCase struct {
	name, message string
	gate          instantGate
	header        http.Header
}

func benchmarkCases() []benchmarkCase {
	const line, arguments = "\tif err := run(\"step\"); err != nil {\n", `{"repo":"acme/app","issue_number":7}`
	code := strings.Repeat(`\tif err := run(\"step\"); err != nil {\n`, 10<<20/len(line))
	getIssue := toolCall(1, "get_issue", arguments)
	answering := func(lines int) instantGate {
		return instantGate{issue: &pb.Issue{Number: 7, Title: "Crash", State: "open", Labels: []string{"bug"}, Body: strings.Repeat(line, lines)}}
	}
	return []benchmarkCase{
		{"tiny", getIssue, answering(0), nil},
		{"small", getIssue, answering(25), nil},
		{"small_2026-07-28", toolCall(1, "get_issue", arguments+meta20260728), answering(25),
			http.Header{"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"get_issue"}}},
		{"32KB_answer", getIssue, answering(32 << 10 / len(line)), nil},
		{"10MB_arguments", toolCall(1, "commit_files", `{"files":[{"path":"a","content":"`+code+`"}]}`), answering(0), nil},
		{"10MB_answer", getIssue, answering(10 << 20 / len(line)), nil},
	}
}

func BenchmarkToolCall(b *testing.B) {
	for _, c := range benchmarkCases() {
		b.Run(c.name, func(b *testing.B) {
			handler, body := mcp.Handler(c.gate, relay.NewDoor(fair.DefaultBudget, nil), mcp.Options{}), strings.NewReader(c.message)
			r := httptest.NewRequest(http.MethodPost, "/mcp", body)
			r.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer token"}}
			maps.Copy(r.Header, c.header)
			b.ReportAllocs()
			for b.Loop() {
				body.Reset(c.message)
				handler.ServeHTTP(discard{}, r)
			}
		})
	}
}

func BenchmarkStdioToolCall(b *testing.B) {
	for _, c := range benchmarkCases() {
		b.Run(c.name, func(b *testing.B) {
			in, client := io.Pipe()
			defer client.Close()
			answered, message := make(signal), []byte(c.message+"\n")
			go func() { _ = mcp.ServeStdio(b.Context(), c.gate, "token", "", in, answered) }()
			b.ReportAllocs()
			for b.Loop() {
				_, _ = client.Write(message)
				<-answered
			}
		})
	}
}

// signal is a writer that reports each write and drops its bytes.
type signal chan struct{}

func (s signal) Write(p []byte) (int, error) {
	s <- struct{}{}
	return len(p), nil
}
