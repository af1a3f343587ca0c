package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"forgegate/gateways/relay"
)

// maxInFlight is how many messages are served at once. Further ones wait.
const maxInFlight = 64

// ServeStdio serves one client, one message per line, until in ends or ctx is cancelled. At the end
// of in it finishes the calls in flight, where mcp-go's own stdio server would cancel them.
func ServeStdio(ctx context.Context, conn grpc.ClientConnInterface, token, version string, in io.Reader, out io.Writer) error {
	s := &stdio{conn: conn, token: token, server: newServer(version), out: out}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(maxInFlight)
	lines := readLines(ctx, in)
	for {
		select {
		case <-ctx.Done():
			return calls.Wait()
		case next := <-lines:
			switch {
			case errors.Is(next.err, io.EOF):
				return calls.Wait()
			case errors.Is(next.err, relay.ErrTooLarge):
				calls.Go(func() error { return s.refuseTooLarge(next.text) })
			case next.err != nil:
				return errors.Join(fmt.Errorf("read from the MCP client: %w", next.err), calls.Wait())
			case len(bytes.TrimSpace(next.text)) > 0:
				calls.Go(func() error { return s.serve(ctx, next.text) })
			}
		}
	}
}

type stdio struct {
	conn   grpc.ClientConnInterface
	token  string
	server *server.MCPServer

	writing sync.Mutex
	out     io.Writer
}

func (s *stdio) serve(ctx context.Context, message []byte) error {
	x := newExchange(s.conn)
	if malformed := x.parse(message); malformed != nil {
		return s.writeMessage(malformed)
	}
	notifications := make(session, 1)
	ctx = s.server.WithContext(x.attach(relay.WithToken(ctx, via, s.token)), notifications)
	response := s.server.HandleMessage(ctx, x.envelope)
	if len(notifications) > 0 {
		if err := s.writeMessage(<-notifications); err != nil {
			return err
		}
	}
	if response == nil {
		return nil
	}
	if x.answer == nil {
		return s.writeMessage(response)
	}
	encoded, err := x.encodeAnswer()
	if err != nil {
		return err
	}
	return s.writeLine(encoded)
}

// refuseTooLarge answers an oversized message. ends is its first and last bytes, which may hold its id.
func (s *stdio) refuseTooLarge(ends []byte) error {
	refusal := protocolError(mcp.INVALID_REQUEST, status.Convert(relay.ErrTooLarge).Message())
	if id := outerID.FindSubmatch(ends); id != nil {
		_ = json.Unmarshal(slices.Concat(id[1], id[2]), &refusal.ID)
	}
	return s.writeMessage(refusal)
}

func (s *stdio) writeMessage(message mcp.JSONRPCMessage) error {
	encoded, err := json.Marshal(message)
	if err != nil {
		return fmt.Errorf("encode an MCP message: %w", err)
	}
	return s.writeLine(append(encoded, '\n'))
}

func (s *stdio) writeLine(encoded []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if _, err := s.out.Write(encoded); err != nil {
		return fmt.Errorf("write to the MCP client: %w", err)
	}
	return nil
}

// session is what mcp-go needs of a client. Its fixed id lets notifications/cancelled find
// an earlier call, and the channel receives the acknowledgement of subscriptions/listen.
type session chan mcp.JSONRPCNotification

func (session) SessionID() string                                     { return "stdio" }
func (session) Initialize()                                           {}
func (session) Initialized() bool                                     { return true }
func (s session) NotificationChannel() chan<- mcp.JSONRPCNotification { return s }
