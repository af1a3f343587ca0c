package mcp

import (
	"encoding"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/mark3labs/mcp-go/mcp"
)

// toolResponse is the JSON-RPC response to a tool call that succeeded. The answer is sent as
// text alone: every client shows that, and structuredContent would send it all twice.
//
// It takes the place of mcp-go's response, because mcp.CallToolResult always writes <, > and &
// as six bytes each, and is scanned a second time after it is encoded.
type toolResponse struct {
	JSONRPC string        `json:"jsonrpc"`
	ID      mcp.RequestId `json:"id"`
	Result  toolResult    `json:"result"`
}

type toolResult struct {
	Meta       map[string]any `json:"_meta,omitzero"`
	Content    []textContent  `json:"content"`
	ResultType mcp.ResultType `json:"resultType,omitzero"`
}

type textContent struct {
	Type string                `json:"type"`
	Text encoding.TextAppender `json:"text"`
}

// answerText is encoded as a string that holds the answer's JSON.
type answerText []byte

func (t answerText) AppendText(out []byte) ([]byte, error) { return append(out, t...), nil }

// encodeAnswer returns the response that carries x.answer, and a newline.
func (x *exchange) encodeAnswer() ([]byte, error) {
	json, blocks := splitAnswer(x.answer)
	result := toolResult{Content: []textContent{{mcp.ContentTypeText, answerText(json)}}, ResultType: x.result.ResultType}
	for _, b := range blocks {
		result.Content = append(result.Content, textContent{mcp.ContentTypeText, b})
	}
	if x.result.Meta != nil {
		result.Meta = x.result.Meta.AdditionalFields
	}
	encoded, err := jsonv2.Marshal(&toolResponse{JSONRPC: mcp.JSONRPC_VERSION, ID: x.id, Result: result})
	if err != nil {
		return nil, fmt.Errorf("encode the answer to a tool call: %w", err)
	}
	return append(encoded, '\n'), nil
}
