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
	"forgegate/services/gate/internal/forge"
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
	checks := forgetest.Must(s.Checks(t.Context(), s.Target, forge.CheckQuery{Commit: repo.Head("main"), Detail: "test"}))(t)
	assert.ElementsMatch(t, []string{"test failure", "build pending", "docs skipped", "ci failure"}, states(checks))
	failed := checks[rest.IndexOfCheck(checks, "test")]
	require.Len(t, failed.GetAnnotations(), 1)
	assert.EqualValues(t, 3, failed.GetAnnotations()[0].GetLine())
	assert.Regexp(t, `^(noise noise\n)+FAIL TestLogin\n$`, failed.GetLogTail())
	assert.LessOrEqual(t, len(failed.GetLogTail()), 8<<10)
}

func states(checks []*pb.Check) []string {
	return rest.Map(checks, func(c **pb.Check) string { return (*c).GetName() + " " + (*c).GetState() })
}

func TestOnlyTheNewestRunOfAJobCounts(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind string) {
		s, _, repo := withCredential(t, kind, practice.Repo{})
		read := func() []*pb.Check {
			return forgetest.Must(s.Checks(t.Context(), s.Target, forge.CheckQuery{Commit: repo.Head("main"), Detail: "test"}))(t)
		}
		repo.AddCheck("main", practice.Check{Name: "test", Conclusion: "failure", Log: "old\n"})
		repo.AddCheck("main", practice.Check{Name: "lint", Conclusion: "failure"})
		repo.AddCheck("main", practice.Check{Name: "build (${{ matrix.os }})", Conclusion: "cancelled"})
		repo.StartRun("main", "CI")
		assert.ElementsMatch(t, []string{"test failure", "lint failure", "build (${{ matrix.os }}) failure", "CI pending"}, states(read()), "a run without jobs yet is waited for")

		repo.AddCheck("main", practice.Check{Name: "test", Conclusion: "success", Log: "new\n"})
		repo.AddCheck("main", practice.Check{Name: "build (linux)", Conclusion: "success"})
		repo.AddCheck("main", practice.Check{Name: "lint", Workflow: "Docs", Conclusion: "success"})
		checks := read()
		assert.ElementsMatch(t, []string{"test success", "build (linux) success", "lint failure", "lint success"}, states(checks), "another workflow's job supersedes nothing")
		assert.Equal(t, "new\n", checks[rest.IndexOfCheck(checks, "test")].GetLogTail())

		repo.StartRun("main", "CI")
		for _, name := range []string{"test", "lint"} {
			repo.AddCheck("main", practice.Check{Name: name, Conclusion: "skipped"})
		}
		assert.ElementsMatch(t, states(checks), states(read()), "nor does a skipped one")

		repo.Rerun("main", "CI")
		assert.Contains(t, states(read()), "test failure", "the first run is now the latest")
	})
}

func TestChecksInDoubtArePending(t *testing.T) {
	for kind, without := range map[string]string{"App": "actions", "fine-grained": "workflows"} {
		s, _, repo := withCredential(t, kind, practice.Repo{}, without)
		query := forge.CheckQuery{Commit: forgetest.Must(repo.Commit("topic", "Change", map[string]string{"a": "b"}))(t), Pull: 1}
		forgetest.Must(repo.AddPull(practice.Pull{Issue: practice.Issue{Title: "Topic", Author: "acme"}, Head: "topic", MergeState: "unknown"}))(t)
		repo.AddCheck("topic", practice.Check{Name: "test", Conclusion: "success"})
		assert.Equal(t, []string{"test success", "check runs pending"}, states(forgetest.Must(s.Checks(t.Context(), s.Target, query))(t)), kind)
	}
}

func TestChecksThatATokenCannotReadDoNotCountAsPassed(t *testing.T) {
	for without, want := range map[string][]string{"workflows": {"test success", "check runs pending"}, "actions": {"check runs pending"}} {
		s, _, repo := withCredential(t, "fine-grained", practice.Repo{}, without)
		query := forge.CheckQuery{Commit: forgetest.Must(repo.Commit("topic", "Change", map[string]string{"a": "b"}))(t), Pull: 1}
		forgetest.Must(repo.AddPull(practice.Pull{Issue: practice.Issue{Title: "Topic", Author: "acme"}, Head: "topic"}))(t)
		repo.AddCheck("topic", practice.Check{Name: "test", Conclusion: "success"})
		repo.AddCheck("topic", practice.Check{Name: "coverage", App: "outside", Conclusion: "failure"})
		assert.Equal(t, want, states(forgetest.Must(s.Checks(t.Context(), s.Target, query))(t)))
	}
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
