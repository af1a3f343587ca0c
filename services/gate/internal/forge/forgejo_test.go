package forge

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/tests/rig"
)

// counted reaches s's Gitea with another token, through a proxy that serves it on a sub-path and counts requests.
func counted(t *testing.T, s *subject, token string) (*subject, *atomic.Int32) {
	var requests atomic.Int32
	proxy := http.StripPrefix("/git", httputil.NewSingleHostReverseProxy(must(url.Parse(s.WebURL()))(t)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return newSubject(t, Config{Kind: "forgejo", URL: server.URL + "/git/", Token: Credential(token)}, s.repo.String()), &requests
}

func TestGiteaAccess(t *testing.T) {
	s, g := onGitea(t)
	ctx, api := t.Context(), "/repos/"+s.repo.String()
	g.Labels(t, s.repo.String(), "bug")
	g.API(t, g.Token, "POST", "/orgs/"+s.repo.Owner+"/labels", object{"name": "shared", "color": "cccccc"}, nil)
	labels := must(s.Labels(ctx, s.repo))(t)
	require.Equal(t, []string{"bug", "shared"}, LabelNames(labels))
	own := must(s.CreateIssue(ctx, s.repo, &pb.NewIssue{Title: "Own", Labels: labels[1:]}))(t)
	must(s.AddComment(ctx, s.repo, &pb.NewComment{Number: own.GetNumber(), Body: "Note"}))(t)

	t.Run("an outsider's labels are dropped with a warning, and the text is untrusted", func(t *testing.T) {
		outsider := s.repo
		outsider.As = Credential(g.User(t, rig.Unique("outsider")))
		made := must(s.CreateIssue(ctx, outsider, &pb.NewIssue{Title: "Theirs", Labels: labels[:1]}))(t)
		assert.Empty(t, made.GetLabels())
		assert.Contains(t, fmt.Sprint(made.GetWarnings()), `did not add the label "bug"`)
		assert.True(t, must(s.Issue(ctx, s.repo, made.GetNumber()))(t).GetUntrusted())
		assert.False(t, must(s.Protected(ctx, outsider, "new", false))(t), "may not list the rules")
	})
	t.Run("an organisation's label filters", func(t *testing.T) {
		assert.Len(t, must(s.Issues(ctx, s.repo, IssueFilter{Labels: labels[1:]}, 1))(t).Items, 1)
	})
	t.Run("read:issue reads issues, with one request each", func(t *testing.T) {
		narrow, requests := counted(t, s, g.UserToken(t, rig.Admin, "read:issue"))
		assert.Equal(t, []string{"bug"}, LabelNames(must(narrow.Labels(ctx, s.repo))(t)))
		assert.NotEmpty(t, must(narrow.Issues(ctx, s.repo, IssueFilter{}, 1))(t).Items)
		requests.Store(0)
		assert.True(t, must(narrow.Issue(ctx, s.repo, own.GetNumber()))(t).GetUntrusted())
		assert.Len(t, must(narrow.Comments(ctx, s.repo, own.GetNumber(), 1))(t).Items, 1)
		assert.EqualValues(t, 2, requests.Load())

		_, err := narrow.Repos(ctx, "", 1)
		requireFault(t, err, codes.FailedPrecondition, "lacks the scope read:repository")
		_, err = narrow.CreateIssue(ctx, s.repo, &pb.NewIssue{Title: "No"})
		requireFault(t, err, codes.FailedPrecondition, "lacks the scope write:issue")
		assert.NotErrorIs(t, err, fault.ErrAnswerLost)
		for _, r := range []Repo{s.repo, {}} {
			findings := fmt.Sprint(narrow.Diagnose(ctx, r))
			assert.Contains(t, findings, "without the scope write:repository")
			assert.Contains(t, findings, "it has read:issue")
		}
	})
	t.Run("read:repository lists repositories", func(t *testing.T) {
		assert.NotEmpty(t, must(s.Repos(ctx, Credential(g.UserToken(t, rig.Admin, "read:repository")), 1))(t).Items)
	})
	t.Run("memberships", func(t *testing.T) {
		assert.Subset(t, must(s.Memberships(ctx, Credential(g.Token)))(t), []string{s.repo.Owner, s.repo.Owner + "/owners"})
	})
	t.Run("a wrong token or sub-path", func(t *testing.T) {
		wrong := newSubject(t, Config{Kind: "gitea", URL: g.URL, Token: "0123456789012345678901234567890123456789"}, s.repo.String())
		_, err := wrong.Issue(ctx, s.repo, 1)
		requireFault(t, err, codes.FailedPrecondition, "wrong, expired or revoked")
		assert.Contains(t, fmt.Sprint(wrong.Diagnose(ctx, Repo{})), "wrong, expired or revoked")
		_, err = newSubject(t, Config{Kind: "gitea", URL: g.URL + "/" + s.repo.String(), Token: Credential(g.Token)}, "a/b").Issue(ctx, s.repo, 1)
		requireFault(t, err, codes.FailedPrecondition, "check the forge's URL")
	})
	t.Run("lists longer than a page", func(t *testing.T) {
		for i := range PageSize {
			g.Labels(t, s.repo.String(), fmt.Sprint("label-", i))
			must(s.AddComment(ctx, s.repo, &pb.NewComment{Number: own.GetNumber(), Body: fmt.Sprint(i)}))(t)
		}
		assert.Len(t, must(s.Labels(ctx, s.repo))(t), PageSize+2)
		assert.True(t, must(s.Comments(ctx, s.repo, own.GetNumber(), 1))(t).More)
		assert.Equal(t, []string{"49"}, bodies(must(s.Comments(ctx, s.repo, own.GetNumber(), 2))(t).Items))
		assert.Len(t, must(s.Forge.(*forgejo).timeline(ctx, s.repo, own.GetNumber()))(t), PageSize+2)
	})
	t.Run("a repository of a limited owner is private", func(t *testing.T) {
		assert.False(t, must(s.Repo(ctx, s.repo))(t).GetPrivate())
		g.API(t, g.Token, "PATCH", "/orgs/"+s.repo.Owner, object{"visibility": "limited"}, nil)
		assert.True(t, must(s.Repo(ctx, s.repo))(t).GetPrivate())
	})
	t.Run("a renamed repository is not followed", func(t *testing.T) {
		g.API(t, g.Token, "PATCH", api, object{"name": "renamed"}, nil)
		_, err := s.CreateIssue(ctx, s.repo, &pb.NewIssue{Title: "Lost"})
		assert.Equal(t, &MovedError{To: s.repo.Owner + "/renamed"}, err)
	})
}

func TestGiteaBranches(t *testing.T) {
	direct, g := onGitea(t)
	s, requests := counted(t, direct, g.Token)
	ctx, api := t.Context(), "/repos/"+s.repo.String()
	commit := s.branches(t, "stable/1", "topic")
	g.API(t, g.Token, "POST", api+"/branch_protections", object{
		"rule_name": "stable/*", "enable_status_check": true, "status_check_contexts": []string{"ci"}, "require_signed_commits": false,
	}, nil)
	g.API(t, g.Token, "POST", api+"/branch_protections", object{"rule_name": "signed**", "require_signed_commits": true}, nil)
	assert.True(t, must(s.Protected(ctx, s.repo, "stable/1", true))(t))
	for branch, want := range map[string]bool{"stable/2": true, "stable/2/x": false, "signed/a/b": true, "other": false} {
		assert.Equal(t, want, must(s.Protected(ctx, s.repo, branch, false))(t), branch)
	}
	assert.Contains(t, fmt.Sprint(s.Diagnose(ctx, s.repo)), "signed** takes only signed commits")

	reviewer := rig.Unique("reviewer")
	theirs := s.repo
	theirs.As = Credential(g.User(t, reviewer))
	g.API(t, g.Token, "PUT", api+"/collaborators/"+reviewer, object{"permission": "write"}, nil)
	made := must(s.CreatePull(ctx, s.repo, &pb.NewPullRequest{Head: "topic", Base: "stable/1", Title: "Topic", Reviewers: []string{reviewer}}))(t)
	assert.Equal(t, []string{reviewer}, must(s.Pull(ctx, s.repo, made.GetNumber()))(t).GetReviewers())
	for _, event := range []string{"request_changes", "approve"} {
		must(s.Review(ctx, theirs, &pb.NewReview{Number: made.GetNumber(), Commit: commit, Event: event, Body: "Seen"}))(t)
	}
	reviews, _, err := s.Discussion(ctx, s.repo, made.GetNumber())
	require.NoError(t, err)
	require.Len(t, reviews, 2)
	assert.Equal(t, "approved", reviews[1].GetState())

	soon(t, func() bool {
		_, err = s.Merge(ctx, s.repo, &pb.Merge{Number: made.GetNumber(), HeadCommit: commit, Base: "stable/1"})
		return !fault.Is(err, codes.Unavailable)
	})
	requireFault(t, err, codes.FailedPrecondition, "status checks") // The token is an administrator's.

	merge := fmt.Sprint(api, "/pulls/", made.GetNumber(), "/merge")
	assert.False(t, must(s.AutoMerges(ctx, s.repo, "topic"))(t))
	g.API(t, g.Token, "POST", merge, object{"Do": "merge", "merge_when_checks_succeed": true}, nil)
	requests.Store(0)
	assert.True(t, must(s.AutoMerges(ctx, s.repo, "topic"))(t))
	assert.False(t, must(s.AutoMerges(ctx, s.repo, "other"))(t))
	assert.EqualValues(t, 3, requests.Load())
	g.API(t, g.Token, "DELETE", merge, nil, nil)
	assert.False(t, must(s.AutoMerges(ctx, s.repo, "topic"))(t))

	g.API(t, g.Token, "PATCH", api, object{"has_pull_requests": false}, nil)
	assert.False(t, must(s.AutoMerges(ctx, s.repo, "topic"))(t))
	empty := Repo{Owner: s.repo.Owner, Name: "empty"}
	g.Repo(t, rig.Repo{Owner: empty.Owner, Name: empty.Name})
	assert.False(t, must(s.AutoMerges(ctx, empty, "main"))(t))
	assert.False(t, must(s.Protected(ctx, empty, "main", false))(t))
}

func TestReposOnACrowdedForge(t *testing.T) {
	for want, own := range map[string]http.HandlerFunc{"acme/app": reply(200, `[{"full_name":"acme/app"}]`), "any/one": reply(403, "{}")} {
		mux := http.NewServeMux()
		mux.Handle("/api/v1/repos/search", reply(200, `{"data":[{"full_name":"any/one"}]}`, "X-Total-Count", "300000"))
		mux.Handle("/api/v1/user/repos", own)
		s, _ := stub(t, "forgejo", mux.ServeHTTP)
		assert.Equal(t, want, must(s.Repos(t.Context(), "", 1))(t).Items[0].GetName())
	}
}
