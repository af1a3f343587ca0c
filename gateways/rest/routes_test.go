package rest_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"

	"forgegate/gateways/rest"
	pb "forgegate/proto/forgegate/v1"
)

func TestAPathIsUnescapedOnceAndAColonIsOrdinary(t *testing.T) {
	g := start(t)
	branch := func(name string) proto.Message { return &pb.DeleteBranchRequest{Repo: "a/b", Branch: name} }
	for request, want := range map[string]proto.Message{
		`GET /v1/repos/work%3Aa/b/labels`:         &pb.ListLabelsRequest{Repo: "work:a/b"},
		`GET /v1/repos/a%2Fb/labels`:              &pb.ListLabelsRequest{Repo: "a/b"},
		`DELETE /v1/tokens/ci:deploy`:             &pb.RevokeTokenRequest{Name: "ci:deploy"},
		`DELETE /v1/repos/a/b/branches/fix/x:y`:   branch("fix/x:y"),
		`DELETE /v1/repos/a/b/branches/:y`:        branch(":y"),
		`DELETE /v1/repos/a/b/branches/x%252Fy`:   branch("x%2Fy"),
		`DELETE /v1/repos/a/b/branches/x//y/`:     branch("x//y/"),
		`DELETE /v1/repos/a/b/branches/x/../main`: branch("x/../main"),
	} {
		w := g.send(request)
		require.Equal(t, http.StatusOK, w.Code, "%s: %s", request, w.Body)
		g.Received(t, want)
	}
}

func TestARequestThatMatchesNoRouteNeverReachesTheGate(t *testing.T) {
	g := start(t)
	codes := map[int]string{http.StatusNotFound: "NOT_FOUND", http.StatusMethodNotAllowed: "UNIMPLEMENTED"}
	for request, want := range map[string]int{
		`GET /v1/repos/`:                http.StatusNotFound,
		`GET /v1/repos:list`:            http.StatusNotFound,
		`GET /v1/repos/a/labels`:        http.StatusNotFound,
		`GET /v1/repos/a%2Fb/c/labels`:  http.StatusNotFound,
		`HEAD /v1/repos`:                http.StatusMethodNotAllowed,
		`OPTIONS /v1/repos`:             http.StatusMethodNotAllowed,
		`PUT /v1/repos/a/b/issues/1`:    http.StatusMethodNotAllowed,
		`POST /v1/repos/a/b/branches/x`: http.StatusMethodNotAllowed,
		`POST /openapi.json`:            http.StatusMethodNotAllowed,
	} {
		w := g.send(request)
		assert.Equal(t, want, w.Code, request)
		assert.Equal(t, `{"code":"`+codes[want]+`","message":"there is no route `+request+`; /openapi.json lists the routes","violations":[]}`+"\n", w.Body.String())
	}
	assert.Empty(t, g.Calls())
}

func TestAnswersAndErrorsAreNotCachedOrSniffed(t *testing.T) {
	g := start(t)
	want := http.Header{"Content-Type": {"application/json"}, "Cache-Control": {"no-store"}, "X-Content-Type-Options": {"nosniff"}}
	for _, request := range []string{`GET /v1/repos`, `GET /v1/repos?unknown=1`, `GET /openapi.json`} {
		assert.Equal(t, want, g.send(request, "Accept", "text/html", "TE", "trailers").Header(), request)
	}
}

// The gateway would silently ignore these parts of a google.api.http option.
func TestTheProtoDeclaresOnlyWhatTheGatewayServes(t *testing.T) {
	for _, route := range rest.Routes() {
		name := route.RPC.FullName()
		rule, _ := proto.GetExtension(route.RPC.Options(), annotations.E_Http).(*annotations.HttpRule)
		assert.Empty(t, rule.GetResponseBody(), "%s: the body is the whole answer", name)
		assert.Contains(t, []string{"", "*"}, rule.GetBody(), "%s: the body is the whole request", name)
		assert.False(t, route.RPC.IsStreamingClient() || route.RPC.IsStreamingServer(), "%s: REST serves no streams", name)
	}
}
