package e2e_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"forgegate/gateways/apijson"
	"forgegate/gateways/mcp"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

var gateways = []string{"grpc", "rest", "mcp"}

// agent calls the gate through one gateway. Its calls name its repository unless they name another.
type agent struct {
	t                *testing.T
	w                *world
	via, token, repo string
}

func (w *world) agent(name string, r repo) agent {
	return agent{t: w.t, w: w, via: "mcp", repo: r.name, token: w.newToken(&pb.CreateTokenRequest{Name: rig.Unique(name), Agent: name})}
}

func (a agent) through(via string) agent { a.via = via; return a }
func (a agent) in(r repo) agent          { a.repo = r.name; return a }
func (a agent) at(w *world) agent        { a.w = w; return a }

// clone clones the repository through the gate.
func (a agent) clone(options ...string) clone {
	return cloneOf(a.t, strings.Replace(a.w.url, "://", "://agent:"+a.token+"@", 1)+"/git/"+a.repo+".git", options...)
}

// call returns an operation's answer as JSON, or its error as the agent reads it.
func (a agent) call(action string, given obj) ([]byte, error) {
	rpc := pb.Operations()[slices.IndexFunc(pb.Operations(), func(m protoreflect.MethodDescriptor) bool { return pb.Action(m) == action })]
	args := obj{}
	if rpc.Input().Fields().ByName("repo") != nil && a.repo != "" {
		args["repo"] = a.repo
	}
	maps.Copy(args, given)
	switch a.via {
	case "grpc":
		return a.overGRPC(rpc, args)
	case "rest":
		return a.overREST(rpc, args)
	}
	return a.overMCP(action, args)
}

func (a agent) overGRPC(rpc protoreflect.MethodDescriptor, args obj) ([]byte, error) {
	request, answer := dynamicpb.NewMessage(rpc.Input()), dynamicpb.NewMessage(rpc.Output())
	if err := apijson.Decode(marshal(args), request); err != nil {
		return nil, err
	}
	if err := a.w.conn.Invoke(relay.WithToken(a.t.Context(), "grpc", a.token), "/forgegate.v1.GateService/"+string(rpc.Name()), request, answer); err != nil {
		return nil, errors.New(status.Convert(err).Message())
	}
	return protojson.Marshal(answer)
}

var pathVariable = regexp.MustCompile(`\{(\w+)[^}]*}`)

func (a agent) overREST(rpc protoreflect.MethodDescriptor, args obj) ([]byte, error) {
	rule, _ := proto.GetExtension(rpc.Options(), annotations.E_Http).(*annotations.HttpRule)
	var method, path string
	for method, path = range map[string]string{"GET": rule.GetGet(), "POST": rule.GetPost(), "PATCH": rule.GetPatch(), "DELETE": rule.GetDelete()} {
		if path != "" {
			break
		}
	}
	path = pathVariable.ReplaceAllStringFunc(path, func(variable string) string {
		name := pathVariable.FindStringSubmatch(variable)[1]
		defer delete(args, name)
		return strings.ReplaceAll(url.PathEscape(fmt.Sprint(args[name])), "%2F", "/")
	})
	var body []byte
	if rule.GetBody() != "" {
		body = marshal(args)
	} else {
		query := url.Values{}
		for name, value := range args {
			if query[name], _ = value.([]string); query[name] == nil {
				query.Set(name, fmt.Sprint(value))
			}
		}
		path += "?" + query.Encode()
	}
	code, answer, err := a.http(method, path, body)
	if err == nil && code >= http.StatusMultipleChoices {
		var failure struct{ Message string }
		err = cmp.Or(json.Unmarshal(answer, &failure), errors.New(failure.Message))
	}
	return answer, err
}

func (a agent) overMCP(action string, args obj) ([]byte, error) {
	_, body, err := a.http(http.MethodPost, "/mcp", marshal(obj{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": obj{"name": action, "arguments": args}}))
	var answer struct {
		Result struct {
			IsError bool
			Content []struct{ Text string }
		}
	}
	if err != nil || json.Unmarshal(body, &answer) != nil || len(answer.Result.Content) == 0 {
		return nil, errors.Join(err, errors.New(string(body)))
	}
	if answer.Result.IsError {
		return nil, errors.New(answer.Result.Content[0].Text)
	}
	var blocks []string
	for _, content := range answer.Result.Content {
		blocks = append(blocks, content.Text)
	}
	joined, err := mcp.JoinBlocks(blocks)
	return []byte(joined), err
}

func (a agent) http(method, path string, body []byte) (code int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(a.t.Context(), method, a.w.url+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + a.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, errors.Join(err, response.Body.Close())
}

func marshal(value obj) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// ask makes a call that must succeed.
func ask[T any, M interface {
	*T
	proto.Message
}](a agent, action string, args obj) M {
	a.t.Helper()
	data, err := a.call(action, args)
	require.NoError(a.t, err, action)
	answer := M(new(T))
	require.NoError(a.t, protojson.Unmarshal(data, answer))
	return answer
}

// expect makes a write whose answer must have the status.
func (a agent) expect(status, action string, args obj) *pb.WriteResult {
	a.t.Helper()
	result := ask[pb.WriteResult](a, action, args)
	require.Equal(a.t, status, result.GetStatus(), "%s: %v", action, result)
	return result
}

func (a agent) does(action string, args obj) *pb.WriteResult {
	a.t.Helper()
	return a.expect("done", action, args)
}

// isHeld makes a write that the rule must hold.
func (a agent) isHeld(rule, action string, args obj) *pb.WriteResult {
	a.t.Helper()
	result := a.expect("held", action, args)
	require.True(a.t, slices.ContainsFunc(result.GetHolds(), func(v *pb.Violation) bool { return v.GetRule() == rule }), "%v", result)
	return result
}

// fails makes a call whose error must have each of the texts.
func (a agent) fails(action string, args obj, texts ...string) string {
	a.t.Helper()
	answer, err := a.call(action, args)
	require.Error(a.t, err, "%s answered %s", action, answer)
	for _, text := range texts {
		require.ErrorContains(a.t, err, text)
	}
	return err.Error()
}

func (a agent) readFile(ref, path string) *pb.File {
	a.t.Helper()
	return ask[pb.ReadFilesResponse](a, "read_files", obj{"ref": ref, "paths": []string{path}}).GetFiles()[0]
}

// commit is the arguments of commit_files.
func commit(branch string, files ...obj) obj {
	return obj{"branch": branch, "message": "Change files", "files": files}
}

func file(path, content string) obj { return obj{"path": path, "content": content} }

func edit(path, oldText, newText string) obj {
	return obj{"path": path, "edits": []obj{{"old_text": oldText, "new_text": newText}}}
}

func with(args obj, name string, value any) obj {
	args = maps.Clone(args)
	args[name] = value
	return args
}

// pages visits every page of a read, each of which must fit what MCP clients show.
func pages[T any, M interface {
	*T
	proto.Message
	GetNextPageToken() string
}](a agent, action string, args obj, visit func(M)) {
	a.t.Helper()
	for {
		page := ask[T, M](a, action, args)
		require.Less(a.t, proto.Size(page), 40_000)
		if visit(page); page.GetNextPageToken() == "" {
			return
		}
		args = with(args, "page_token", page.GetNextPageToken())
	}
}
