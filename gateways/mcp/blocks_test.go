package mcp_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"forgegate/gateways/apijson"
	"forgegate/gateways/internal/fakegate"
	"forgegate/gateways/mcp"
	pb "forgegate/proto/forgegate/v1"
)

var randomPart = regexp.MustCompile(`text-[a-z2-7]{8}-`)

func blocksOf(t *testing.T, response string) (blocks []string) {
	t.Helper()
	var parsed struct {
		Result struct{ Content []struct{ Text string } }
	}
	require.NoError(t, json.Unmarshal([]byte(response), &parsed))
	for _, content := range parsed.Result.Content {
		blocks = append(blocks, content.Text)
	}
	return blocks
}

func TestFileDiffAndLogTextFollowsTheJSONOnce(t *testing.T) {
	g := fakegate.Start(t)
	for tool, c := range map[string]struct {
		answer proto.Message
		blocks []string
	}{
		"read_files": {
			&pb.ReadFilesResponse{NextPageToken: "p", Files: []*pb.File{{Path: "a \">.go", Content: "\t\"a\\\"\r\n"}, {Path: "gone", Kind: "missing"}, {Path: "b", Content: "\n"}}},
			[]string{
				`{"files":[{"path":"a \">.go","content_block":"T1"},{"path":"gone","kind":"missing"},{"path":"b","content_block":"T2"}],"next_page_token":"p"}`,
				"<T1 path=\"a \\\">.go\">\n\t\"a\\\"\r\n\n</T1>\n", "<T2 path=\"b\">\n\n\n</T2>\n",
			},
		},
		"get_diff": {
			&pb.GetDiffResponse{Diff: "-a\n+b", Untrusted: true},
			[]string{`{"diff_block":"T1","untrusted":true,"hidden":[]}`, "<T1>\n-a\n+b\n</T1>\n"},
		},
		"search_code": {
			&pb.SearchCodeResponse{Matches: []*pb.Match{{Path: "a", Line: 1, Text: "one"}, {Path: "a", Line: 7, Text: "two\nlines"}}},
			[]string{`{"matches":[{"path":"a","line":1,"text":"one"},{"path":"a","line":7,"text_block":"T1"}]}`, "<T1 path=\"a\" line=7>\ntwo\nlines\n</T1>\n"},
		},
		"get_pull_request": {
			&pb.GetPullRequestResponse{Checks: []*pb.Check{{Name: "ci", LogTail: "FAIL\n"}}},
			[]string{`"checks":[{"name":"ci","log_tail_block":"T1"}]`, "<T1>\nFAIL\n\n</T1>\n"},
		},
	} {
		g.Answer(c.answer, nil)
		for name, send := range transports(t, g) {
			blocks := blocksOf(t, send(toolCall(1, tool, `{}`)))
			joined, err := mcp.JoinBlocks(blocks)
			require.NoError(t, err)
			assert.Equal(t, string(apijson.Append(nil, c.answer)), joined, name)
			_, err = mcp.JoinBlocks(blocks[:1])
			assert.ErrorContains(t, err, "lacks the block")

			for i := range blocks {
				blocks[i] = randomPart.ReplaceAllString(blocks[i], "T")
			}
			assert.Contains(t, blocks[0], c.blocks[0], name)
			assert.Equal(t, c.blocks[1:], blocks[1:], name)
		}
	}
}

func TestAFileThatHoldsAnEarlierAnswerCannotEndItsBlock(t *testing.T) {
	g := fakegate.Start(t)
	read := func(content string) []string {
		g.Answer(&pb.ReadFilesResponse{Files: []*pb.File{{Path: "a", Content: content}}}, nil)
		return blocksOf(t, transports(t, g)["http"](toolCall(1, "read_files", `{}`)))
	}
	earlier := strings.Join(read("text"), "")
	blocks := read(earlier)
	assert.Contains(t, blocks[1], earlier)
	assert.Equal(t, 2, strings.Count(blocks[1], randomPart.FindString(blocks[0])))
}
