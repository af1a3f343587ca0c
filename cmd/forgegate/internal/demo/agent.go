package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"forgegate/cmd/forgegate/internal/show"
	"forgegate/gateways/apijson"
	gateway "forgegate/gateways/mcp"
	pb "forgegate/proto/forgegate/v1"
)

// agent is an MCP client that prints each call and the gate's verdict.
type agent struct {
	*client.Client
	out *show.Printer
}

func connect(ctx context.Context, out *show.Printer, url, token, version string) (*agent, error) {
	c, err := client.NewStreamableHttpClient(url, transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + token}))
	if err != nil {
		return nil, err
	}
	if err = c.Start(ctx); err == nil {
		_, err = c.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "forgegate-demo", Version: version}}})
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return &agent{c, out}, nil
}

// call returns a tool's text, and whether that is an error.
func (a *agent) call(ctx context.Context, tool, what string, request proto.Message) (text string, isError bool, err error) {
	a.out.Linef("")
	a.out.Linef("agent   %s: %s", tool, what)
	result, err := a.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(apijson.Append(nil, request))}})
	if err != nil {
		return "", false, err
	}
	var blocks []string
	for _, content := range result.Content {
		blocks = append(blocks, mcp.GetTextFromContent(content))
	}
	text, err = gateway.JoinBlocks(blocks)
	return text, result.IsError, err
}

// allowed makes a call that must succeed.
func (a *agent) allowed(ctx context.Context, tool, what string, request, answer proto.Message) error {
	text, isError, err := a.call(ctx, tool, what, request)
	if err != nil {
		return err
	}
	if isError {
		return fmt.Errorf("the demo's %s failed: %s", tool, text)
	}
	return protojson.Unmarshal([]byte(text), answer)
}

// write makes a write that must end with the status, "done" or "held".
func (a *agent) write(ctx context.Context, status, tool, what string, request proto.Message) (*pb.WriteResult, error) {
	var result pb.WriteResult
	if err := a.allowed(ctx, tool, what, request, &result); err != nil {
		return nil, err
	}
	if result.GetStatus() != status {
		return nil, fmt.Errorf("the demo's %s was %s, not %s", tool, result.GetStatus(), status)
	}
	if status == "done" {
		a.out.Linef("gate    allowed: %s", result.GetUrl())
		return &result, nil
	}
	a.out.Linef("gate    HELD for a person, and nothing is done yet.")
	for _, hold := range result.GetHolds() {
		a.out.Linef("        - [%s] %s", hold.GetRule(), hold.GetMessage())
	}
	return &result, nil
}

// refused makes a call that the policy must refuse.
func (a *agent) refused(ctx context.Context, tool, what string, request proto.Message) error {
	text, isError, err := a.call(ctx, tool, what, request)
	if err != nil {
		return err
	}
	reasons, ok := strings.CutPrefix(text, "Refused")
	if !isError || !ok {
		return fmt.Errorf("the demo's %s was not refused: %s", tool, text)
	}
	fmt.Fprintf(a.out, "gate    REFUSED%s\n", strings.ReplaceAll(show.Text(reasons), "\n", "\n        "))
	return nil
}
