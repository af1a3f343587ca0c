package rest_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"forgegate/fair"
	"forgegate/gateways/internal/fakegate"
	"forgegate/gateways/relay"
	"forgegate/gateways/rest"
	pb "forgegate/proto/forgegate/v1"
)

type gateway struct {
	*fakegate.Gate
	handler http.Handler
}

func start(t *testing.T) gateway {
	gate := fakegate.Start(t)
	handler, err := rest.Handler(gate.Conn(t), relay.NewDoor(fair.DefaultBudget, nil))
	require.NoError(t, err)
	return gateway{gate, handler}
}

// send takes "METHOD target body", and headers as pairs of name and value.
func (g gateway) send(request string, headers ...string) *httptest.ResponseRecorder {
	method, request, _ := strings.Cut(request, " ")
	target, body, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+fakegate.Token)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded") // As curl -d sends it.
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	g.handler.ServeHTTP(w, r)
	return w
}

func TestArgumentsComeFromPathQueryAndBody(t *testing.T) {
	g := start(t)
	branch := func(name string) proto.Message { return &pb.DeleteBranchRequest{Repo: "a/b", Branch: name} }
	paths := func(paths ...string) proto.Message { return &pb.ReadFilesRequest{Repo: "a/b", Paths: paths} }
	for request, want := range map[string]proto.Message{
		`GET /v1/repos/work:a/b/issues/010`:                                &pb.GetIssueRequest{Repo: "work:a/b", IssueNumber: 10},
		`DELETE /v1/repos/a/b/branches/機能/検索`:                              branch("機能/検索"),
		`DELETE /v1/repos/a/b/branches/%E6%A9%9F%E8%83%BD%2Fx`:             branch("機能/x"),
		`DELETE /v1/repos/a/b/branches/fix/%2312`:                          branch("fix/#12"),
		`DELETE /v1/repos/a/b/branches/fix%2F%2312`:                        branch("fix/#12"),
		`DELETE /v1/repos/a/b/branches/feat(ui)+100%2541`:                  branch("feat(ui)+100%41"),
		`GET /v1/repos/a/b/files?paths=a,b&paths=a%23b%3F.md`:              paths("a,b", "a#b?.md"),
		`GET /v1/repos/a/b/files?paths=["a","b"]`:                          paths("a", "b"),
		`GET /v1/repos/a/b/files?paths=[id].tsx`:                           paths("[id].tsx"),
		`DELETE /v1/repos/a/b/branches/x {"dry_run":true}`:                 &pb.DeleteBranchRequest{Repo: "a/b", Branch: "x", DryRun: true},
		`POST /v1/repos/a/b/issues?dry_run=true {"labels":"[\"bug\"]"}`:    &pb.CreateIssueRequest{Repo: "a/b", DryRun: true, Labels: []string{"bug"}},
		`PATCH /v1/repos/a/b/pulls/3 {"repo":"A/b","draft":false}`:         &pb.UpdatePullRequestRequest{Repo: "a/b", PullNumber: 3, Draft: new(false)},
		`GET /v1/audit?filter.since=1970-01-01T00:01:00Z&filter.agent=bot`: &pb.ListRecordsRequest{Filter: &pb.RecordFilter{Agent: "bot", Since: &timestamppb.Timestamp{Seconds: 60}}},
	} {
		w := g.send(request)
		require.Equal(t, http.StatusOK, w.Code, "%s: %s", request, w.Body)
		g.Received(t, want)
	}
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	g := start(t)
	for request, want := range map[string]string{
		`GET /v1/repos/a/b/issues?lables=bug`:                    `argument \"lables\" is unknown`,
		`GET /v1/tokens?all=true`:                                `argument \"all\" is unknown; this call takes none`,
		`POST /v1/repos/a/b/issues?dryrun=true {}`:               `argument \"dryrun\" is unknown`,
		`POST /v1/repos/a/b/issues {"dryRun":true}`:              `argument \"dryRun\" is unknown`,
		`POST /v1/repos/a/b/issues {"repo":"a/c"}`:               `argument repo has two values`,
		`PATCH /v1/repos/a/b/issues/1 {"issue_number":2}`:        `argument issue_number has two values`,
		`GET /v1/repos/a/b/issues/7.5`:                           `argument issue_number must be a whole number, not \"7.5\"`,
		`GET /v1/repos/a/b/issues?state=open&state=all`:          `argument state must be given once`,
		`GET /v1/repos/a/b/issues?query=caf%E9`:                  `argument query must be valid UTF-8`,
		`DELETE /v1/repos/a/b/branches/caf%E9`:                   `argument branch must be valid UTF-8`,
		`DELETE /v1/repos/a/b/branches/x?dry_run=true;a=%`:       `the query is malformed`,
		`POST /v1/repos/a/b/issues title=Crash`:                  `the arguments must be valid JSON`,
		`POST /v1/repos/a/b/issues {"title":"\ud83d is broken"}`: `argument title must be valid JSON in UTF-8`,
	} {
		w := g.send(request)
		assert.Equal(t, http.StatusBadRequest, w.Code, request)
		assert.Contains(t, w.Body.String(), `{"code":"INVALID_ARGUMENT","message":"`+want)
	}
	g.Received(t, &pb.GetCallerRequest{})
}

func TestAHeldWriteIsAccepted(t *testing.T) {
	g := start(t)
	g.Answer(&pb.WriteResult{Status: "held", ApprovalId: "a1"}, nil)
	w := g.send(`POST /v1/repos/a/b/issues {}`)
	assert.Equal(t, http.StatusAccepted, w.Code)
	assert.Equal(t, "application/json", w.Result().Header.Get("Content-Type"))
	assert.JSONEq(t, `{"status":"held","approval_id":"a1"}`, w.Body.String())
}

func TestErrorsHaveOneShape(t *testing.T) {
	g := start(t)
	g.Answer(nil, fakegate.Refusal("branches", "No.", "Branch."))
	w := g.send(`GET /v1/repos`)
	assert.Equal(t, http.StatusForbidden, w.Code)
	assert.JSONEq(t, `{"code":"PERMISSION_DENIED","message":"refused: branches: No. Fix: Branch.",
		"violations":[{"rule":"branches","message":"No.","fix":"Branch."}]}`, w.Body.String())

	later, err := status.New(codes.Unavailable, "later").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(1500 * time.Millisecond)})
	require.NoError(t, err)
	g.Answer(nil, later.Err())
	w = g.send(`GET /v1/repos`)
	assert.Equal(t, http.StatusServiceUnavailable, w.Code)
	assert.Equal(t, "2", w.Header().Get("Retry-After"))
	assert.JSONEq(t, `{"code":"UNAVAILABLE","message":"later","violations":[]}`, w.Body.String())

	for _, authorization := range []string{"", "Bearer wrong"} {
		w = g.send(`GET /v1/repos`, "Authorization", authorization)
		assert.Equal(t, http.StatusUnauthorized, w.Code)
		assert.Contains(t, w.Header().Get("WWW-Authenticate"), "Bearer")
	}
	assert.Contains(t, g.send(`GET /v1/absent`).Body.String(), `{"code":"NOT_FOUND","message":"there is no route GET /v1/absent`)
	assert.Equal(t, http.StatusMethodNotAllowed, g.send(`POST /v1/repos`).Code)
	assert.Equal(t, http.StatusRequestEntityTooLarge, g.send(`POST /v1/repos/a/b/issues `+strings.Repeat(" ", pb.MaxMessageBytes+1)).Code)
}

func TestNoHeaderOfTheClientPassesToTheGateOrBack(t *testing.T) {
	g := start(t)
	w := g.send(`POST /v1/repos/a/b/issues {}`, "Grpc-Metadata-Forgegate-Via", "console", "Grpc-Metadata-Forgegate-Team", "other",
		"Cookie", "a=b", "X-Forwarded-For", "192.0.2.1", "X-HTTP-Method-Override", "GET")
	md := g.Received(t, &pb.CreateIssueRequest{Repo: "a/b"}).Metadata
	assert.Subset(t, []string{":authority", "content-type", "user-agent", "authorization", "forgegate-via", "x-request-id"}, slices.Collect(maps.Keys(md)))
	assert.Equal(t, []string{"rest"}, md[pb.HeaderVia])
	assert.ElementsMatch(t, []string{"Content-Type", "Cache-Control", "X-Content-Type-Options"}, slices.Collect(maps.Keys(w.Header())))
}
