package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"forgegate/gateways/internal/fakegate"
	"forgegate/gateways/mcp"
	pb "forgegate/proto/forgegate/v1"
)

// converse returns the replies by id.
func converse(t *testing.T, gate *fakegate.Gate, token, input string) map[int]reply {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, mcp.ServeStdio(t.Context(), gate.Conn(t), token, "1.0", strings.NewReader(input), &out))
	replies := map[int]reply{}
	for line := range bytes.Lines(out.Bytes()) {
		var r reply
		require.NoError(t, json.Unmarshal(line, &r))
		replies[r.ID] = r
	}
	return replies
}

func TestStdioAnswersAllThatCameBeforeTheEnd(t *testing.T) {
	replies := converse(t, fakegate.Start(t), fakegate.Token, "\uFEFF"+listTools+"\r\n\r\nnot json\n"+toolCall(2, "list_issues", `{}`))
	assert.Len(t, replies, 3)
	assert.Contains(t, replies[0].Error.Message, "not one valid JSON object")
	assert.Len(t, replies[1].Result.Tools, 32)
	assert.JSONEq(t, `{"issues":[]}`, replies[2].Result.Content[0].Text)
}

func TestStdioSaysWhenTheTokenIsBad(t *testing.T) {
	replies := converse(t, fakegate.Start(t), "wrong", listTools+"\n"+toolCall(2, "list_issues", `{}`))
	assert.Equal(t, "the token is unknown", replies[1].Error.Message)
	assert.True(t, replies[2].Result.IsError)
}

func TestStdioCallsRunAtOnce(t *testing.T) {
	const calls = 16
	gate := fakegate.Start(t)
	var arrived sync.WaitGroup
	arrived.Add(calls)
	gate.AnswerWith(func(context.Context, fakegate.Call) (proto.Message, error) {
		arrived.Done()
		arrived.Wait()
		return &pb.ListReposResponse{}, nil
	})
	var input strings.Builder
	for id := range calls {
		input.WriteString(toolCall(id, "list_repos", `{}`) + "\n")
	}
	assert.Len(t, converse(t, gate, fakegate.Token, input.String()), calls)
}

func TestStdioTakesLargeLinesAndOutlivesOnesPastTheLimit(t *testing.T) {
	body := func(size int) string { return `{"body":"` + strings.Repeat("x", size) + `"}` }
	huge := body(pb.MaxMessageBytes)
	replies := converse(t, fakegate.Start(t), fakegate.Token, strings.Join([]string{
		toolCall(1, "create_issue", huge),
		`{"method":"tools/call","params":{"name":"create_issue","arguments":` + huge + `},"jsonrpc":"2.0","id":2}`,
		toolCall(3, "create_issue", body(5<<20)),
	}, "\n"))
	assert.Contains(t, replies[1].Error.Message, "larger than 64 MiB")
	assert.Contains(t, replies[2].Error.Message, "larger than 64 MiB")
	assert.Equal(t, "{}", replies[3].Result.Content[0].Text)
}

func TestStdioCancelsACallAndStopsWithItsContext(t *testing.T) {
	gate := fakegate.Start(t)
	steps := make(chan struct{})
	gate.AnswerWith(func(ctx context.Context, _ fakegate.Call) (proto.Message, error) {
		steps <- struct{}{}
		<-ctx.Done()
		steps <- struct{}{}
		return nil, ctx.Err()
	})
	in, client := io.Pipe()
	defer client.Close()
	ctx, stop := context.WithCancel(t.Context())
	conn, done := gate.Conn(t), make(chan error)
	go func() { done <- mcp.ServeStdio(ctx, conn, fakegate.Token, "", in, io.Discard) }()
	for _, message := range []string{toolCall(1, "get_approval", `{}`), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`} {
		_, err := fmt.Fprintln(client, message)
		require.NoError(t, err)
		<-steps
	}
	stop()
	require.NoError(t, <-done)
}
