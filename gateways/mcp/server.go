// Package mcp serves the gate's operations as MCP tools, over HTTP and stdio. It keeps no sessions.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"

	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
)

const (
	via = "mcp"
	// listTTL is how many milliseconds a client may keep its list of tools.
	listTTL = 60_000
)

func newServer(version string) *server.MCPServer {
	// A hook removes hidden tools from the list. mcp-go's own filter would also block
	// calls to them, which must reach the gate to appear in its audit log.
	hooks := new(server.Hooks)
	hooks.AddOnRequestInitialization(func(ctx context.Context, _, _ any) error {
		if x := exchangeOf(ctx); x.method == mcp.MethodToolsList && x.authenticate(ctx) != nil {
			return errors.New(status.Convert(x.gateErr).Message())
		}
		return nil
	})
	hooks.AddAfterListTools(func(ctx context.Context, _ any, _ *mcp.ListToolsRequest, list *mcp.ListToolsResult) {
		visible := exchangeOf(ctx).visibleTools
		list.Tools = slices.DeleteFunc(list.Tools, func(tool mcp.Tool) bool { return !slices.Contains(visible, tool.Name) })
	})
	hooks.AddAfterCallTool(func(ctx context.Context, id any, _ *mcp.CallToolRequest, _ any) {
		exchangeOf(ctx).id = mcp.NewRequestId(id)
	})
	s := server.NewMCPServer("forgegate", cmp.Or(version, "dev"),
		server.WithToolCapabilities(false),
		server.WithInstructions(instructions),
		server.WithCacheHints(listTTL, mcp.CacheScopePrivate),
		server.WithHooks(hooks),
		server.WithRecovery(),
	)
	for _, method := range pb.Operations() {
		if !pb.OperationOf(method).GetNoTool() {
			s.AddTool(describeTool(method), toolHandler(method))
		}
	}
	return s
}

// toolHandler returns the handler that turns a tool call into an RPC.
func toolHandler(method protoreflect.MethodDescriptor) server.ToolHandlerFunc {
	fullMethod := pb.FullMethod(method)
	requestType, answerType := pb.TypeOf(method.Input()), pb.TypeOf(method.Output())
	action, reads := pb.Action(method), pb.OperationOf(method).GetEffect() == pb.Effect_EFFECT_READS
	return func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		x, request, answer := exchangeOf(ctx), requestType.New().Interface(), answerType.New().Interface()
		err := x.room.Decode(ctx, x.arguments, request)
		if x.arguments = nil; err == nil {
			err = x.room.Await(ctx, request)
		}
		if err == nil {
			err = inTime(ctx, x.deadline, reads, func(ctx context.Context) error {
				return x.conn.Invoke(ctx, fullMethod, request, answer, grpc.StaticMethod())
			})
			x.calledGate, x.gateErr = true, err
		}
		if err == nil {
			err = x.room.Hold(ctx, answer)
		}
		relay.Report(ctx, relay.Outcome{Operation: action, ReadOnly: reads, Code: status.Code(err)})
		if err != nil {
			return mcp.NewToolResultError(status.Convert(err).Message()), nil
		}
		x.answer = answer
		return &x.result, nil
	}
}
