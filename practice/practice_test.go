package practice_test

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
	"forgegate/tests/rig"
)

const app = "/repos/acme/app"

type object = rig.Object

func start(t *testing.T) (*rig.PracticeServer, *practice.Repository) {
	t.Helper()
	p := rig.Practice(t)
	return p, p.Repo(t, practice.Repo{
		Owner: "acme", Name: "app", Private: true, Files: map[string]string{"README.md": "one\n"},
		Labels: []string{"bug"}, Milestones: []string{"v1"}, Protected: []string{"main"}, Rulesets: []practice.Ruleset{{Branches: "release/*", Rules: []string{"update", "deletion", "non_fast_forward"}}},
	})
}

// get returns an answer's status and headers, and follows no redirect.
func get(t *testing.T, p *rig.PracticeServer, path, etag string) (int, http.Header) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.APIURL+path, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+p.Token)
	request.Header.Set("If-None-Match", etag)
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode, response.Header
}

func TestUnknownLabelsAreCreatedOrSilentlyDropped(t *testing.T) {
	p, repo := start(t)
	p.API(t, p.Token, "POST", app+"/issues", object{"title": "A", "labels": []string{"BUG", "new"}}, nil)
	require.Equal(t, []string{"bug", "new"}, repo.Labels())

	repo.SetPrivate(false)
	outsider := p.AddToken(practice.Token{Login: "outsider", Repos: []string{}})
	p.API(t, outsider, "POST", app+"/issues", object{"title": "B", "labels": []string{"bug"}}, nil)
	require.Empty(t, repo.Issues()[1].Labels)

	repo.SetPrivate(true)
	require.ErrorContains(t, p.Call(outsider, "GET", app, nil, nil), "404")
}

func TestListsArePagedAndConditional(t *testing.T) {
	p, repo := start(t)
	for i := range 31 {
		repo.AddIssue(practice.Issue{Title: fmt.Sprint("Issue ", i)})
	}
	_, header := get(t, p, app+"/issues", "")
	require.Contains(t, header.Get("Link"), `/issues?page=2>; rel="next"`)
	var rest []struct{ Number int }
	p.API(t, p.Token, "GET", app+"/issues?page=2", nil, &rest)
	require.Equal(t, []struct{ Number int }{{1}}, rest)

	_, header = get(t, p, app+"/issues", "")
	status, again := get(t, p, app+"/issues", header.Get("ETag"))
	require.Equal(t, http.StatusNotModified, status)
	require.Equal(t, header.Get("X-RateLimit-Remaining"), again.Get("X-RateLimit-Remaining"))
}

func TestARenamedRepositoryRedirects(t *testing.T) {
	p, repo := start(t)
	repo.Rename("service")
	status, header := get(t, p, app, "")
	require.Equal(t, http.StatusMovedPermanently, status)
	require.Contains(t, header.Get("Location"), "/repositories/")
	var moved struct{ Name string }
	p.API(t, p.Token, "GET", app, nil, &moved)
	require.Equal(t, "service", moved.Name)
}

func TestFaults(t *testing.T) {
	p, repo := start(t)
	p.Inject(practice.Fault{Method: "POST", Path: "/issues", Times: 1, Drop: true})
	require.ErrorContains(t, p.Call(p.Token, "POST", app+"/issues", object{"title": "A"}, nil), "EOF")
	require.Len(t, repo.Issues(), 1)
	require.Equal(t, 1, p.Count("POST", "/issues"))

	p.Inject(practice.Fault{Times: 1, Limit: practice.Primary})
	p.Inject(practice.Fault{Limit: practice.Secondary, Wait: time.Minute, Status: http.StatusTooManyRequests})
	status, header := get(t, p, app, "")
	require.Equal(t, http.StatusForbidden, status)
	require.Equal(t, "0", header.Get("X-RateLimit-Remaining"))
	status, header = get(t, p, app, "")
	require.Equal(t, http.StatusTooManyRequests, status)
	require.Equal(t, "60", header.Get("Retry-After"))

	p.Heal()
	p.API(t, p.Token, "GET", app, nil, nil)
}

func TestAPushBecomesAMergedPullRequest(t *testing.T) {
	for _, method := range []string{"merge", "squash", "rebase"} {
		t.Run(method, func(t *testing.T) {
			p, repo := start(t)
			repo.AddIssue(practice.Issue{Title: "Rename it"})
			dir := t.TempDir()
			require.Error(t, rig.GitCommand(dir, "ls-remote", p.GitURL("wrong", "acme/app")).Run())
			rig.Git(t, dir, "clone", "--filter=blob:none", p.GitURL(p.Token, "acme/app"), ".")
			rig.Git(t, dir, "mv", "README.md", "INDEX.md")
			require.NoError(t, os.WriteFile(filepath.Join(dir, "new.txt"), []byte("a\nb\n"), 0o600))
			rig.Git(t, dir, "add", ".")
			rig.Git(t, dir, "commit", "-m", "Rename")
			rig.Git(t, dir, "push", "origin", "HEAD:refs/heads/topic/x")

			pull := object{"title": "Rename", "body": "Fixes #1", "head": "topic/x", "base": "main"}
			p.API(t, p.Token, "POST", app+"/pulls", pull, nil)
			require.ErrorContains(t, p.Call(p.Token, "POST", app+"/pulls", pull, nil), "already exists")
			require.Contains(t, rig.Git(t, dir, "ls-remote", "origin"), repo.Head("topic/x")+"\trefs/pull/2/head")
			type file struct {
				Filename, Status string
				Additions        int
			}
			var files []file
			p.API(t, p.Token, "GET", app+"/pulls/2/files", nil, &files)
			require.Equal(t, []file{{"INDEX.md", "renamed", 0}, {"new.txt", "added", 2}}, files)

			require.ErrorContains(t, p.Call(p.Token, "PUT", app+"/pulls/2/merge", object{"sha": repo.Head("main")}, nil), "409")
			p.API(t, p.Token, "PUT", app+"/pulls/2/merge", object{"merge_method": method}, nil)
			content, err := repo.File("main", "new.txt")
			require.NoError(t, err)
			require.Equal(t, "a\nb\n", content)
			require.True(t, repo.Issues()[0].Closed)
		})
	}
}

func TestAnAnnotatedTagLeadsToItsCommit(t *testing.T) {
	p, repo := start(t)
	dir := t.TempDir()
	rig.Git(t, dir, "clone", p.GitURL(p.Token, "acme/app"), ".")
	rig.Git(t, dir, "tag", "-m", "First", "v1")
	rig.Git(t, dir, "push", "origin", "v1")

	var found struct{ Object struct{ Type, SHA string } }
	p.API(t, p.Token, "GET", app+"/git/ref/tags/v1", nil, &found)
	require.Equal(t, "tag", found.Object.Type)
	p.API(t, p.Token, "GET", app+"/git/tags/"+found.Object.SHA, nil, &found)
	require.Equal(t, repo.Head("main"), found.Object.SHA)
}

func TestAnInstallationTokenIsNarrowed(t *testing.T) {
	p, _ := start(t)
	p.Repo(t, practice.Repo{Owner: "acme", Name: "other", Private: true})
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	p.SetApp(practice.App{ID: 7, Slug: "gate", Key: &key.PublicKey})
	signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{Issuer: "7"}).SignedString(key)
	require.NoError(t, err)

	var made struct {
		ID    int64
		Token string
	}
	p.API(t, signed, "GET", "/app", nil, nil)
	p.API(t, signed, "GET", "/app/installations", nil, nil)
	p.API(t, signed, "GET", app+"/installation", nil, &made)
	p.API(t, signed, "POST", fmt.Sprintf("/app/installations/%d/access_tokens", made.ID), object{"repositories": []string{"app"}}, &made)
	p.API(t, made.Token, "GET", "/installation/repositories", nil, nil)
	p.API(t, made.Token, "GET", app, nil, nil)
	require.ErrorContains(t, p.Call(made.Token, "GET", "/repos/acme/other", nil, nil), "404")
	require.ErrorContains(t, p.Call(made.Token, "GET", "/user", nil, nil), "403")
}

// The rig checks each of these answers against GitHub's description.
func TestAnswersHoldWhatWasSeeded(t *testing.T) {
	p, repo := start(t)
	p.AddUser("reviewer")
	token := p.AddToken(practice.Token{Login: rig.Admin, Teams: []string{"acme/web"}})
	head, err := repo.Commit("topic/x", "Change", map[string]string{"README.md": "two\n"})
	require.NoError(t, err)
	number, err := repo.AddPull(practice.Pull{Issue: practice.Issue{Title: "Change it"}, Head: "topic/x", AutoMerge: true})
	require.NoError(t, err)
	comment := fmt.Sprint(app, "/issues/comments/", repo.AddComment(number, practice.Comment{Body: "first"}))
	repo.AddReview(number, practice.Review{Event: "COMMENT", Comments: []practice.LineComment{{Path: "README.md", Line: 1, Body: "why"}}})
	repo.AddCheck(head, practice.Check{Name: "ci", Conclusion: "failure", Log: "boom", Annotations: []practice.Annotation{{Path: "a", Message: "bad"}}})
	var remarks []struct{ ID int64 }
	p.API(t, p.Token, "GET", app+"/pulls/1/comments", nil, &remarks)
	var checks struct {
		Runs []struct{ ID int64 } `json:"check_runs"`
	}
	p.API(t, p.Token, "GET", app+"/commits/"+head+"/check-runs", nil, &checks)

	for _, step := range []struct {
		method, path string
		body         any
		want         string
	}{
		{"GET", "/user", nil, rig.Admin},
		{"GET", "/user/orgs", nil, `"login":"acme"`},
		{"GET", "/user/teams", nil, `"slug":"web"`},
		{"GET", "/user/repos", nil, "acme/app"},
		{"GET", "/search/issues?q=repo:acme/app+is:pr+change", nil, "Change it"},
		{"GET", app + "/labels", nil, "bug"},
		{"GET", app + "/milestones", nil, "v1"},
		{"GET", app + "/assignees", nil, "reviewer"},
		{"GET", app + "/branches/main", nil, `"protected":true`},
		{"GET", app + "/branches/topic%2Fx", nil, `"protected":false`},
		{"GET", app + "/rules/branches/release/1", nil, "deletion"},
		{"GET", app + "/issues", nil, "pull_request"},
		{"PATCH", app + "/issues/1", object{"milestone": 1, "assignees": []string{"reviewer"}}, "v1"},
		{"PATCH", app + "/issues/1", object{"milestone": nil}, `"milestone":null`},
		{"DELETE", app + "/issues/1/assignees", object{"assignees": []string{"reviewer"}}, `"assignees":[]`},
		{"POST", app + "/issues/1/assignees", object{"assignees": []string{"stranger"}}, `"assignees":[]`},
		{"POST", app + "/issues/1/labels", object{"labels": []string{"bug", "a/b"}}, "a/b"},
		{"DELETE", app + "/issues/1/labels/a%2Fb", nil, "bug"},
		{"POST", app + "/issues/1/comments", object{"body": "second"}, "second"},
		{"PATCH", comment, object{"body": "edited"}, "edited"},
		{"GET", comment, nil, "edited"},
		{"GET", app + "/issues/1/comments", nil, "second"},
		{"GET", app + "/pulls?head=acme:topic/x", nil, "enabled_by"},
		{"GET", app + "/pulls/1", nil, `"mergeable_state":"clean"`},
		{"POST", app + "/pulls/1/reviews", object{"event": "APPROVE"}, "APPROVED"},
		{"GET", app + "/pulls/1/reviews", nil, "COMMENTED"},
		{"POST", fmt.Sprint(app, "/pulls/1/comments/", remarks[0].ID, "/replies"), object{"body": "because"}, "in_reply_to_id"},
		{"POST", app + "/pulls/1/requested_reviewers", object{"reviewers": []string{"reviewer"}}, "reviewer"},
		{"POST", app + "/statuses/" + head, object{"state": "error"}, "default"},
		{"GET", app + "/commits/topic/x/status", nil, `"state":"failure"`},
		{"GET", fmt.Sprint(app, "/check-runs/", checks.Runs[0].ID, "/annotations"), nil, "bad"},
		{"GET", fmt.Sprint(app, "/actions/jobs/", checks.Runs[0].ID, "/logs"), nil, "boom"},
		{"POST", app + "/releases", object{"tag_name": "v1"}, "releases/tag/v1"},
		{"GET", app + "/releases", nil, "releases/tag/v1"},
		{"GET", app + "/git/ref/tags%2Fv1", nil, repo.Head("main")},
	} {
		var answer string
		p.API(t, token, step.method, step.path, step.body, &answer)
		require.Contains(t, answer, step.want, "%s %s", step.method, step.path)
	}
}
