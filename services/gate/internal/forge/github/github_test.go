package github

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/forgetest"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
	"forgegate/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func onPractice(t *testing.T) (*forgetest.Subject, *rig.PracticeServer, *practice.Repository) {
	p := rig.Practice(t)
	repo := p.Repo(t, practice.Repo{Owner: "acme", Name: "app", Files: forgetest.Readme, Labels: forgetest.LabelNames, Milestones: []string{forgetest.MilestoneTitle}})
	return forgetest.NewSubject(t, Open, forge.Config{URL: p.APIURL, Token: forge.Credential(p.Token)}, "acme/app"), p, repo
}

// withCredential is onPractice for a private repository, and a credential that has what the manual lists, less the permissions named.
func withCredential(t *testing.T, kind string, seed practice.Repo, without ...string) (*forgetest.Subject, *rig.PracticeServer, *practice.Repository) {
	p := rig.Practice(t)
	seed.Owner, seed.Name, seed.Private, seed.Files = "acme", "app", true, forgetest.Readme
	repo, c := p.Repo(t, seed), p.Credential(t, kind, without...)
	s := forgetest.NewSubject(t, Open, forge.Config{URL: p.APIURL, Token: forge.Credential(c.Token), AppID: c.AppID, AppKey: forge.Credential(c.AppKey)}, "acme/app")
	if s.ResolvesThreads = true; c.AppID != 0 {
		s.App = c.Login
	}
	return s, p, repo
}

func forEachKind(t *testing.T, test func(t *testing.T, kind string)) {
	for _, kind := range rig.CredentialKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func TestConformance(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind string) {
		s, _, _ := withCredential(t, kind, practice.Repo{
			Labels: forgetest.LabelNames, Milestones: []string{forgetest.MilestoneTitle}, Rulesets: []practice.Ruleset{{Rules: []string{"non_fast_forward"}}},
		})
		forgetest.RunConformance(t, s)
	})
}

func TestAPrivateMemberIsTrusted(t *testing.T) {
	s, p, repo := withCredential(t, "fine-grained", practice.Repo{})
	p.AddToken(practice.Token{Login: "colleague", Concealed: true})
	for _, author := range []string{"colleague", "stranger", "other[bot]", "colleague", "stranger"} {
		repo.AddIssue(practice.Issue{Title: author, Author: author})
	}
	for range 2 {
		for _, issue := range forgetest.Must(s.Issues(t.Context(), s.Target, forge.IssueFilter{}, 1))(t).Items {
			assert.Equal(t, issue.GetAuthor() != "colleague", issue.GetUntrusted(), issue.GetAuthor())
		}
	}
	assert.Equal(t, 2, p.Count("GET", "/permission"), "once for each person")
}

func TestTheAddressOfEachKindOfAccount(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind string) {
		s, p, _ := withCredential(t, kind, practice.Repo{})
		assert.Regexp(t, `^\d+\+gate(\[bot\])?@users\.noreply\.127\.0\.0\.1$`, forgetest.Must(s.Address(t.Context(), s.Target))(t))
		s.Target.As = forge.Credential(p.AddToken(practice.Token{Login: "ada", Email: "ada@example.com"}))
		assert.Equal(t, "ada@example.com", forgetest.Must(s.Address(t.Context(), s.Target))(t))
	})
}

func TestTheCauseOfARefusedMergeOrReleaseIsNamed(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind string) {
		s, p, repo := withCredential(t, kind, practice.Repo{Rulesets: []practice.Ruleset{{Branches: "main", Rules: []string{"merge_queue"}}}}, "workflows")
		head := forgetest.Must(repo.Commit("topic", "Add CI", map[string]string{".github/workflows/ci.yml": "on: push"}))(t)
		forgetest.Must(repo.AddPull(practice.Pull{Issue: practice.Issue{Title: "CI", Author: rig.Admin}, Head: "topic"}))(t)
		_, err := s.Merge(t.Context(), s.Target, &pb.Merge{Number: 1, HeadCommit: head, Base: "main"})
		forgetest.RequireFault(t, err, codes.FailedPrecondition, "only through a merge queue")
		assert.Zero(t, p.Count("PUT", "/merge"), "a token that may bypass the queue would merge")
		_, err = s.CreateRelease(t.Context(), s.Target, &pb.NewRelease{Tag: "v1", Commit: head})
		forgetest.RequireFault(t, err, codes.FailedPrecondition, "Workflows")
	})
}

func TestDoctorFindsRulesThatStopSomeCommits(t *testing.T) {
	for want, set := range map[string]practice.Ruleset{
		"any name like forgegate-trial\"":  {Branches: "*", Rules: []string{"pull_request"}},
		"any name like forgegate/trial\"":  {Branches: "*/*", Rules: []string{"creation"}},
		"refuses commits with the account": {AuthorSuffix: "@example.com"},
	} {
		s, _, _ := withCredential(t, "classic", practice.Repo{Rulesets: []practice.Ruleset{set}})
		assert.Contains(t, fmt.Sprint(s.Diagnose(t.Context(), s.Target)), want)
	}
}

func TestDoctorSaysWhatTheCredentialCanDo(t *testing.T) {
	all := []string{rest.PushBranch, rest.ChangeWorkflow}
	for _, c := range []struct {
		kind, without string
		rule          string
		cannot        []string
	}{
		{"classic", "workflows", "deletion", []string{rest.ChangeWorkflow}},
		{"classic", "actions", "creation", all},
		{"fine-grained", "actions", "deletion", []string{rest.ReadChecks}},
		{"fine-grained", "statuses", "deletion", []string{rest.ReadChecks}},
		{"fine-grained", "pull_requests", "deletion", []string{rest.OpenPull}},
		{"fine-grained", "contents", "deletion", append([]string{rest.ReadChecks}, all...)},
		{"App", "workflows", "deletion", []string{rest.ChangeWorkflow}},
		{"App", "pull_requests", "deletion", []string{"token", rest.OpenPull}},
	} {
		s, _, repo := withCredential(t, c.kind, practice.Repo{Rulesets: []practice.Ruleset{{Rules: []string{c.rule}}}}, c.without)
		var cannot []string
		for _, finding := range s.Diagnose(t.Context(), s.Target) {
			if finding.GetState() != "ok" {
				cannot = append(cannot, finding.GetSubject())
			}
		}
		assert.Equal(t, c.cannot, cannot, "%v", c)
		assert.Empty(t, repo.Issues())
		assert.Empty(t, repo.Head(rest.TrialBranches[0]))
	}
}

func lastStatus(p *rig.PracticeServer) int {
	requests := p.Requests()
	return requests[len(requests)-1].Status
}

func TestGitHubConditionalRequests(t *testing.T) {
	s, p, repo := onPractice(t)
	number := int32(repo.AddIssue(practice.Issue{Title: "Long", Author: rig.Admin}))
	for i := range transport.PageSize {
		repo.AddComment(int(number), practice.Comment{Author: rig.Admin, Body: fmt.Sprint(i)})
	}
	assert.False(t, forgetest.Must(s.Comments(t.Context(), s.Target, number, 1))(t).More)
	repo.AddComment(int(number), practice.Comment{Author: rig.Admin, Body: "last"})
	for _, status := range []int{http.StatusOK, http.StatusNotModified} {
		page := forgetest.Must(s.Comments(t.Context(), s.Target, number, 1))(t)
		assert.Equal(t, status, lastStatus(p))
		assert.Len(t, page.Items, transport.PageSize)
		assert.True(t, page.More)
	}
	other := s.Target
	other.As = forge.Credential(p.AddUser("other"))
	forgetest.Must(s.Comments(t.Context(), other, number, 1))(t)
	assert.Equal(t, http.StatusOK, lastStatus(p), "nothing is shared between credentials")
}

func TestOnlyAWritersVerdictIsTrustedOnGitHub(t *testing.T) {
	s, p, repo := onPractice(t)
	p.AddToken(practice.Token{Login: "writer", Concealed: true})
	p.AddToken(practice.Token{Login: "reader", ReadOnly: true})
	_, err := repo.Commit("topic", "Add a file", map[string]string{"a": "a"})
	require.NoError(t, err)
	number := forgetest.Must(s.CreatePull(t.Context(), s.Target, &pb.NewPullRequest{Head: "topic", Base: "main", Title: "Topic"}))(t).GetNumber()
	for _, review := range []practice.Review{
		{Author: "writer", Event: "REQUEST_CHANGES"}, {Author: "writer", Event: "APPROVE"}, {Author: "reader", Event: "APPROVE"},
	} {
		repo.AddReview(int(number), review)
	}
	untrusted := func() []bool {
		reviews, _, err := s.Discussion(t.Context(), s.Target, number)
		require.NoError(t, err)
		return []bool{reviews[0].GetComment().GetUntrusted(), reviews[1].GetComment().GetUntrusted(), reviews[2].GetComment().GetUntrusted()}
	}
	assert.Equal(t, []bool{false, false, true}, untrusted())
	p.Inject(practice.Fault{Path: "/permission", Times: 2, Status: http.StatusNotFound})
	assert.Equal(t, []bool{false, true, true}, untrusted())
}

func TestGitHubLostAnswerIsFoundAgain(t *testing.T) {
	s, p, repo := onPractice(t)
	p.Inject(practice.Fault{Method: "POST", Times: 1, Drop: true})
	plan := &pb.NewIssue{Title: "Once", Body: "op-1"}
	_, err := s.CreateIssue(t.Context(), s.Target, plan)
	require.ErrorIs(t, err, fault.ErrAnswerLost)
	for range transport.PageSize + 5 {
		repo.AddIssue(practice.Issue{Title: "Later", Author: rig.Admin})
	}
	assert.EqualValues(t, 1, forgetest.Must(s.FindIssue(t.Context(), s.Target, plan, forge.Marker{Text: "op-1", Since: time.Now()}))(t).GetNumber())
	assert.Equal(t, 1, p.Count("POST", "/issues"))
}

func TestGitHubLaterFailureOfAnEditIsAWarning(t *testing.T) {
	s, p, repo := onPractice(t)
	edit := &pb.IssueEdit{Number: int32(repo.AddIssue(practice.Issue{Title: "Old", Author: rig.Admin})), Title: new("New"), AddLabels: []*pb.Label{{Name: forgetest.LabelNames[0]}}}
	p.Inject(practice.Fault{Method: "PATCH", Status: http.StatusServiceUnavailable})
	result := forgetest.Must(s.EditIssue(t.Context(), s.Target, edit))(t)
	assert.Equal(t, forgetest.LabelNames[:1], result.GetLabels())
	assert.Contains(t, fmt.Sprint(result.GetWarnings()), "may or may not have worked")
}

func TestGitHubOutsider(t *testing.T) {
	s, p, _ := onPractice(t)
	outsider := s.Target
	outsider.As = forge.Credential(p.AddToken(practice.Token{Login: "outsider", Repos: []string{}}))
	made := forgetest.Must(s.CreateIssue(t.Context(), outsider, &pb.NewIssue{Title: "Theirs", Labels: []*pb.Label{{Name: forgetest.LabelNames[0]}}, Milestone: s.Milestone(t)}))(t)
	assert.Empty(t, made.GetLabels())
	assert.Len(t, made.GetWarnings(), 2)
	assert.True(t, forgetest.Must(s.Issue(t.Context(), s.Target, made.GetNumber()))(t).GetUntrusted())
}

func TestGitHubMemberships(t *testing.T) {
	s, p, _ := onPractice(t)
	token := p.AddToken(practice.Token{Login: "ada", Teams: []string{"Acme/platform"}})
	assert.Equal(t, []string{"acme", "acme/platform"}, forgetest.Must(s.Memberships(t.Context(), forge.Credential(token)))(t))
}

func TestGitHubSearchStaysInTheRepository(t *testing.T) {
	s, p, _ := onPractice(t)
	p.Repo(t, practice.Repo{Owner: "acme", Name: "secret"}).AddIssue(practice.Issue{Title: "plans repo:acme/secret", Author: rig.Admin})
	for _, query := range []string{"repo:acme/secret", `plans" repo:acme/secret "plans`} {
		assert.Empty(t, forgetest.Must(s.Issues(t.Context(), s.Target, forge.IssueFilter{Query: query}, 1))(t).Items)
	}
	s, _ = forgetest.Stub(t, Open, forgetest.Reply(200, `{"items":[{"number":1,"repository_url":"https://api.github.com/repos/acme/secret"}]}`))
	assert.Empty(t, forgetest.Must(s.Issues(t.Context(), s.Target, forge.IssueFilter{Query: "plans"}, 1))(t).Items)
}

func TestGitHubBranches(t *testing.T) {
	s, p, _ := onPractice(t)
	repo := p.Repo(t, practice.Repo{Owner: "acme", Name: "guarded", Files: forgetest.Readme, Protected: []string{"stable/*"}, Rulesets: []practice.Ruleset{
		{Rules: []string{"non_fast_forward", "deletion", "required_linear_history"}},
		{Branches: "ruled/*", Rules: []string{"update"}}, {Branches: "reviewed", Rules: []string{"pull_request"}},
		{Branches: "reserved", Rules: []string{"creation"}}, {Branches: "queued", Rules: []string{"merge_queue"}},
	}})
	s.Target.Name = "guarded"
	for branch, want := range map[string]bool{"stable/1": true, "ruled/1": true, "reviewed": true, "reserved": true, "queued": true, "topic": false} {
		assert.Equal(t, want, forgetest.Must(s.Protected(t.Context(), s.Target, branch, false))(t), branch)
		forgetest.Must(repo.Commit(branch, "Change", map[string]string{"a": "b"}))(t)
		assert.Equal(t, want, forgetest.Must(s.Protected(t.Context(), s.Target, branch, true))(t), branch)
	}
	forgetest.Must(repo.AddPull(practice.Pull{Issue: practice.Issue{Title: "Auto", Author: rig.Admin}, Head: "topic", AutoMerge: true}))(t)
	assert.True(t, forgetest.Must(s.AutoMerges(t.Context(), s.Target, "topic"))(t))
	assert.False(t, forgetest.Must(s.AutoMerges(t.Context(), s.Target, "ruled/1"))(t))
}

func TestGitHubMergeNeverOverridesProtection(t *testing.T) {
	s, p, repo := onPractice(t)
	head := forgetest.Must(repo.Commit("topic", "Change", map[string]string{"a": "b"}))(t)
	forgetest.Must(repo.AddPull(practice.Pull{Issue: practice.Issue{Title: "Blocked", Author: rig.Admin}, Head: "topic", MergeState: "blocked"}))(t)
	_, err := s.Merge(t.Context(), s.Target, &pb.Merge{Number: 1, HeadCommit: head, Base: "main"})
	forgetest.RequireFault(t, err, codes.FailedPrecondition, "blocked")
	assert.Zero(t, p.Count("PUT", "/merge"))
}

// GitHub's description leaves out /repositories/{id}, to which it redirects, so this runs on a stub.
func TestGitHubRedirects(t *testing.T) {
	s, _ := forgetest.Stub(t, Open, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/repositories/42", "/repos/acme/stays":
			forgetest.Reply(200, `{"full_name":"acme/renamed"}`)(w, r)
		default:
			forgetest.Reply(301, "{}", "Location", "https://elsewhere.invalid/repositories/42/issues/1")(w, r)
		}
	})
	_, err := s.Issue(t.Context(), s.Target, 1)
	assert.Equal(t, &forge.MovedError{To: "acme/renamed"}, err)
	_, err = s.CreateIssue(t.Context(), s.Target, &pb.NewIssue{})
	assert.Equal(t, &forge.MovedError{To: "acme/renamed"}, err)
	_, err = s.Issue(t.Context(), forge.Repo{Owner: "acme", Name: "stays"}, 1)
	forgetest.RequireFault(t, err, codes.NotFound, "moved to another repository")
}

func TestGitHubApp(t *testing.T) {
	_, p, _ := onPractice(t)
	p.Repo(t, practice.Repo{Owner: "acme", Name: "secret", Private: true})
	permissions := practice.Permissions{"issues": "write", "contents": "write"}
	key := forgetest.Must(rsa.GenerateKey(rand.Reader, 2048))(t)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	cfg := forge.Config{URL: p.APIURL, AppID: 7, AppKey: forge.Credential(strings.ReplaceAll(text, "\n", `\n`))}
	p.SetApp(practice.App{ID: 7, Slug: "gate", Key: &key.PublicKey, Permissions: permissions})
	s, ctx := forgetest.NewSubject(t, Open, cfg, "acme/app"), t.Context()
	minted := func() int { return p.Count("POST", "/access_tokens") }

	made := forgetest.Must(s.CreateIssue(ctx, s.Target, &pb.NewIssue{Title: "By the App"}))(t)
	assert.Equal(t, "gate[bot]", forgetest.Must(s.Issue(ctx, s.Target, made.GetNumber()))(t).GetAuthor())
	s.PushBranches(t, "base")
	assert.Equal(t, 1, minted())

	token := forgetest.Must(s.Forge.(*backEnd).app.Token(ctx, s.Target))(t)
	_, err := s.Repo(ctx, forge.Repo{Owner: "acme", Name: "secret", As: token})
	forgetest.RequireFault(t, err, codes.NotFound, "acme/secret") // The token opens one repository.
	p.Revoke(string(token))
	forgetest.Must(s.Repo(ctx, s.Target))(t)
	assert.Equal(t, 2, minted(), "a revoked token is replaced")

	assert.Len(t, forgetest.Must(s.Repos(ctx, "", 1))(t).Items, 2)
	assert.Contains(t, fmt.Sprint(s.Diagnose(ctx, s.Target)), "accepts the key of the App gate")
	_, err = s.Repo(ctx, forge.Repo{Owner: "acme", Name: "none"})
	forgetest.RequireFault(t, err, codes.NotFound, "not installed")

	p.SetApp(practice.App{ID: 7, Slug: "gate", Key: &key.PublicKey, Permissions: permissions, TokenLife: tokenMargin / 2})
	s = forgetest.NewSubject(t, Open, cfg, "acme/app")
	first := forgetest.Must(s.Remote(ctx, s.Target))(t)
	assert.NotEqual(t, first, forgetest.Must(s.Remote(ctx, s.Target))(t), "a token near its end is replaced")

	cfg.AppID = 8
	_, err = forgetest.NewSubject(t, Open, cfg, "acme/app").Repo(ctx, s.Target)
	forgetest.RequireFault(t, err, codes.FailedPrecondition, "check the App's id")
}

func TestShortRateLimitIsWaitedOut(t *testing.T) {
	s, p, repo := onPractice(t)
	p.Inject(practice.Fault{Times: 1, Limit: practice.Secondary, Wait: time.Second})
	forgetest.Must(s.CreateIssue(t.Context(), s.Target, &pb.NewIssue{Title: "Once"}))(t)
	assert.Len(t, repo.Issues(), 1)
	assert.Equal(t, 2, p.Count("POST", "/issues"))
}
