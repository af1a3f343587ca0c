// Package rest serves the gate's routes as REST and JSON, with their OpenAPI description.
package rest

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"forgegate/gateways/apijson"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
)

const via = "rest"

// Handler serves /v1/… and /openapi.json.
//
// grpc-gateway only matches the routes. The handlers that it can generate would forward headers
// as metadata, and silently ignore a misspelt query parameter, or dry_run in the query of a POST.
func Handler(conn grpc.ClientConnInterface, door *relay.Door) (http.Handler, error) {
	mux := runtime.NewServeMux(
		runtime.WithMiddlewares(withSecurityHeaders),
		runtime.WithRoutingErrorHandler(writeRoutingError),
		runtime.WithDisablePathLengthFallback(),
		runtime.WithDisableHTTPMethodOverride(),
	)
	for _, route := range Routes() {
		if err := mux.HandlePath(route.Method, route.pattern, serveRPC(conn, door, route.RPC)); err != nil {
			return nil, fmt.Errorf("register the route of %s: %w", route.RPC.FullName(), err)
		}
	}
	return mux, mux.HandlePath(http.MethodGet, "/openapi.json", serveOpenAPI)
}

func withSecurityHeaders(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, pathParams map[string]string) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next(w, r, pathParams)
	}
}

// serveRPC returns the handler that turns an HTTP request into a call of rpc.
func serveRPC(conn grpc.ClientConnInterface, door *relay.Door, rpc protoreflect.MethodDescriptor) runtime.HandlerFunc {
	fullMethod := pb.FullMethod(rpc)
	requestType, answerType := pb.TypeOf(rpc.Input()), pb.TypeOf(rpc.Output())
	call := func(r *http.Request, room *relay.Room, pathParams map[string]string) (proto.Message, error) {
		token := relay.Bearer(r)
		if token == "" {
			return nil, relay.ErrNoToken
		}
		ctx := relay.Context(r, via, token)
		body, err := room.ReadBody(ctx, r)
		if err != nil {
			return nil, err
		}
		request, answer := requestType.New().Interface(), answerType.New().Interface()
		if err := room.Decode(ctx, body, request); err != nil {
			return nil, err
		}
		if err := bind(request, r.URL.RawQuery, pathParams); err != nil {
			return nil, err
		}
		if err := room.Await(ctx, request); err != nil {
			return nil, err
		}
		if err := conn.Invoke(ctx, fullMethod, request, answer); err != nil {
			return nil, err
		}
		return answer, room.Hold(ctx, answer)
	}
	return func(w http.ResponseWriter, r *http.Request, pathParams map[string]string) {
		room := door.Enter(conn)
		defer room.Leave()
		answer, err := call(r, room, pathParams)
		if err != nil {
			writeError(w, relay.HTTPStatus(w.Header(), err), status.Convert(err))
			return
		}
		writeAnswer(w, answer)
	}
}

// bind adds the arguments from the query and the path.
func bind(request proto.Message, rawQuery string, pathParams map[string]string) error {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the query is malformed (%v); percent-encode its values", err)
	}
	// Names are sorted so that a request with several bad arguments always gets the same error.
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if err := apijson.Set(request, name, query[name]...); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pathParams)) {
		if err := apijson.Set(request, name, pathParams[name]); err != nil {
			return err
		}
	}
	return nil
}
