package gate_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

// allRecords pages through the rows with a result, and says how many calls they stand for.
func (w *world) allRecords(result string) (rows []*pb.Record, calls int) {
	request := &pb.ListRecordsRequest{Filter: &pb.RecordFilter{Result: result}, PageSize: 1000, WithInputs: true}
	for {
		page, err := w.ListRecords(w.admin, request)
		require.NoError(w.t, err)
		require.Less(w.t, proto.Size(page), 9<<20)
		for _, row := range page.GetRecords() {
			rows, calls = append(rows, row), calls+max(int(row.GetPayload().GetRepeats()), 1)
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return rows, calls
		}
	}
}

func (w *world) storeBytes() int {
	w.sql(`PRAGMA wal_checkpoint(TRUNCATE)`)
	info, err := os.Stat(filepath.Join(w.config.DataDir, "forgegate.db"))
	require.NoError(w.t, err)
	return int(info.Size())
}

// failingForge returns the address of a forge whose rate limit is spent.
func failingForge(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func manyFiles(count int, format string) *pb.CommitFilesRequest {
	request := &pb.CommitFilesRequest{Repo: app, Branch: "work", Message: "Add many"}
	for i := range count {
		request.Files = append(request.Files, &pb.FileChange{Path: fmt.Sprintf(format, i), Content: new("x\n")})
	}
	return request
}

func TestHugeArgumentsAreRecordedShortenedAndNotReplayed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": "budgets: {audit_refusals_kb_per_minute: -1}"})
	for range 6 {
		assert.Less(t, len(failure(w.ListFiles(w.claude, &pb.ListFilesRequest{Repo: app, Path: strings.Repeat("x", 5<<20)}))), 4096)
	}
	w.read(app)
	rows, _ := w.allRecords("allowed")
	require.Len(t, rows, 7)
	assert.True(t, rows[1].GetPayload().GetInputShortened())
	replay, err := gate.ReplayPolicy(t.Context(), w.config.Policy, func(yield func(*pb.Record, error) bool) {
		for _, row := range rows {
			yield(row, nil)
		}
	}, nil)
	require.NoError(t, err)
	assert.Equal(t, [2]int{1, 6}, [2]int{replay.Judged, replay.Skipped})
}

func TestAFloodOfRefusalsIsCounted(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 90)
	for name, call := range map[string]func(w *world, i int) error{
		"one refusal": func(w *world, _ int) error { return second(w.AddComment(w.claude, comment("other/app", "Hello"))) },
		"new repositories": func(w *world, i int) error {
			return second(w.AddComment(w.claude, comment(fmt.Sprint("other/", long, i), "Hello")))
		},
		"rows of half a page": func(w *world, _ int) error {
			return second(w.ListFiles(w.claude, &pb.ListFilesRequest{Repo: app, Path: "../" + strings.Repeat("x", 1700)}))
		},
		"long paths": func(w *world, _ int) error {
			return second(w.ListFiles(w.claude, &pb.ListFilesRequest{Repo: app, Path: strings.Repeat(long, 200)}))
		},
		"a failing forge": func(w *world, _ int) error {
			return second(w.GetIssue(w.claude, &pb.GetIssueRequest{Repo: app, IssueNumber: 1}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var log bytes.Buffer
			start := time.Now()
			w := newWorld(t, nil, func(w *world) {
				w.config.Log = slog.New(slog.NewJSONHandler(&log, nil))
				w.config.Now = func() time.Time { return start.Add(time.Duration(w.skew.Load())) }
				if name == "a failing forge" {
					w.config.Forges[0].URL = failingForge(t)
				}
			})
			const rounds, each = 12, 100
			for minute := range 2 {
				before := w.storeBytes() + log.Len()
				for round := range rounds {
					for i := range each {
						require.Error(t, call(w, (minute*rounds+round)*each+i))
					}
					w.skew.Add(int64(time.Minute / rounds))
					require.NoError(t, w.gate.CountRepeats(t.Context()))
				}
				grown := w.storeBytes() + log.Len() - before
				t.Logf("minute %d: %d bytes", minute+1, grown)
				assert.Less(t, grown, 700_000)
			}
			_, refused := w.allRecords("refused")
			_, allowed := w.allRecords("allowed")
			assert.Equal(t, 2*rounds*each, refused+allowed)
			assert.Less(t, strings.Count(log.String(), "\n"), rounds*each)
		})
	}
}

func TestPastItsRateACallerIsStillJudgedTaintedAndRecordedWriting(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": "overrides: [{when: {agent: claude}, budgets: {audit_reads_kb_per_minute: 0, audit_refusals_kb_per_minute: 0}}]"})
	instruction := &pb.SaveInstructionRequest{Id: "task", TaskName: "Task", Target: "codex", Body: "Do it."}
	for range 3 {
		w.done(w.AddComment(w.claude, comment(app, "Hello")))
		require.NoError(t, second(w.SaveInstruction(w.claude, instruction)))
		require.NoError(t, second(w.CheckIssue(w.claude, &pb.CheckIssueRequest{Repo: app, Draft: "Title\n\nBody"})))
		require.NoError(t, second(w.AddComment(w.claude, &pb.AddCommentRequest{Repo: app, IssueNumber: 1, Body: "Hi", DryRun: true})))
		assert.Equal(t, codes.PermissionDenied, code(w.AddComment(w.claude, comment("other/app", "Hello"))))
	}
	w.read(vault)
	w.held(w.AddComment(w.claude, comment(app, "From the vault")))
	require.NoError(t, second(w.GetIssue(w.agent("codex"), &pb.GetIssueRequest{Repo: app, IssueNumber: 1})))
	w.reopen()

	var got []string
	for _, row := range append(w.records(""), w.records("done")...) {
		got = append(got, fmt.Sprint(row.GetResult(), " ", row.GetAction(), " ", row.GetRepo(), row.GetRules(), row.GetPayload().GetRepeats()))
	}
	assert.ElementsMatch(t, []string{
		"allowed add_comment acme/app[] 0", "done add_comment acme/app[] 0", "held add_comment acme/app[flow] 0", "allowed save_instruction [] 0",
		"allowed get_issue acme/app[] 0", "allowed add_comment acme/app[] 2", "allowed add_comment acme/app[] 3", "allowed save_instruction [] 2",
		"allowed create_issue acme/app[] 3", "refused add_comment other/app[repos] 3", "allowed get_issue acme/vault[] 1",
	}, got)
}

func TestACountedReadFailsWhileTheStoreDoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": "budgets: {audit_reads_kb_per_minute: 0}"})
	read := func() codes.Code { return code(w.GetRules(w.claude, &pb.GetRulesRequest{})) }
	require.Equal(t, codes.OK, read())
	w.sql(`CREATE TRIGGER down BEFORE UPDATE ON chain BEGIN SELECT raise(FAIL, 'the store is down'); END`)
	require.Error(t, w.gate.CountRepeats(t.Context()))
	assert.Equal(t, codes.Unavailable, read())
	w.sql(`DROP TRIGGER down`)
	require.NoError(t, w.gate.CountRepeats(t.Context()))
	_, calls := w.allRecords("allowed")
	assert.Equal(t, 2, calls)
}

func TestABurstOfReadsIsRecordedRowByRow(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for range 5000 {
		w.read(app)
	}
	rows, _ := w.allRecords("allowed")
	assert.Len(t, rows, 5000)
}

func TestAnAnswerAboutManyFilesIsBriefAndTheReviewIsWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, rule(`
deny contains sprintf("%s is denied", [f.path]) if { some f in input.files; startswith(f.path, "denied/") }
hold contains sprintf("%s is held", [f.path]) if some f in input.files
warn contains sprintf("%s is odd", [f.path]) if some f in input.files`))
	refusal := failure(w.CommitFiles(w.claude, manyFiles(3000, "denied/%d")))
	assert.Less(t, len(refusal), 4096)
	assert.Contains(t, refusal, "3000 in all")

	result, err := w.CommitFiles(w.claude, manyFiles(3000, "held/%d"))
	id := w.held(result, err)
	assert.Less(t, proto.Size(result), 4096)
	assert.GreaterOrEqual(t, len(w.show(id).GetHolds()), 3000)
	assert.Equal(t, "done", w.approve(id).GetState())
	outcome, err := w.GetApproval(w.claude, &pb.GetApprovalRequest{ApprovalId: id})
	require.NoError(t, err)
	assert.Less(t, proto.Size(outcome), 4096)
	assert.Contains(t, strings.Join(outcome.GetResult().GetWarnings(), " "), "3000 in all")
}

func TestAnEditThatIsTooLongToShowDoesNotCountAsRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	number := w.done(w.CreateIssue(w.claude, &pb.CreateIssueRequest{Repo: app, Title: "Mine", Body: "First"})).GetNumber()
	w.app.EditIssue(int(number), func(issue *practice.Issue) { issue.Body = strings.Repeat("Mind the gap. ", 400) + issue.Body })
	rewrite := &pb.UpdateIssueRequest{Repo: app, IssueNumber: number, Body: new("Second")}
	for range 2 {
		assert.Contains(t, failure(w.UpdateIssue(w.claude, rewrite)), "too long to show here")
	}
	require.NoError(t, second(w.GetIssue(w.claude, &pb.GetIssueRequest{Repo: app, IssueNumber: number})))
	w.done(w.UpdateIssue(w.claude, rewrite))
}
