package rest_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"forgegate/gateways/apijson"
	"forgegate/gateways/internal/fakegate"
	"forgegate/gateways/rest"
)

type operation struct {
	OperationID string
	Parameters  []struct {
		Name, In string
		Schema   struct{ Type, Format string }
	}
	Responses map[string]struct {
		Content map[string]struct {
			Schema struct {
				Ref string `json:"$ref"`
			}
		}
	}
}

// filled returns a message with every field set. It fails on a type that apijson does not carry.
func filled(t *testing.T, descriptor protoreflect.MessageDescriptor) protoreflect.Message {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
	require.NoError(t, err)
	message := kind.New()
	for field := range apijson.Fields(descriptor) {
		value, known := map[protoreflect.Kind]protoreflect.Value{
			protoreflect.StringKind: protoreflect.ValueOf("1"), protoreflect.BoolKind: protoreflect.ValueOf(true),
			protoreflect.Int32Kind: protoreflect.ValueOf(int32(1)), protoreflect.Int64Kind: protoreflect.ValueOf(int64(1)),
			protoreflect.BytesKind: protoreflect.ValueOf([]byte{1}), protoreflect.MessageKind: {},
		}[field.Kind()]
		require.True(t, known && !field.IsMap(), "teach apijson the type of %s", field.FullName())
		if field.Message() != nil {
			value = protoreflect.ValueOf(filled(t, field.Message()))
		}
		if field.IsList() {
			message.Mutable(field).List().Append(value)
		} else {
			message.Set(field, value)
		}
	}
	return message
}

func TestOpenAPIIsTrueOfEveryRoute(t *testing.T) {
	g := start(t)
	document := g.send("GET /openapi.json", "Authorization", "").Body.Bytes()
	var api struct {
		Paths map[string]map[string]operation
	}
	require.NoError(t, json.Unmarshal(document, &api))
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	require.NoError(t, err)
	schemas := jsonschema.NewCompiler()
	require.NoError(t, schemas.AddResource("mem:///api.json", parsed))
	check := func(op operation, status, request string, want int) {
		w := g.send(request)
		require.Equal(t, want, w.Code, "%s: %s", request, w.Body)
		answer, err := jsonschema.UnmarshalJSON(w.Body)
		require.NoError(t, err)
		require.NoError(t, schemas.MustCompile("mem:///api.json"+op.Responses[status].Content["application/json"].Schema.Ref).Validate(answer), request)
	}

	ids := map[string]bool{}
	for _, route := range rest.Routes() {
		op := api.Paths[route.Path][strings.ToLower(route.Method)]
		ids[op.OperationID] = true
		path, query := route.Path, url.Values{}
		for _, p := range op.Parameters {
			switch {
			case p.In == "path":
				path = strings.Replace(path, "{"+p.Name+"}", "1", 1)
			case p.Schema.Type == "boolean":
				query.Set(p.Name, "true")
			case p.Schema.Format == "date-time":
				query.Set(p.Name, "2026-01-31T09:00:00Z")
			default:
				query.Set(p.Name, "1")
			}
		}
		require.NotContains(t, path, "{")
		request := route.Method + " " + path + "?" + query.Encode()
		if route.HasBody {
			request += " " + strings.Replace(string(apijson.Append(nil, filled(t, route.RPC.Input()).Interface())), `"repo":"1"`, `"repo":"1/1"`, 1)
		}
		g.Answer(filled(t, route.RPC.Output()).Interface(), nil)
		check(op, "200", request, http.StatusOK)
		calls := g.Calls()
		assert.Equal(t, string(route.RPC.Name()), calls[len(calls)-1].Method)
	}
	g.Answer(nil, fakegate.Refusal("rule", "No.", "Ask."))
	check(api.Paths["/v1/repos"]["get"], "default", "GET /v1/repos", http.StatusForbidden)
	assert.Len(t, ids, len(rest.Routes()), "operation ids must differ")
	assert.Contains(t, api.Paths["/v1/repos/{owner}/{name}/issues"]["post"].Responses, "202")

	shapes := map[string]bool{}
	for path := range api.Paths {
		shapes[regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "{}")] = true
	}
	assert.Len(t, shapes, len(api.Paths), "OpenAPI forbids paths that differ only in their parameters' names")
}
