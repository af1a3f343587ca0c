// Package forgegatev1 is the gate's API. Its messages are the domain types of the
// gate and of every gateway.
package forgegatev1

import (
	"cmp"
	_ "embed"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// The metadata that a gateway sends with each call. Only the token says who calls:
// the rest describes the route, or narrows who may use it.
const (
	// HeaderAuthorization is "Bearer " and the caller's token.
	HeaderAuthorization = "authorization"
	// HeaderVia is the kind of gateway: mcp, rest, git, console or cli.
	HeaderVia = "forgegate-via"
	// HeaderGateway is the gateway's name, for the audit log.
	HeaderGateway = "forgegate-gateway"
	// HeaderTeam makes the gate refuse callers of any other team.
	HeaderTeam = "forgegate-team"
	// HeaderResource is the public address of the MCP endpoint that was called. An OAuth token is good at only one.
	HeaderResource = "forgegate-resource"
	// HeaderTrace is the id that joins the logs of gateway, gate and forge.
	HeaderTrace = "x-request-id"
)

// MCPPath is where an MCP gateway serves, below its public URL.
const MCPPath = "/mcp"

// MaxMessageBytes limits a request or an answer, on every protocol.
const MaxMessageBytes = 64 << 20

// MaxItems limits the items of all lists of one request together. An item takes two bytes to send, and hundreds to hold.
const MaxItems = 250_000

// Descriptors is a FileDescriptorSet of this package's files, with their comments.
//
//go:embed descriptors.binpb
var Descriptors []byte

// Operations returns the RPCs that agents call.
func Operations() []protoreflect.MethodDescriptor {
	return Methods(File_forgegate_v1_gate_proto.Services().Get(0))
}

// Writes reports whether an RPC is one of GateService that writes to a forge.
func Writes(method protoreflect.MethodDescriptor) bool {
	declared := OperationOf(method)
	return declared != nil && declared.GetEffect() != Effect_EFFECT_READS && !declared.GetInternal()
}

// OperationOf returns what an RPC of GateService declares about itself.
func OperationOf(method protoreflect.MethodDescriptor) *Operation {
	operation, _ := proto.GetExtension(method.Options(), E_Operation).(*Operation)
	return operation
}

// FullMethod returns the name by which gRPC calls an RPC.
func FullMethod(method protoreflect.MethodDescriptor) string {
	return "/" + string(method.Parent().FullName()) + "/" + string(method.Name())
}

// TypeOf returns the Go type of an RPC's request or answer.
func TypeOf(message protoreflect.MessageDescriptor) protoreflect.MessageType {
	found, _ := protoregistry.GlobalTypes.FindMessageByName(message.FullName()) // Generated code registers them all.
	return found
}

// Services returns all of the API's services, in order of name.
func Services() (services []protoreflect.ServiceDescriptor) {
	protoregistry.GlobalFiles.RangeFilesByPackage(File_forgegate_v1_gate_proto.Package(), func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			services = append(services, file.Services().Get(i))
		}
		return true
	})
	slices.SortFunc(services, func(a, b protoreflect.ServiceDescriptor) int { return cmp.Compare(a.Name(), b.Name()) })
	return services
}

// Methods returns a service's RPCs, in the proto's order.
func Methods(service protoreflect.ServiceDescriptor) []protoreflect.MethodDescriptor {
	all := make([]protoreflect.MethodDescriptor, service.Methods().Len())
	for i := range all {
		all[i] = service.Methods().Get(i)
	}
	return all
}

// Action returns an RPC's name in snake case: its tool name and its `input.action`.
func Action(method protoreflect.MethodDescriptor) string {
	var action strings.Builder
	for i, r := range string(method.Name()) {
		if i > 0 && unicode.IsUpper(r) {
			action.WriteByte('_')
		}
		action.WriteRune(unicode.ToLower(r))
	}
	return action.String()
}
