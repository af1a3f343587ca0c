package forgejo

// No Forgejo runs in these tests. The stubs answer as its source does.

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/forgetest"
)

const forgejo16 = "16.0.1+gitea-1.22.0"

// stubbed answers reads by their paths below the repository, and keeps the last search, write and review.
type stubbed struct {
	*forgetest.Subject
	search, posted string
	review         struct {
		Commit   string `json:"commit_id"`
		Comments []object
	}
}

func stub(t *testing.T, version string, answers map[string]string) *stubbed {
	s := &stubbed{}
	s.Subject, _ = forgetest.Stub(t, Open, func(w http.ResponseWriter, r *http.Request) {
		answer, found := answers[strings.TrimPrefix(r.URL.Path, "/api/v1/repos/acme/app")]
		switch {
		case r.URL.Path == "/api/v1/version":
			answer = `{"version":"` + version + `"}`
		case r.Method == http.MethodPost:
			s.posted, s.review.Commit, s.review.Comments, answer = r.URL.Path, "", nil, "{}"
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&s.review))
		case !found:
			s.search, answer = r.URL.Query().Get("q"), "[]"
		}
		forgetest.Reply(http.StatusOK, answer)(w, r)
	})
	return s
}

func TestASearchIsForAllItsWordsAsText(t *testing.T) {
	const query = `crash -v is:closed "a\"`
	for version, want := range map[string]string{forgejo16: `+"crash" +"-v" +"is:closed" +"a"`, "9.0.3+gitea-1.22.0": query, "1.25.5": query} {
		s := stub(t, version, nil)
		forgetest.Must(s.Issues(t.Context(), s.Target, forge.IssueFilter{Query: query}, 1))(t)
		assert.Equal(t, want, s.search, version)
	}
}

func TestOnlyANewerGiteaRunsJobsAgain(t *testing.T) {
	answers := map[string]string{
		"/pulls": `[{"number":7,"state":"open","head":{"label":"work"}}]`,
		"/actions/runs": `{"workflow_runs":[
			{"id":1,"path":"old.yml@refs/heads/work","event":"push","conclusion":"failure"},
			{"id":2,"path":"old.yml@refs/heads/work","event":"push","conclusion":"success"},
			{"id":3,"path":"deploy.yml@refs/heads/main","event":"push","conclusion":"failure"},
			{"id":4,"path":"ci.yml@refs/pull/8/head","event":"pull_request","conclusion":"failure"},
			{"id":5,"path":"ci.yml@refs/pull/7/head","event":"pull_request_sync","conclusion":"failure"}]}`,
		"/actions/runs/5/jobs": `{"jobs":[{"id":50,"name":"lint","conclusion":"failure"},{"id":51,"name":"test","conclusion":"failure"}]}`,
	}
	for check, want := range map[string]string{"": "/runs/5/rerun-failed-jobs", "CI / test (pull_request)": "/runs/5/jobs/51/rerun"} {
		s := stub(t, "1.26.1", answers)
		runs := forgetest.Must(s.FailedRuns(t.Context(), s.Target, "work", "abc", check))(t)
		require.Len(t, runs, 1)
		forgetest.Must(s.Rerun(t.Context(), s.Target, &pb.Rerun{Runs: runs}))(t)
		assert.Equal(t, "/api/v1/repos/acme/app/actions"+want, s.posted)
	}
	for _, version := range []string{"1.25.5", forgejo16} {
		s := stub(t, version, answers)
		_, err := s.FailedRuns(t.Context(), s.Target, "work", "abc", "")
		assert.ErrorContains(t, err, "has no API")
	}
}

func TestAJobIsFoundByItsRunsIndexAndItsPosition(t *testing.T) {
	for link, want := range map[string]string{"3/jobs/1": "second\n", "3/jobs/0/attempt/2": "first\n", "3/jobs/10": "", "71/jobs/0": ""} {
		s := stub(t, forgejo16, map[string]string{
			"/commits/abc/status":    `{"statuses":[{"context":"test","status":"failure","target_url":"/acme/app/actions/runs/` + link + `"}]}`,
			"/actions/runs":          `{"workflow_runs":[{"id":72,"index_in_repo":4},{"id":71,"index_in_repo":3}]}`,
			"/actions/runs/72/jobs":  `[{"id":600},{"id":601}]`,
			"/actions/runs/71/jobs":  `[{"id":501},{"id":500}]`,
			"/actions/jobs/500/logs": "first\n", "/actions/jobs/501/logs": "second\n",
		})
		checks := forgetest.Must(s.Checks(t.Context(), s.Target, forge.CheckQuery{Commit: "abc", Detail: "test"}))(t)
		assert.Equal(t, want, checks[0].GetLogTail(), link)
	}
}

func TestCommentsAreOnLinesOfTheCommitThatIsBlamed(t *testing.T) {
	answers := map[string]string{
		"/pulls/1/reviews": `[{"id":1,"state":"COMMENT","commit_id":"reviewed","comments_count":4}]`,
		"/pulls/1/reviews/1/comments": `[
			{"id":1,"path":"a","position":5,"commit_id":"first"}, {"id":2,"path":"a","position":5,"commit_id":"second","extra_lines_count":2},
			{"id":3,"path":"a","position":5,"commit_id":"first"},
			{"id":4,"path":"a","original_position":14,"commit_id":"first","diff_hunk":"@@ -9,7 +9,6 @@ f\n nine\n+new\n ten\n-eleven"}]`,
	}
	s := stub(t, forgejo16, answers)
	_, threads, err := s.Discussion(t.Context(), s.Target, 1)
	require.NoError(t, err)
	var places [][]any
	for _, thread := range threads {
		places = append(places, []any{thread.GetSide(), thread.GetCommit(), int(thread.GetStartLine()), int(thread.GetLine()), len(thread.GetComments())})
	}
	assert.Equal(t, [][]any{{"new", "first", 0, 5, 2}, {"new", "second", 5, 7, 1}, {"old", "", 0, 11, 1}}, places)

	forgetest.Must(s.AddComment(t.Context(), s.Target, &pb.NewComment{Number: 1, ThreadId: "2", Body: "Yes"}))(t)
	assert.Equal(t, "second", s.review.Commit)
	assert.Equal(t, []object{{"path": "a", "new_position": 5.0, "old_position": 0.0, "extra_lines_count": 2.0, "body": "Yes"}}, s.review.Comments)
	forgetest.Must(s.AddComment(t.Context(), s.Target, &pb.NewComment{Number: 1, ThreadId: "4", Body: "Yes"}))(t)
	assert.Empty(t, s.review.Commit)
	assert.EqualValues(t, 11, s.review.Comments[0]["old_position"])

	ranges := []*pb.InlineComment{{Path: "a", StartLine: 2, Line: 4, Side: "old"}, {Path: "a", StartLine: 1, Line: 51}}
	assert.Len(t, forgetest.Must(s.Review(t.Context(), s.Target, &pb.NewReview{Number: 1, Comments: ranges}))(t).GetWarnings(), 1)
	assert.Equal(t, []object{
		{"path": "a", "old_position": 2.0, "extra_lines_count": 2.0, "body": ""}, {"path": "a", "new_position": 51.0, "extra_lines_count": 0.0, "body": ""},
	}, s.review.Comments)

	s = stub(t, "13.0.2+gitea-1.22.0", answers)
	_, threads, err = s.Discussion(t.Context(), s.Target, 1)
	require.NoError(t, err)
	assert.Equal(t, "reviewed", threads[0].GetCommit())
}
