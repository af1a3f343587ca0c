package forge

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/tests/rig"
)

func lastStatus(p *rig.PracticeServer) int {
	requests := p.Requests()
	return requests[len(requests)-1].Status
}

func TestGitHubConditionalRequests(t *testing.T) {
	s, p, repo := onPractice(t)
	number := int32(repo.AddIssue(practice.Issue{Title: "Long", Author: rig.Admin}))
	for i := range PageSize {
		repo.AddComment(int(number), practice.Comment{Author: rig.Admin, Body: fmt.Sprint(i)})
	}
	assert.False(t, must(s.Comments(t.Context(), s.repo, number, 1))(t).More)
	repo.AddComment(int(number), practice.Comment{Author: rig.Admin, Body: "last"})
	for _, status := range []int{http.StatusOK, http.StatusNotModified} {
		page := must(s.Comments(t.Context(), s.repo, number, 1))(t)
		assert.Equal(t, status, lastStatus(p))
		assert.Len(t, page.Items, PageSize)
		assert.True(t, page.More)
	}
	other := s.repo
	other.As = Credential(p.AddUser("other"))
	must(s.Comments(t.Context(), other, number, 1))(t)
	assert.Equal(t, http.StatusOK, lastStatus(p), "nothing is shared between credentials")
}

func TestOnlyAWritersVerdictIsTrustedOnGitHub(t *testing.T) {
	s, p, repo := onPractice(t)
	p.AddUser("writer")
	p.AddToken(practice.Token{Login: "reader", ReadOnly: true})
	_, err := repo.Commit("topic", "Add a file", map[string]string{"a": "a"})
	require.NoError(t, err)
	number := must(s.CreatePull(t.Context(), s.repo, &pb.NewPullRequest{Head: "topic", Base: "main", Title: "Topic"}))(t).GetNumber()
	for _, review := range []practice.Review{
		{Author: "writer", Event: "REQUEST_CHANGES"}, {Author: "writer", Event: "APPROVE"}, {Author: "reader", Event: "APPROVE"},
	} {
		repo.AddReview(int(number), review)
	}
	untrusted := func() []bool {
		reviews, _, err := s.Discussion(t.Context(), s.repo, number)
		require.NoError(t, err)
		return []bool{reviews[0].GetComment().GetUntrusted(), reviews[1].GetComment().GetUntrusted(), reviews[2].GetComment().GetUntrusted()}
	}
	assert.Equal(t, []bool{false, false, true}, untrusted())
	p.Inject(practice.Fault{Path: "/permission", Times: 2, Status: http.StatusNotFound})
	assert.Equal(t, []bool{false, true, true}, untrusted())
}

func TestConditionalCacheIsBounded(t *testing.T) {
	cache, body := newETagCache(), make([]byte, 1<<20)
	for i := range 100 {
		req := httptest.NewRequest(http.MethodGet, fmt.Sprint("/", i%40), nil)
		cache.resolve(req, nil, answer{http.StatusOK, http.Header{"Etag": {"x"}}, body})
	}
	assert.EqualValues(t, maxCachedBytes, cache.answers.WeightedSize())
	assert.Equal(t, maxCachedBytes>>20, cache.answers.EstimatedSize())

	cache = newETagCache()
	for i := range 2 * maxCachedAnswers {
		req := httptest.NewRequest(http.MethodGet, fmt.Sprint("/", i), nil)
		cache.resolve(req, nil, answer{http.StatusOK, http.Header{"Etag": {"x"}}, nil})
	}
	assert.Equal(t, maxCachedAnswers, cache.answers.EstimatedSize())
}

func TestGitHubLostAnswerIsFoundAgain(t *testing.T) {
	s, p, repo := onPractice(t)
	p.Inject(practice.Fault{Method: "POST", Times: 1, Drop: true})
	plan := &pb.NewIssue{Title: "Once", Body: "op-1"}
	_, err := s.CreateIssue(t.Context(), s.repo, plan)
	require.ErrorIs(t, err, fault.ErrAnswerLost)
	for range PageSize + 5 {
		repo.AddIssue(practice.Issue{Title: "Later", Author: rig.Admin})
	}
	assert.EqualValues(t, 1, must(s.FindIssue(t.Context(), s.repo, plan, Marker{Text: "op-1", Since: time.Now()}))(t).GetNumber())
	assert.Equal(t, 1, p.Count("POST", "/issues"))
}

func TestGitHubLaterFailureOfAnEditIsAWarning(t *testing.T) {
	s, p, repo := onPractice(t)
	edit := &pb.IssueEdit{Number: int32(repo.AddIssue(practice.Issue{Title: "Old", Author: rig.Admin})), Title: new("New"), AddLabels: []*pb.Label{{Name: suiteLabels[0]}}}
	p.Inject(practice.Fault{Method: "PATCH", Status: http.StatusServiceUnavailable})
	result := must(s.EditIssue(t.Context(), s.repo, edit))(t)
	assert.Equal(t, suiteLabels[:1], result.GetLabels())
	assert.Contains(t, fmt.Sprint(result.GetWarnings()), "may or may not have worked")
}

func TestGitHubOutsider(t *testing.T) {
	s, p, _ := onPractice(t)
	outsider := s.repo
	outsider.As = Credential(p.AddToken(practice.Token{Login: "outsider", Repos: []string{}}))
	made := must(s.CreateIssue(t.Context(), outsider, &pb.NewIssue{Title: "Theirs", Labels: []*pb.Label{{Name: suiteLabels[0]}}, Milestone: s.milestone(t)}))(t)
	assert.Empty(t, made.GetLabels())
	assert.Len(t, made.GetWarnings(), 2)
	assert.True(t, must(s.Issue(t.Context(), s.repo, made.GetNumber()))(t).GetUntrusted())
}

func TestGitHubMemberships(t *testing.T) {
	s, p, _ := onPractice(t)
	token := p.AddToken(practice.Token{Login: "ada", Teams: []string{"Acme/platform"}})
	assert.Equal(t, []string{"acme", "acme/platform"}, must(s.Memberships(t.Context(), Credential(token)))(t))
}

func TestGitHubSearchStaysInTheRepository(t *testing.T) {
	s, p, _ := onPractice(t)
	p.Repo(t, practice.Repo{Owner: "acme", Name: "secret"}).AddIssue(practice.Issue{Title: "plans repo:acme/secret", Author: rig.Admin})
	for _, query := range []string{"repo:acme/secret", `plans" repo:acme/secret "plans`} {
		assert.Empty(t, must(s.Issues(t.Context(), s.repo, IssueFilter{Query: query}, 1))(t).Items)
	}
	s, _ = stub(t, "github", reply(200, `{"items":[{"number":1,"repository_url":"https://api.github.com/repos/acme/secret"}]}`))
	assert.Empty(t, must(s.Issues(t.Context(), s.repo, IssueFilter{Query: "plans"}, 1))(t).Items)
}

func TestGitHubBranches(t *testing.T) {
	s, p, _ := onPractice(t)
	repo := p.Repo(t, practice.Repo{Owner: "acme", Name: "guarded", Files: readme, Protected: []string{"stable/*"}, Rulesets: []string{"ruled/*"}})
	s.repo.Name = "guarded"
	for branch, want := range map[string]bool{"stable/1": true, "ruled/1": true, "topic": false} {
		assert.Equal(t, want, must(s.Protected(t.Context(), s.repo, branch, false))(t), branch)
		must(repo.Commit(branch, "Change", map[string]string{"a": "b"}))(t)
		assert.Equal(t, want, must(s.Protected(t.Context(), s.repo, branch, true))(t), branch)
	}
	must(repo.AddPull(practice.Pull{Issue: practice.Issue{Title: "Auto", Author: rig.Admin}, Head: "topic", AutoMerge: true}))(t)
	assert.True(t, must(s.AutoMerges(t.Context(), s.repo, "topic"))(t))
	assert.False(t, must(s.AutoMerges(t.Context(), s.repo, "ruled/1"))(t))
}

func TestGitHubMergeNeverOverridesProtection(t *testing.T) {
	s, requests := stub(t, "github", reply(200, `{"state":"open","head":{"sha":"abc"},"base":{"ref":"main"},"mergeable_state":"blocked"}`))
	_, err := s.Merge(t.Context(), s.repo, &pb.Merge{Number: 1, HeadCommit: "abc", Base: "main"})
	requireFault(t, err, codes.FailedPrecondition, "blocked")
	assert.EqualValues(t, 1, requests.Load())
}

// GitHub's description leaves out /repositories/{id}, to which it redirects, so this runs on a stub.
func TestGitHubRedirects(t *testing.T) {
	s, _ := stub(t, "github", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/repositories/42", "/repos/acme/stays":
			reply(200, `{"full_name":"acme/renamed"}`)(w, r)
		default:
			reply(301, "{}", "Location", "https://elsewhere.invalid/repositories/42/issues/1")(w, r)
		}
	})
	_, err := s.Issue(t.Context(), s.repo, 1)
	assert.Equal(t, &MovedError{To: "acme/renamed"}, err)
	_, err = s.CreateIssue(t.Context(), s.repo, &pb.NewIssue{})
	assert.Equal(t, &MovedError{To: "acme/renamed"}, err)
	_, err = s.Issue(t.Context(), Repo{Owner: "acme", Name: "stays"}, 1)
	requireFault(t, err, codes.NotFound, "moved to another repository")
}

func TestGitHubApp(t *testing.T) {
	_, p, _ := onPractice(t)
	p.Repo(t, practice.Repo{Owner: "acme", Name: "secret", Private: true})
	key := must(rsa.GenerateKey(rand.Reader, 2048))(t)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	cfg := Config{Kind: "github", URL: p.APIURL, AppID: 7, AppKey: Credential(strings.ReplaceAll(text, "\n", `\n`))}
	p.SetApp(practice.App{ID: 7, Slug: "gate", Key: &key.PublicKey})
	s, ctx := newSubject(t, cfg, "acme/app"), t.Context()
	minted := func() int { return p.Count("POST", "/access_tokens") }

	made := must(s.CreateIssue(ctx, s.repo, &pb.NewIssue{Title: "By the App"}))(t)
	assert.Equal(t, "gate[bot]", must(s.Issue(ctx, s.repo, made.GetNumber()))(t).GetAuthor())
	s.branches(t, "base")
	assert.Equal(t, 1, minted())

	token := must(s.api.credential(ctx, s.repo))(t)
	_, err := s.Repo(ctx, Repo{Owner: "acme", Name: "secret", As: token})
	requireFault(t, err, codes.NotFound, "acme/secret") // The token opens one repository.
	p.Revoke(string(token))
	must(s.Repo(ctx, s.repo))(t)
	assert.Equal(t, 2, minted(), "a revoked token is replaced")

	assert.Len(t, must(s.Repos(ctx, "", 1))(t).Items, 2)
	assert.Contains(t, fmt.Sprint(s.Diagnose(ctx, s.repo)), "accepts the key of the App gate")
	_, err = s.Repo(ctx, Repo{Owner: "acme", Name: "none"})
	requireFault(t, err, codes.NotFound, "not installed")

	p.SetApp(practice.App{ID: 7, Slug: "gate", Key: &key.PublicKey, TokenLife: tokenMargin / 2})
	s = newSubject(t, cfg, "acme/app")
	first := must(s.Remote(ctx, s.repo))(t)
	assert.NotEqual(t, first, must(s.Remote(ctx, s.repo))(t), "a token near its end is replaced")

	cfg.AppID = 8
	_, err = newSubject(t, cfg, "acme/app").Repo(ctx, s.repo)
	requireFault(t, err, codes.FailedPrecondition, "check the App's id")
}
