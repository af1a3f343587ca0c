package rest

import (
	"net/http"
	"path"
	"strings"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
)

// Route is the REST form of an RPC.
type Route struct {
	RPC protoreflect.MethodDescriptor
	// ID is the RPC's action. A second route to one RPC adds the end of its path.
	ID     string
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
			rule, _ := proto.GetExtension(rpc.Options(), annotations.E_Http).(*annotations.HttpRule)
			if route, ok := routeOf(rpc, rule); ok {
				routes = append(routes, route)
			}
			for _, other := range rule.GetAdditionalBindings() {
				route, _ := routeOf(rpc, other)
				route.ID += "_" + path.Base(route.Path)
				routes = append(routes, route)
			}
		}
	}
	return routes
}

// routeOf reads a google.api.http option, which may be nil.
func routeOf(rpc protoreflect.MethodDescriptor, rule *annotations.HttpRule) (Route, bool) {
	for method, pattern := range map[string]string{
		http.MethodGet: rule.GetGet(), http.MethodPost: rule.GetPost(), http.MethodPut: rule.GetPut(),
		http.MethodPatch: rule.GetPatch(), http.MethodDelete: rule.GetDelete(),
	} {
		if pattern != "" {
			return Route{RPC: rpc, ID: pb.Action(rpc), Method: method, Path: patternToPath.Replace(pattern), HasBody: rule.GetBody() != "", pattern: pattern}, true
		}
	}
	return Route{}, false
}
