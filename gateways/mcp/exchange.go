package mcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"forgegate/gateways/apijson"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
)

const (
	// maxEnvelopeBytes limits a message apart from its arguments.
	maxEnvelopeBytes = 1 << 20
	// maxNameBytes limits the name of a method or a tool, which mcp-go's errors repeat.
	maxNameBytes = 1 << 10
)

// exchange is the state of one JSON-RPC message while it is served. mcp-go parses a message
// many times and replaces invalid UTF-8, so it gets only the envelope: the message with
// its arguments cut out.
type exchange struct {
	conn grpc.ClientConnInterface
	// room is nil over stdio, which has one client.
	room *relay.Room
	// deadline is when a tool call must have its answer.
	deadline  time.Time
	method    mcp.MCPMethod
	envelope  []byte
	arguments []byte

	// answer is the gate's answer to a tool call that succeeded, and nil for any other message.
	// mcp-go never sees it. It gets result, which has no content, and adds to that the fields
	// that the client's revision requires. encodeAnswer makes the response from all three.
	answer proto.Message
	result mcp.CallToolResult
	id     mcp.RequestId

	// calledGate is set once an RPC has carried the token to the gate. gateErr is that RPC's error.
	calledGate   bool
	gateErr      error
	visibleTools []string
}

func newExchange(conn grpc.ClientConnInterface) *exchange {
	return &exchange{conn: conn, deadline: time.Now().Add(answerWithin)}
}

type exchangeKey struct{}

// attach puts x where mcp-go's hooks and tool handlers, which take no other state, can find it.
func (x *exchange) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, exchangeKey{}, x)
}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// authenticate has the gate check the token. After an earlier RPC, it returns that RPC's error instead.
func (x *exchange) authenticate(ctx context.Context) error {
	if !x.calledGate {
		caller, err := pb.NewRulesServiceClient(x.conn).GetCaller(ctx, &pb.GetCallerRequest{})
		x.calledGate, x.gateErr, x.visibleTools = true, err, caller.GetTools()
	}
	return x.gateErr
}

// parse splits a message into its envelope and its arguments, or returns the error to answer with.
func (x *exchange) parse(message []byte) *mcp.JSONRPCError {
	message = apijson.TrimBOM(message)
	// Invalid UTF-8 and duplicate names are left to apijson and mcp-go, whose errors say where they are.
	d := jsontext.NewDecoder(bytes.NewBuffer(message), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if d.PeekKind() == '[' {
		return protocolError(mcp.INVALID_REQUEST, "batches are not part of MCP; send one message at a time")
	}
	var end, longestName int
	err := readObject(d, func(name string) error {
		switch {
		case name == "method" && d.PeekKind() == '"':
			method, err := d.ReadToken()
			x.method = mcp.MCPMethod(method.String())
			longestName = max(longestName, len(x.method))
			return err
		case name == "params" && d.PeekKind() == '{':
			return readObject(d, func(name string) error {
				value, err := d.ReadValue()
				if name == "name" {
					longestName = max(longestName, len(value))
				}
				if err == nil && name == "arguments" {
					end = int(d.InputOffset())
					x.arguments = message[end-len(value) : end : end]
				}
				return err
			})
		default:
			return d.SkipValue()
		}
	})
	if _, after := d.ReadToken(); err != nil || !errors.Is(after, io.EOF) {
		return protocolError(mcp.PARSE_ERROR, "the message is not one valid JSON object")
	}
	if len(message)-len(x.arguments) > maxEnvelopeBytes {
		return protocolError(mcp.INVALID_REQUEST, "the message is larger than 1 MiB without its arguments")
	}
	if longestName > maxNameBytes {
		return protocolError(mcp.INVALID_REQUEST, "no method or tool has so long a name")
	}
	x.envelope = message
	if x.arguments != nil {
		x.envelope = slices.Concat(message[:end-len(x.arguments)], []byte("{}"), message[end:])
	}
	return nil
}

// readObject reads a JSON object, and calls readValue after each member's name.
func readObject(d *jsontext.Decoder, readValue func(name string) error) error {
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return errors.New("not an object")
	}
	for {
		name, err := d.ReadToken()
		if err != nil || name.Kind() == '}' {
			return err
		}
		if err := readValue(name.String()); err != nil {
			return err
		}
	}
}

func protocolError(code int, message string) *mcp.JSONRPCError {
	return new(mcp.NewJSONRPCError(mcp.NewRequestId(nil), code, message, nil))
}
