package rest

import (
	"net/http"
	"strings"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
)

// Route is the REST form of an RPC.
type Route struct {
	RPC    protoreflect.MethodDescriptor
	Method string
	// Path is as clients write it: /v1/repos/{owner}/{name}/issues.
	Path string
	// HasBody is set when the arguments outside the path go in the body, not the query.
	HasBody bool

	// pattern is the path as the proto declares it: /v1/repos/{repo=*/*}/issues.
	pattern string
}

var patternToPath = strings.NewReplacer("{repo=*/*}", "{owner}/{name}", "=**}", "}")

// Routes returns every route that the proto declares, by service and then in the proto's order.
func Routes() []Route {
	var routes []Route
	for _, service := range pb.Services() {
		for _, rpc := range pb.Methods(service) {
			if route, ok := routeOf(rpc); ok {
				routes = append(routes, route)
			}
		}
	}
	return routes
}

// routeOf reads an RPC's google.api.http option, if it has one.
func routeOf(rpc protoreflect.MethodDescriptor) (Route, bool) {
	rule, _ := proto.GetExtension(rpc.Options(), annotations.E_Http).(*annotations.HttpRule)
	for method, pattern := range map[string]string{
		http.MethodGet: rule.GetGet(), http.MethodPost: rule.GetPost(), http.MethodPut: rule.GetPut(),
		http.MethodPatch: rule.GetPatch(), http.MethodDelete: rule.GetDelete(),
	} {
		if pattern != "" {
			return Route{RPC: rpc, Method: method, Path: patternToPath.Replace(pattern), HasBody: rule.GetBody() != "", pattern: pattern}, true
		}
	}
	return Route{}, false
}
