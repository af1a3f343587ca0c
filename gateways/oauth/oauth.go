// Package oauth relays sign-in requests to the gate, which has all the logic and state.
package oauth

import (
	"io"
	"net"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
)

// maxBodyBytes is the limit of RelayRequest.body.
const maxBodyBytes = 32 << 10

// relayed are the request headers that the gate reads. Host is not among them.
var relayed = []string{"Authorization", "Content-Type", "Cookie", "Origin", "X-Forwarded-For"}

// Handler serves /oauth/… and /.well-known/…. publicURL is where clients reach this gateway, without /mcp.
func Handler(conn grpc.ClientConnInterface, publicURL string) http.Handler {
	gate := pb.NewSignInServiceClient(relay.Serving(conn, publicURL))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err != nil {
			http.Error(w, "the request is larger than 32 KiB, or ended early", http.StatusRequestEntityTooLarge)
			return
		}
		peer, _, _ := net.SplitHostPort(r.RemoteAddr) // A peer without an address is nobody in particular.
		request := &pb.RelayRequest{Method: r.Method, Path: r.URL.EscapedPath(), Query: []byte(r.URL.RawQuery), Body: body, ClientAddress: peer}
		for _, name := range relayed {
			for _, value := range r.Header.Values(name) {
				request.Headers = append(request.Headers, &pb.HttpHeader{Name: name, Value: []byte(value)})
			}
		}
		response, err := gate.Relay(relay.Context(r, "oauth", ""), request)
		if err != nil {
			http.Error(w, status.Convert(err).Message(), relay.HTTPStatus(w.Header(), err))
			return
		}
		for _, header := range response.GetHeaders() {
			w.Header().Add(header.GetName(), string(header.GetValue()))
		}
		w.WriteHeader(int(response.GetStatus()))
		_, _ = w.Write(response.GetBody())
	})
}
