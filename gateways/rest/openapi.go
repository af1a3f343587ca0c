package rest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"forgegate/gateways/apijson"
	pb "forgegate/proto/forgegate/v1"
)

// The description is built from the descriptors with the code that describes MCP's tools.
// grpc-gateway's generator knows nothing of the field rules, of 202, or of int64 as a number.

const overview = "Typed operations on GitHub, Forgejo and Gitea, each judged by policy and recorded. " +
	"Answers leave out fields that are empty, false or 0. An answer with next_page_token has more: " +
	"repeat the call with it as page_token. dry_run judges a write without doing it. " +
	"A write repeated with the same request_id is done once."

type object = map[string]any

type parameter struct {
	Name        string          `json:"name"`
	In          string          `json:"in"`
	Description string          `json:"description,omitempty"`
	Required    bool            `json:"required,omitempty"`
	Schema      *apijson.Schema `json:"schema"`
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request, _ map[string]string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(openAPI())
}

var openAPI = sync.OnceValue(func() []byte {
	schemas, paths := components{}, map[string]object{}
	schemas["Error"] = &apijson.Schema{
		Type: "object",
		Properties: apijson.Properties{
			{Name: "code", Schema: &apijson.Schema{Type: "string", Description: "The gRPC code, such as PERMISSION_DENIED."}},
			{Name: "message", Schema: &apijson.Schema{Type: "string"}},
			{Name: "violations", Schema: &apijson.Schema{Type: "array", Items: schemas.refer(new(pb.Violation).ProtoReflect().Descriptor())}},
		},
		Required: []string{"code", "message", "violations"},
	}
	for _, route := range Routes() {
		if paths[route.Path] == nil {
			paths[route.Path] = object{}
		}
		paths[route.Path][strings.ToLower(route.Method)] = schemas.operation(route)
	}
	document, _ := json.MarshalIndent(object{ // Strings and numbers cannot fail.
		"openapi":  "3.0.3",
		"info":     object{"title": "forgegate", "version": "v1", "description": overview},
		"servers":  []object{{"url": "/"}},
		"security": []object{{"bearer": []string{}}},
		"paths":    paths,
		"components": object{
			"schemas":         schemas,
			"securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer"}},
		},
	}, "", " ")
	return document
})

// components holds the schemas that operations refer to by name.
type components map[string]*apijson.Schema

func reference(name string) *apijson.Schema {
	return &apijson.Schema{Ref: "#/components/schemas/" + name}
}

func (c components) refer(message protoreflect.MessageDescriptor) *apijson.Schema {
	name := string(message.Name())
	if _, known := c[name]; !known {
		c[name] = nil // A message may contain itself.
		c[name] = apijson.Describe(message, c.refer)
		c[name].Description = apijson.Comment(message)
	}
	return reference(name)
}

func (c components) operation(route Route) object {
	answer := c.refer(route.RPC.Output())
	responses := object{
		"200":     content("The answer.", answer),
		"default": content("An error. 403 is a refusal, with its violations. Retry-After is set when the same call may succeed later.", reference("Error")),
	}
	if route.RPC.Output() == new(pb.WriteResult).ProtoReflect().Descriptor() {
		responses["202"] = content("Held for a person. Nothing is done yet.", answer)
	}
	operation := object{
		"operationId": route.ID,
		"summary":     apijson.Comment(route.RPC),
		"tags":        []string{strings.TrimSuffix(string(route.RPC.Parent().Name()), "Service")},
		"responses":   responses,
	}
	nested := apijson.Inline
	if route.HasBody {
		nested = c.refer
	}
	arguments := apijson.Describe(route.RPC.Input(), nested)
	parameters := takePathParameters(route.Path, arguments)
	if route.HasBody {
		name := string(route.RPC.Name()) + "Body"
		c[name] = arguments
		body := content("The arguments.", reference(name))
		body["required"] = len(arguments.Required) > 0
		operation["requestBody"] = body
	} else {
		parameters = append(parameters, queryParameters("", arguments)...)
	}
	if len(parameters) > 0 {
		operation["parameters"] = parameters
	}
	return operation
}

func content(description string, schema *apijson.Schema) object {
	return object{"description": description, "content": object{"application/json": object{"schema": schema}}}
}

// takePathParameters removes from arguments those that the path has, and returns them.
func takePathParameters(path string, arguments *apijson.Schema) []parameter {
	var parameters []parameter
	arguments.Properties = slices.DeleteFunc(arguments.Properties, func(p apijson.Property) bool {
		switch {
		case p.Name == "repo" && strings.Contains(path, "{owner}/{name}"):
			parameters = append(parameters,
				parameter{"owner", "path", "The repository's owner; forge:owner when there are several forges.", true, p.Schema},
				parameter{"name", "path", "The repository's name.", true, p.Schema})
		case strings.Contains(path, "{"+p.Name+"}"):
			parameters = append(parameters, parameter{p.Name, "path", p.Schema.Description, true, p.Schema})
		default:
			return false
		}
		arguments.Required = slices.DeleteFunc(arguments.Required, func(name string) bool { return name == p.Name })
		return true
	})
	return parameters
}

func queryParameters(prefix string, arguments *apijson.Schema) []parameter {
	var parameters []parameter
	for _, p := range arguments.Properties {
		if p.Schema.Type == "object" {
			parameters = append(parameters, queryParameters(prefix+p.Name+".", p.Schema)...)
			continue
		}
		parameters = append(parameters, parameter{prefix + p.Name, "query", p.Schema.Description, slices.Contains(arguments.Required, p.Name), p.Schema})
	}
	return parameters
}
