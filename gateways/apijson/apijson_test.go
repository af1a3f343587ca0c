package apijson_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"forgegate/gateways/apijson"
	pb "forgegate/proto/forgegate/v1"
)

func TestArgumentsAreTakenAsMeant(t *testing.T) {
	for arguments, want := range map[string]proto.Message{
		`{"issue_number":"7"}`:              &pb.GetIssueRequest{IssueNumber: 7},
		`{"issue_number":7.0}`:              &pb.GetIssueRequest{IssueNumber: 7},
		`{"issue_number":"7.00"}`:           &pb.GetIssueRequest{IssueNumber: 7},
		`{"issue_number":1e2}`:              &pb.GetIssueRequest{IssueNumber: 100},
		`"{\"issue_number\":7}"`:            &pb.GetIssueRequest{IssueNumber: 7},
		"\uFEFF{\"issue_number\":7}\r\n":    &pb.GetIssueRequest{IssueNumber: 7},
		`{"comment_id":9007199254740993.0}`: &pb.UpdateCommentRequest{CommentId: 9007199254740993},
		``:                                  &pb.ListReposRequest{},
		`null`:                              &pb.ListReposRequest{},
		`{"labels":null}`:                   &pb.CreateIssueRequest{},
		`{"labels":"[\"bug\"]"}`:            &pb.CreateIssueRequest{Labels: []string{"bug"}},
		`{"dry_run":"true"}`:                &pb.CreateIssueRequest{DryRun: true},
		`{"body":"[\"<T>\"] \ud83d\ude00"}`: &pb.CreateIssueRequest{Body: `["<T>"] 😀`},
		`{"draft":false,"title":null}`:      &pb.UpdatePullRequestRequest{Draft: new(false)},
		`{"expires_in":"60s"}`:              &pb.CreateTokenRequest{ExpiresIn: durationpb.New(time.Minute)},
		`{"files":[{"content":""},{}]}`:     &pb.CommitFilesRequest{Files: []*pb.FileChange{{Content: new("")}, {}}},
		`{"files":"[{\"path\":\"a\"}]"}`:    &pb.CommitFilesRequest{Files: []*pb.FileChange{{Path: "a"}}},
	} {
		got := want.ProtoReflect().New().Interface()
		require.NoError(t, apijson.Decode([]byte(arguments), got), arguments)
		assert.True(t, proto.Equal(want, got), "%s gave %v", arguments, got)
	}
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	refused := func(request proto.Message, arguments, want string) {
		t.Helper()
		s := status.Convert(apijson.Decode([]byte(arguments), request))
		assert.Equal(t, codes.InvalidArgument, s.Code(), want)
		assert.Contains(t, s.Message(), want)
	}
	for arguments, want := range map[string]string{
		`{"issue_number":7.5}`:         "argument issue_number must be a whole number, not 7.5",
		`{"issue_number":"seven"}`:     `argument issue_number must be a whole number, not "seven"`,
		`{"issue_number":4294967303}`:  "argument issue_number must be a whole number up to 2147483647",
		`{"issue_number":1e999999999}`: "argument issue_number must be a whole number",
		`{"issue_number":[7]}`:         "argument issue_number must be a whole number, not a list",
		`{"number":7}`:                 `argument "number" is unknown; the known ones are repo, issue_number`,
		`{"dry_run":1}`:                "argument dry_run must be true or false, not 1",
		`{"title":7}`:                  "argument title must be a string, not 7",
		`{"add_labels":"bug"}`:         `argument add_labels must be a list such as ["a", "b"], not "bug"`,
		`{"add_labels":["a",null]}`:    "argument add_labels[1] must be a string, not null",
		`{"add_labels":"[\"a\"] x"}`:   "argument add_labels must be one JSON value",
		`{"repo":"a","repo":"b"}`:      "argument repo must be given once",
		`{"body":"\ud83d"}`:            "argument body must be valid JSON in UTF-8",
		`{"body":"\ude00 x"}`:          "argument body must be valid JSON in UTF-8",
		"{\"body\":\"caf\xe9\"}":       "argument body must be valid JSON in UTF-8",
		`{"repo":"a"`:                  "the arguments must be valid JSON",
		`{} {}`:                        "the arguments must be one JSON value",
		`[]`:                           "the arguments must be a JSON object, not a list",
	} {
		refused(&pb.UpdateIssueRequest{}, arguments, want)
	}
	refused(&pb.CommitFilesRequest{}, `{"files":[{},{"edits":[{"old":""}]}]}`, `argument files[1].edits[0]."old" is unknown`)
	refused(&pb.CommitFilesRequest{}, `{"files":`+strings.Repeat("[", 1e6), "argument files[0] must be a JSON object")
	refused(&pb.ReadFilesRequest{}, `{"paths":[`+strings.Repeat(`"",`, 250_000)+`""]}`, "argument paths must be shorter")
	refused(&pb.CreateTokenRequest{}, `{"expires_in":"1 day"}`, "argument expires_in must be a number of seconds")
}

func TestAnswersAreCompactAndStandAlone(t *testing.T) {
	noon := timestamppb.New(time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC))
	for want, answer := range map[string]proto.Message{
		`{"issues":[]}`:                &pb.ListIssuesResponse{},
		`{"status":"done","number":3}`: &pb.WriteResult{Status: "done", Number: 3},
		`{"comments":[{"id":9007199254740993,"body":"<T> &amp;\n👩‍💻","created_at":"2026-01-31T12:00:00Z","untrusted":true},{}]}`: &pb.GetIssueCommentsResponse{
			Comments: []*pb.Comment{{Id: 9007199254740993, Body: "<T> &amp;\n👩‍💻", CreatedAt: noon, Untrusted: true}, {}},
		},
	} {
		assert.Equal(t, want, string(apijson.Append(nil, answer)))
	}
}

func TestSchemasCarryTheFieldsRulesAndComments(t *testing.T) {
	schema, err := json.Marshal(apijson.Inline(new(pb.ListPullRequestsRequest).ProtoReflect().Descriptor()))
	require.NoError(t, err)
	assert.JSONEq(t, `{"type":"object","required":["repo"],"properties":{"repo":{"type":"string"},"page_token":{"type":"string"},
		"head":{"type":"string"},"base":{"type":"string"},"author":{"type":"string"},
		"state":{"type":"string","description":"Default open.","enum":["open","closed","all"]}}}`, string(schema))
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"repo":"a","files":"[{\"path\":\"a\",\"edits\":[{\"old_text\":\"é\"}]}]","dry_run":"true"}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		var first, second pb.CommitFilesRequest
		if apijson.Decode([]byte(arguments), &first) == nil {
			require.NoError(t, apijson.Decode(apijson.Append(nil, &first), &second))
			require.True(t, proto.Equal(&first, &second))
		}
	})
}
