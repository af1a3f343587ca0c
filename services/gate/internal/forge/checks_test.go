package forge

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
)

func TestGitHubChecks(t *testing.T) {
	s, _, repo := onPractice(t)
	log := strings.Repeat("2026-01-01T10:00:00.1234567Z noise noise\n", 5000) + "\x1b[31mFAIL\x1b[0m TestLogin\n"
	repo.AddCheck("main", practice.Check{Name: "test", Conclusion: "timed_out", Log: log, Annotations: []practice.Annotation{{Path: "a.go", Line: 3, Message: "boom"}}})
	repo.AddCheck("main", practice.Check{Name: "build"})
	repo.AddCheck("main", practice.Check{Name: "docs", Conclusion: "neutral"})
	repo.AddStatus("main", practice.Status{Context: "ci", State: "error"})
	checks := must(s.Checks(t.Context(), s.repo, repo.Head("main"), "test"))(t)
	assert.ElementsMatch(t, []string{"test failure", "build pending", "docs skipped", "ci failure"},
		Map(checks, func(c **pb.Check) string { return (*c).GetName() + " " + (*c).GetState() }))
	failed := checks[IndexOfCheck(checks, "test")]
	require.Len(t, failed.GetAnnotations(), 1)
	assert.EqualValues(t, 3, failed.GetAnnotations()[0].GetLine())
	assert.Regexp(t, `^(noise noise\n)+FAIL TestLogin\n$`, failed.GetLogTail())
	assert.LessOrEqual(t, len(failed.GetLogTail()), logTailBytes)
}

func TestLogDownloadCarriesNoCredential(t *testing.T) {
	headers := make(chan http.Header, 2)
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headers <- r.Header
		if r.URL.Path == "/again" {
			http.Redirect(w, r, "/log", http.StatusFound)
			return
		}
		reply(200, "the end\n")(w, r)
	}))
	defer storage.Close()
	for path, want := range map[string]string{"/log": "the end\n", "/again": ""} {
		s, _ := stub(t, "github", reply(302, "", "Location", storage.URL+path+"?signature=private"))
		check := &pb.Check{Name: "test"}
		s.api.AddLog(t.Context(), s.repo, 1, check)
		assert.Equal(t, want, check.GetLogTail())
		assert.Equal(t, want == "", strings.HasPrefix(check.GetNote(), "no log"))
		assert.NotContains(t, check.GetNote(), "signature")
		assert.NotContains(t, <-headers, "Authorization")
		assert.Empty(t, headers, "only one redirect is followed")
	}
}

// A job's log needs a runner, so this runs on a stub with the answers that each forge's source gives.
func TestForgejoJobLog(t *testing.T) {
	const link = "/acme/app/actions/runs/3/jobs/1"
	const jobs = `[{"id":20,"html_url":"https://forge.example/acme/app/actions/runs/3/jobs/0"},{"id":21,"html_url":"https://forge.example` + link + `"}]`
	for name, c := range map[string]struct {
		jobs http.HandlerFunc
		log  string
	}{
		"gitea":   {reply(200, `{"jobs":`+jobs+`}`), "FAIL\n"},
		"forgejo": {reply(200, jobs), "FAIL\n"},
		"older":   {reply(404, "{}"), ""},
	} {
		mux := http.NewServeMux()
		mux.Handle("/api/v1/repos/acme/app/commits/abc/status", reply(200, `{"statuses":[{"context":"ci / test (push)","status":"failure","target_url":"`+link+`"}]}`))
		mux.Handle("/api/v1/repos/acme/app/actions/runs", reply(200, `{"workflow_runs":[{"id":9}]}`))
		mux.Handle("/api/v1/repos/acme/app/actions/runs/9/jobs", c.jobs)
		mux.Handle("/api/v1/repos/acme/app/actions/jobs/21/logs", reply(200, "FAIL\n"))
		s, _ := stub(t, "forgejo", mux.ServeHTTP)
		check := must(s.Checks(t.Context(), s.repo, "abc", "ci / test (push)"))(t)[0]
		assert.Equal(t, c.log, check.GetLogTail(), name)
		assert.Equal(t, c.log == "", strings.HasSuffix(check.GetNote(), "see "+s.WebURL()+link), name)
	}
}
