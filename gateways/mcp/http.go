package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forgegate/gateways/relay"
)

// Options configures Handler.
type Options struct {
	// PublicURL is where clients reach this gateway, without /mcp.
	PublicURL string
	Version   string
	// OAuth makes a 401 point clients to the protected-resource metadata.
	OAuth bool
}

// Handler serves MCP's streamable HTTP transport.
func Handler(conn grpc.ClientConnInterface, door *relay.Door, opts Options) http.Handler {
	h := &handler{
		conn:      relay.Serving(conn, opts.PublicURL),
		door:      door,
		transport: server.NewStreamableHTTPServer(newServer(opts.Version), server.WithStateLess(true)),
		challenge: `Bearer realm="forgegate"`,
	}
	if public, err := url.Parse(opts.PublicURL); err == nil {
		h.public = *public
	}
	if opts.OAuth {
		h.challenge = fmt.Sprintf("Bearer resource_metadata=%q", strings.TrimSuffix(opts.PublicURL, "/")+"/.well-known/oauth-protected-resource/mcp")
	}
	return h
}

type handler struct {
	conn      grpc.ClientConnInterface
	door      *relay.Door
	transport *server.StreamableHTTPServer
	public    url.URL
	challenge string
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	relay.Report(r.Context(), relay.Outcome{ReadOnly: true})
	if err := h.serve(w, r); err != nil {
		code := relay.HTTPStatus(w.Header(), err)
		if code == http.StatusUnauthorized {
			challenge := h.challenge
			if relay.Bearer(r) != "" {
				challenge += `, error="invalid_token"`
			}
			w.Header().Set("WWW-Authenticate", challenge)
		}
		writeError(w, code, protocolError(mcp.INVALID_REQUEST, status.Convert(err).Message()))
	}
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) error {
	if err := h.checkSite(r); err != nil {
		return err
	}
	token := relay.Bearer(r)
	if token == "" {
		return relay.ErrNoToken
	}
	x := newExchange(h.conn)
	ctx := x.attach(relay.Context(r, via, token))
	x.room = h.door.Enter(h.conn)
	defer x.room.Leave()
	body, err := x.room.ReadBody(ctx, r)
	if err != nil {
		return err
	}
	x.allowForUpload()
	malformed := x.parse(body)
	if malformed == nil && r.Method == http.MethodPost && x.method == mcp.MethodToolsCall {
		return h.callTool(ctx, w, r, x)
	}
	if err := x.authenticate(ctx); err != nil {
		return err
	}
	switch {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		writeError(w, http.StatusMethodNotAllowed, protocolError(mcp.INVALID_REQUEST, "this server keeps no sessions or streams; send each message as a POST"))
	case malformed != nil:
		writeError(w, http.StatusBadRequest, malformed)
	case x.method == mcp.MethodNotificationCancelled:
		// Without sessions, an id does not identify one client's call. A client cancels by closing its request.
		w.WriteHeader(http.StatusAccepted)
	default:
		h.dispatch(ctx, w, r, x).send(w)
	}
	return nil
}

// callTool lets the tool's own RPC check the token, so that a call costs the gate one request.
func (h *handler) callTool(ctx context.Context, w http.ResponseWriter, r *http.Request, x *exchange) error {
	response := h.dispatch(ctx, w, r, x)
	if err := x.authenticate(ctx); status.Code(err) == codes.Unauthenticated {
		return err
	}
	// mcp-go leaves the body empty if the client has disconnected.
	if x.answer != nil && len(response.body) > 0 {
		body, err := x.encodeAnswer()
		if err != nil {
			return err
		}
		response.body, x.answer = body, nil
	}
	response.send(w)
	return nil
}

// dispatch passes a message to mcp-go, which checks its headers and runs its handler.
func (h *handler) dispatch(ctx context.Context, w http.ResponseWriter, r *http.Request, x *exchange) *bufferedResponse {
	// mcp-go would treat callers who send the same session id as one.
	r.Header.Del(server.HeaderKeySessionID)
	response := &bufferedResponse{header: w.Header(), status: http.StatusOK, canStream: x.method != mcp.MethodToolsCall}
	h.transport.Handle(response, &server.HTTPRequest{Method: r.Method, URL: r.URL, Header: r.Header, Body: x.envelope, Context: ctx})
	return response
}

// checkSite refuses requests from other sites' web pages, by Origin and, against DNS rebinding, by Host.
func (h *handler) checkSite(r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if local != nil && local.IP.IsLoopback() && !relay.Loopback(host) && !strings.EqualFold(host, h.public.Hostname()) {
		return status.Errorf(codes.PermissionDenied, "the host %.100q is not this gateway's; if a proxy serves it under that name, set --public-url", r.Host)
	}
	origin := r.Header.Get("Origin")
	if origin == "" || h.public.Host != "" && strings.EqualFold(origin, h.public.Scheme+"://"+h.public.Host) {
		return nil
	}
	if page, err := url.Parse(origin); err == nil && relay.Loopback(page.Hostname()) && relay.Loopback(host) {
		return nil
	}
	return status.Errorf(codes.PermissionDenied, "pages from %.100q may not call this gateway; only those of its --public-url may", origin)
}

func writeError(w http.ResponseWriter, code int, message *mcp.JSONRPCError) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(message)
}

// bufferedResponse holds mcp-go's response, which a 401 or a tool's answer may still replace.
// No stream stays open, since this server has nothing to notify a client of.
type bufferedResponse struct {
	header    http.Header
	status    int
	body      []byte
	canStream bool
}

func (b *bufferedResponse) Header() http.Header    { return b.header }
func (b *bufferedResponse) WriteHeader(status int) { b.status = status }
func (b *bufferedResponse) Flush()                 {}
func (b *bufferedResponse) CanStream() bool        { return b.canStream }

func (b *bufferedResponse) Write(p []byte) (int, error) {
	b.body = append(b.body, p...)
	return len(p), nil
}

func (b *bufferedResponse) send(w http.ResponseWriter) {
	w.Header().Set("Content-Length", strconv.Itoa(len(b.body)))
	w.WriteHeader(b.status)
	_, _ = w.Write(b.body)
}
