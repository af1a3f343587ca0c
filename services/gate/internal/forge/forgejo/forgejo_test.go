package forgejo

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/forgetest"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
	"forgegate/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// onGitea makes a repository in a new organisation.
func onGitea(t *testing.T) (*forgetest.Subject, *rig.GiteaServer) {
	g, org := rig.Gitea(t), rig.Unique("org")
	g.Org(t, org, rig.Admin)
	name := g.Repo(t, rig.Repo{Owner: org, Name: "app", Files: forgetest.Readme})
	return forgetest.NewSubject(t, Open, forge.Config{URL: g.URL + "/", Token: forge.Credential(g.Token)}, name), g
}

func TestConformance(t *testing.T) {
	s, _ := onGitea(t)
	forgetest.RunConformance(t, s)
}

// counted reaches s's Gitea with another token, through a proxy that serves it on a sub-path and counts requests.
func counted(t *testing.T, s *forgetest.Subject, token string) (*forgetest.Subject, *atomic.Int32) {
	var requests atomic.Int32
	proxy := http.StripPrefix("/git", httputil.NewSingleHostReverseProxy(forgetest.Must(url.Parse(s.WebURL()))(t)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return forgetest.NewSubject(t, Open, forge.Config{URL: server.URL + "/git/", Token: forge.Credential(token)}, s.Target.String()), &requests
}

func TestGiteaAccess(t *testing.T) {
	s, g := onGitea(t)
	ctx, api := t.Context(), "/repos/"+s.Target.String()
	g.Labels(t, s.Target.String(), "bug")
	g.API(t, g.Token, "POST", "/orgs/"+s.Target.Owner+"/labels", object{"name": "shared", "color": "cccccc"}, nil)
	labels := forgetest.Must(s.Labels(ctx, s.Target))(t)
	require.Equal(t, []string{"bug", "shared"}, rest.LabelNames(labels))
	own := forgetest.Must(s.CreateIssue(ctx, s.Target, &pb.NewIssue{Title: "Own", Labels: labels[1:]}))(t)
	forgetest.Must(s.AddComment(ctx, s.Target, &pb.NewComment{Number: own.GetNumber(), Body: "Note"}))(t)

	t.Run("an outsider's labels are dropped with a warning, and the text is untrusted", func(t *testing.T) {
		outsider := s.Target
		outsider.As = forge.Credential(g.User(t, rig.Unique("outsider")))
		made := forgetest.Must(s.CreateIssue(ctx, outsider, &pb.NewIssue{Title: "Theirs", Labels: labels[:1]}))(t)
		assert.Empty(t, made.GetLabels())
		assert.Contains(t, fmt.Sprint(made.GetWarnings()), `did not add the label "bug"`)
		assert.True(t, forgetest.Must(s.Issue(ctx, s.Target, made.GetNumber()))(t).GetUntrusted())
		assert.False(t, forgetest.Must(s.Protected(ctx, outsider, "new", false))(t), "may not list the rules")
	})
	t.Run("an organisation's label filters", func(t *testing.T) {
		assert.Len(t, forgetest.Must(s.Issues(ctx, s.Target, forge.IssueFilter{Labels: labels[1:]}, 1))(t).Items, 1)
	})
	t.Run("read:issue reads issues, with one request each", func(t *testing.T) {
		narrow, requests := counted(t, s, g.UserToken(t, rig.Admin, "read:issue"))
		assert.Equal(t, []string{"bug"}, rest.LabelNames(forgetest.Must(narrow.Labels(ctx, s.Target))(t)))
		assert.NotEmpty(t, forgetest.Must(narrow.Issues(ctx, s.Target, forge.IssueFilter{}, 1))(t).Items)
		requests.Store(0)
		assert.True(t, forgetest.Must(narrow.Issue(ctx, s.Target, own.GetNumber()))(t).GetUntrusted())
		assert.Len(t, forgetest.Must(narrow.Comments(ctx, s.Target, own.GetNumber(), 1))(t).Items, 1)
		assert.EqualValues(t, 2, requests.Load())

		_, err := narrow.Repos(ctx, "", 1)
		forgetest.RequireFault(t, err, codes.FailedPrecondition, "lacks the scope read:repository")
		_, err = narrow.CreateIssue(ctx, s.Target, &pb.NewIssue{Title: "No"})
		forgetest.RequireFault(t, err, codes.FailedPrecondition, "lacks the scope write:issue")
		assert.NotErrorIs(t, err, fault.ErrAnswerLost)
		for _, r := range []forge.Repo{s.Target, {}} {
			findings := fmt.Sprint(narrow.Diagnose(ctx, r))
			assert.Contains(t, findings, "without the scope write:repository")
			assert.Contains(t, findings, "it has read:issue")
		}
	})
	t.Run("read:repository lists repositories", func(t *testing.T) {
		assert.NotEmpty(t, forgetest.Must(s.Repos(ctx, forge.Credential(g.UserToken(t, rig.Admin, "read:repository")), 1))(t).Items)
	})
	t.Run("memberships", func(t *testing.T) {
		assert.Subset(t, forgetest.Must(s.Memberships(ctx, forge.Credential(g.Token)))(t), []string{s.Target.Owner, s.Target.Owner + "/owners"})
	})
	t.Run("a wrong token or sub-path", func(t *testing.T) {
		wrong := forgetest.NewSubject(t, Open, forge.Config{URL: g.URL, Token: "0123456789012345678901234567890123456789"}, s.Target.String())
		_, err := wrong.Issue(ctx, s.Target, 1)
		forgetest.RequireFault(t, err, codes.FailedPrecondition, "wrong, expired or revoked")
		assert.Contains(t, fmt.Sprint(wrong.Diagnose(ctx, forge.Repo{})), "wrong, expired or revoked")
		_, err = forgetest.NewSubject(t, Open, forge.Config{URL: g.URL + "/" + s.Target.String(), Token: forge.Credential(g.Token)}, "a/b").Issue(ctx, s.Target, 1)
		forgetest.RequireFault(t, err, codes.FailedPrecondition, "check the forge's URL")
	})
	t.Run("lists longer than a page", func(t *testing.T) {
		for i := range transport.PageSize {
			g.Labels(t, s.Target.String(), fmt.Sprint("label-", i))
			forgetest.Must(s.AddComment(ctx, s.Target, &pb.NewComment{Number: own.GetNumber(), Body: fmt.Sprint(i)}))(t)
		}
		assert.Len(t, forgetest.Must(s.Labels(ctx, s.Target))(t), transport.PageSize+2)
		assert.True(t, forgetest.Must(s.Comments(ctx, s.Target, own.GetNumber(), 1))(t).More)
		assert.Equal(t, []string{"49"}, forgetest.Bodies(forgetest.Must(s.Comments(ctx, s.Target, own.GetNumber(), 2))(t).Items))
		assert.Len(t, forgetest.Must(s.Forge.(*backEnd).timeline(ctx, s.Target, own.GetNumber()))(t), transport.PageSize+2)
	})
	t.Run("a repository of a limited owner is private", func(t *testing.T) {
		assert.False(t, forgetest.Must(s.Repo(ctx, s.Target))(t).GetPrivate())
		g.API(t, g.Token, "PATCH", "/orgs/"+s.Target.Owner, object{"visibility": "limited"}, nil)
		assert.True(t, forgetest.Must(s.Repo(ctx, s.Target))(t).GetPrivate())
	})
	t.Run("a renamed repository is not followed", func(t *testing.T) {
		g.API(t, g.Token, "PATCH", api, object{"name": "renamed"}, nil)
		_, err := s.CreateIssue(ctx, s.Target, &pb.NewIssue{Title: "Lost"})
		assert.Equal(t, &forge.MovedError{To: s.Target.Owner + "/renamed"}, err)
	})
}

func TestGiteaBranches(t *testing.T) {
	direct, g := onGitea(t)
	s, requests := counted(t, direct, g.Token)
	ctx, api := t.Context(), "/repos/"+s.Target.String()
	commit := s.PushBranches(t, "stable/1", "topic")
	g.API(t, g.Token, "POST", api+"/branch_protections", object{
		"rule_name": "stable/*", "enable_status_check": true, "status_check_contexts": []string{"ci"}, "require_signed_commits": false,
	}, nil)
	g.API(t, g.Token, "POST", api+"/branch_protections", object{"rule_name": "signed**", "require_signed_commits": true}, nil)
	assert.True(t, forgetest.Must(s.Protected(ctx, s.Target, "stable/1", true))(t))
	for branch, want := range map[string]bool{"stable/2": true, "stable/2/x": false, "signed/a/b": true, "other": false} {
		assert.Equal(t, want, forgetest.Must(s.Protected(ctx, s.Target, branch, false))(t), branch)
	}
	assert.Contains(t, fmt.Sprint(s.Diagnose(ctx, s.Target)), "signed** takes only signed commits")

	reviewer := rig.Unique("reviewer")
	theirs := s.Target
	theirs.As = forge.Credential(g.User(t, reviewer))
	g.API(t, g.Token, "PUT", api+"/collaborators/"+reviewer, object{"permission": "write"}, nil)
	made := forgetest.Must(s.CreatePull(ctx, s.Target, &pb.NewPullRequest{Head: "topic", Base: "stable/1", Title: "Topic", Reviewers: []string{reviewer}}))(t)
	assert.Equal(t, []string{reviewer}, forgetest.Must(s.Pull(ctx, s.Target, made.GetNumber()))(t).GetReviewers())
	for _, event := range []string{"request_changes", "approve"} {
		forgetest.Must(s.Review(ctx, theirs, &pb.NewReview{Number: made.GetNumber(), Commit: commit, Event: event, Body: "Seen"}))(t)
	}
	reviews, _, err := s.Discussion(ctx, s.Target, made.GetNumber())
	require.NoError(t, err)
	require.Len(t, reviews, 2)
	assert.Equal(t, "approved", reviews[1].GetState())

	forgetest.Eventually(t, func() bool {
		_, err = s.Merge(ctx, s.Target, &pb.Merge{Number: made.GetNumber(), HeadCommit: commit, Base: "stable/1"})
		return !fault.Is(err, codes.Unavailable)
	})
	forgetest.RequireFault(t, err, codes.FailedPrecondition, "status checks") // The token is an administrator's.

	merge := fmt.Sprint(api, "/pulls/", made.GetNumber(), "/merge")
	assert.False(t, forgetest.Must(s.AutoMerges(ctx, s.Target, "topic"))(t))
	g.API(t, g.Token, "POST", merge, object{"Do": "merge", "merge_when_checks_succeed": true}, nil)
	requests.Store(0)
	assert.True(t, forgetest.Must(s.AutoMerges(ctx, s.Target, "topic"))(t))
	assert.False(t, forgetest.Must(s.AutoMerges(ctx, s.Target, "other"))(t))
	assert.EqualValues(t, 3, requests.Load())
	g.API(t, g.Token, "DELETE", merge, nil, nil)
	assert.False(t, forgetest.Must(s.AutoMerges(ctx, s.Target, "topic"))(t))

	g.API(t, g.Token, "PATCH", api, object{"has_pull_requests": false}, nil)
	assert.False(t, forgetest.Must(s.AutoMerges(ctx, s.Target, "topic"))(t))
	empty := forge.Repo{Owner: s.Target.Owner, Name: "empty"}
	g.Repo(t, rig.Repo{Owner: empty.Owner, Name: empty.Name})
	assert.False(t, forgetest.Must(s.AutoMerges(ctx, empty, "main"))(t))
	assert.False(t, forgetest.Must(s.Protected(ctx, empty, "main", false))(t))
}

func TestReposOnACrowdedForge(t *testing.T) {
	for want, own := range map[string]http.HandlerFunc{"acme/app": forgetest.Reply(200, `[{"full_name":"acme/app"}]`), "any/one": forgetest.Reply(403, "{}")} {
		mux := http.NewServeMux()
		mux.Handle("/api/v1/repos/search", forgetest.Reply(200, `{"data":[{"full_name":"any/one"}]}`, "X-Total-Count", "300000"))
		mux.Handle("/api/v1/user/repos", own)
		s, _ := forgetest.Stub(t, Open, mux.ServeHTTP)
		assert.Equal(t, want, forgetest.Must(s.Repos(t.Context(), "", 1))(t).Items[0].GetName())
	}
}

// A job's log needs a runner, so this runs on a stub with the answers that each forge's source gives.
func TestGiteaJobLog(t *testing.T) {
	const link = "/acme/app/actions/runs/3/jobs/1"
	const jobs = `[{"id":20,"html_url":"https://forge.example/acme/app/actions/runs/3/jobs/0"},{"id":21,"html_url":"https://forge.example` + link + `"}]`
	for name, c := range map[string]struct {
		jobs http.HandlerFunc
		log  string
	}{
		"gitea": {forgetest.Reply(200, `{"jobs":`+jobs+`}`), "FAIL\n"},
		"older": {forgetest.Reply(404, "{}"), ""},
	} {
		mux := http.NewServeMux()
		mux.Handle("/api/v1/repos/acme/app/commits/abc/status", forgetest.Reply(200, `{"statuses":[{"context":"ci / test (push)","status":"failure","target_url":"`+link+`"}]}`))
		mux.Handle("/api/v1/repos/acme/app/actions/runs", forgetest.Reply(200, `{"workflow_runs":[{"id":9}]}`))
		mux.Handle("/api/v1/repos/acme/app/actions/runs/9/jobs", c.jobs)
		mux.Handle("/api/v1/repos/acme/app/actions/jobs/21/logs", forgetest.Reply(200, "FAIL\n"))
		s, _ := forgetest.Stub(t, Open, mux.ServeHTTP)
		check := forgetest.Must(s.Checks(t.Context(), s.Target, forge.CheckQuery{Commit: "abc", Detail: "ci / test (push)"}))(t)[0]
		assert.Equal(t, c.log, check.GetLogTail(), name)
		assert.Equal(t, c.log == "", strings.HasSuffix(check.GetNote(), "see "+s.WebURL()+link), name)
	}
}

func TestAFailedLookUpDoesNotDiscountARequestForChanges(t *testing.T) {
	for status, fails := range map[int]bool{http.StatusServiceUnavailable: true, http.StatusForbidden: false} {
		mux := http.NewServeMux()
		mux.Handle("/api/v1/repos/acme/app/pulls/1/reviews", forgetest.Reply(200, `[{"state":"REQUEST_CHANGES","user":{"login":"reviewer"}}]`))
		mux.Handle("/api/v1/repos/acme/app/assignees", forgetest.Reply(status, `{"message":"no"}`))
		s, _ := forgetest.Stub(t, Open, mux.ServeHTTP)
		_, _, err := s.Discussion(t.Context(), s.Target, 1)
		assert.Equal(t, fails, fault.Is(err, codes.Unavailable), "%v", err)
	}
}
