package mcp

import (
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/mark3labs/mcp-go/mcp"
	"google.golang.org/protobuf/proto"

	"forgegate/gateways/apijson"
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
	Content    [1]textContent `json:"content"`
	ResultType mcp.ResultType `json:"resultType,omitzero"`
}

type textContent struct {
	Type string     `json:"type"`
	Text answerText `json:"text"`
}

// answerText is encoded as a string that holds the answer's JSON.
type answerText struct{ answer proto.Message }

func (t answerText) AppendText(out []byte) ([]byte, error) { return apijson.Append(out, t.answer), nil }

// encodeAnswer returns the response that carries x.answer, and a newline.
func (x *exchange) encodeAnswer() ([]byte, error) {
	result := toolResult{
		Content:    [1]textContent{{Type: mcp.ContentTypeText, Text: answerText{x.answer}}},
		ResultType: x.result.ResultType,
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
