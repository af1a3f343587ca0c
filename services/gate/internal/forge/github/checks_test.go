package github

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge/forgetest"
	"forgegate/services/gate/internal/forge/rest"
)

func TestGitHubChecks(t *testing.T) {
	s, _, repo := onPractice(t)
	log := strings.Repeat("2026-01-01T10:00:00.1234567Z noise noise\n", 5000) + "\x1b[31mFAIL\x1b[0m TestLogin\n"
	repo.AddCheck("main", practice.Check{Name: "test", Conclusion: "timed_out", Log: log, Annotations: []practice.Annotation{{Path: "a.go", Line: 3, Message: "boom"}}})
	repo.AddCheck("main", practice.Check{Name: "build"})
	repo.AddCheck("main", practice.Check{Name: "docs", Conclusion: "neutral"})
	repo.AddStatus("main", practice.Status{Context: "ci", State: "error"})
	checks := forgetest.Must(s.Checks(t.Context(), s.Target, repo.Head("main"), "test"))(t)
	assert.ElementsMatch(t, []string{"test failure", "build pending", "docs skipped", "ci failure"},
		rest.Map(checks, func(c **pb.Check) string { return (*c).GetName() + " " + (*c).GetState() }))
	failed := checks[rest.IndexOfCheck(checks, "test")]
	require.Len(t, failed.GetAnnotations(), 1)
	assert.EqualValues(t, 3, failed.GetAnnotations()[0].GetLine())
	assert.Regexp(t, `^(noise noise\n)+FAIL TestLogin\n$`, failed.GetLogTail())
	assert.LessOrEqual(t, len(failed.GetLogTail()), 8<<10)
}

func TestLogDownloadCarriesNoCredential(t *testing.T) {
	headers := make(chan http.Header, 2)
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headers <- r.Header
		if r.URL.Path == "/again" {
			http.Redirect(w, r, "/log", http.StatusFound)
			return
		}
		forgetest.Reply(200, "the end\n")(w, r)
	}))
	defer storage.Close()
	for path, want := range map[string]string{"/log": "the end\n", "/again": ""} {
		s, _ := forgetest.Stub(t, Open, forgetest.Reply(302, "", "Location", storage.URL+path+"?signature=private"))
		check := &pb.Check{Name: "test"}
		s.Forge.(*backEnd).AddLog(t.Context(), s.Target, 1, check)
		assert.Equal(t, want, check.GetLogTail())
		assert.Equal(t, want == "", strings.HasPrefix(check.GetNote(), "no log"))
		assert.NotContains(t, check.GetNote(), "signature")
		assert.NotContains(t, <-headers, "Authorization")
		assert.Empty(t, headers, "only one redirect is followed")
	}
}
