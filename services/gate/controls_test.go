package gate_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
)

// issueToken makes a token, and returns the context of its caller.
func (w *world) issueToken(request *pb.CreateTokenRequest) context.Context {
	w.t.Helper()
	made, err := pb.NewAdminServiceClient(w.gate.Conn()).CreateToken(w.admin, request)
	require.NoError(w.t, err)
	return w.as(made.GetSecret())
}

func (w *world) revokeToken(name string) {
	w.t.Helper()
	_, err := pb.NewAdminServiceClient(w.gate.Conn()).RevokeToken(w.admin, &pb.RevokeTokenRequest{Name: name})
	require.NoError(w.t, err)
}

func TestATokenReachesOnlyItsOwnRepositories(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	ci := w.issueToken(&pb.CreateTokenRequest{Name: "ci", Repos: []string{"*/app"}})
	w.done(w.AddComment(ci, comment(app, "Hello")))
	listed, err := w.ListRepos(ci, &pb.ListReposRequest{})
	require.NoError(t, err)
	require.Len(t, listed.GetRepos(), 1)

	for route, got := range map[string]string{
		"write":             failure(w.AddComment(ci, comment(vault, "Hello"))),
		"read":              failure(w.GetIssue(ci, &pb.GetIssueRequest{Repo: vault, IssueNumber: 1})),
		"dry run":           failure(w.CreateIssue(ci, &pb.CreateIssueRequest{Repo: vault, Title: "Hello", DryRun: true})),
		"check":             failure(w.CheckIssue(ci, &pb.CheckIssueRequest{Repo: vault, Draft: "Hello", Agent: "codex"})),
		"beyond the policy": failure(w.AddComment(ci, comment("other/app", "Hello"))),
	} {
		assert.Contains(t, got, "outside your scope", route)
	}
	trial, err := w.TryRequest(ci, &pb.TryRequestRequest{Action: "create_issue", Arguments: `{"repo": "acme/vault", "title": "Hello"}`})
	require.NoError(t, err)
	assert.Equal(t, "refused", trial.GetCheck().GetResult())
}

func TestAReadOnlyTokenWritesByNoRoute(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.openPull()
	ci := w.issueToken(&pb.CreateTokenRequest{Name: "ci", ReadOnly: true})
	who, err := w.GetCaller(ci, &pb.GetCallerRequest{})
	require.NoError(t, err)
	assert.Contains(t, who.GetTools(), "get_issue")
	assert.NotContains(t, who.GetTools(), "add_comment")
	rules, err := w.GetRules(ci, &pb.GetRulesRequest{})
	require.NoError(t, err)
	assert.Contains(t, rules.GetText(), "your token is read-only")

	for route, got := range map[string]string{
		"write":   failure(w.AddComment(ci, comment(app, "Hello"))),
		"dry run": failure(w.CreateIssue(ci, &pb.CreateIssueRequest{Repo: app, Title: "Hello", DryRun: true})),
		"status":  failure(w.CheckPullRequest(ci, &pb.CheckPullRequestRequest{Repo: app, PullNumber: 2, PostStatus: true})),
	} {
		assert.Contains(t, got, "this token is read-only", route)
	}
	trial, err := w.TryRequest(ci, &pb.TryRequestRequest{Action: "create_issue", Arguments: `{"repo": "acme/app", "title": "Hello"}`})
	require.NoError(t, err)
	assert.Equal(t, "refused", trial.GetCheck().GetResult())
	assert.Equal(t, codes.OK, code(w.CheckPullRequest(ci, &pb.CheckPullRequestRequest{Repo: app, PullNumber: 2})))
}

func TestAHoldObeysTheTokenThatReplacedItsCallers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for state, next := range map[string][]*pb.CreateTokenRequest{
		"stopped": {{Name: "a", ReadOnly: true}, {Name: "b", Repos: []string{vault}}},
		"done":    {{Name: "c", Repos: []string{app}}},
	} {
		for _, token := range next {
			id := w.held(w.CommitFiles(w.issueToken(&pb.CreateTokenRequest{Name: token.GetName()}), addFile(token.GetName(), workflow)))
			w.revokeToken(token.GetName())
			w.issueToken(token)
			assert.Equal(t, state, w.approve(id).GetState(), token)
		}
	}
}

func TestALimitThatWouldNotBindIsAnError(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for _, request := range []*pb.CreateTokenRequest{
		{Kind: "person", ReadOnly: true}, {Kind: "admin", Repos: []string{app}},
		{Repos: []string{""}}, {Repos: []string{"!acme/app"}}, {Repos: []string{"acme/*", "!acme/app，acme/vault"}},
	} {
		request.Name = "ci"
		assert.Equal(t, codes.InvalidArgument, code(pb.NewAdminServiceClient(w.gate.Conn()).CreateToken(w.admin, request)), request)
	}
}

func (w *world) pauseAs(person context.Context, name string) string {
	return failure(w.Pause(person, &pb.PauseRequest{Agent: name}))
}

func (w *world) resumeAs(person context.Context, name string) string {
	return failure(w.Pause(person, &pb.PauseRequest{Agent: name, Resume: true}))
}

func (w *world) isPaused(agent context.Context) bool {
	return code(w.CreateIssue(agent, &pb.CreateIssueRequest{Repo: app, Title: "Hello", DryRun: true})) == codes.PermissionDenied
}

func TestAPauseNamesATokenOrAnAgent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	web, api := w.issueToken(&pb.CreateTokenRequest{Name: "web", Agent: "codex"}), w.issueToken(&pb.CreateTokenRequest{Name: "api", Agent: "codex"})
	w.issueToken(&pb.CreateTokenRequest{Name: "old"})
	w.revokeToken("old")
	for name, want := range map[string][]bool{"Web": {true, false, false}, "codex": {true, true, false}, "claude": {false, false, true}} {
		require.Equal(t, "OK: ", w.pauseAs(w.admin, name))
		assert.Equal(t, want, []bool{w.isPaused(web), w.isPaused(api), w.isPaused(w.claude)}, name)
		require.Equal(t, "OK: ", w.resumeAs(w.admin, name))
	}
	for _, name := range []string{"cluade", "old", "all agents"} {
		assert.Contains(t, w.pauseAs(w.admin, name), `use one of "api", "claude", "codex", "web"`)
	}
}

func TestResumingAllLeavesAPauseByName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	codex := w.agent("codex")
	assert.Contains(t, w.resumeAs(w.admin, ""), "is not paused")
	w.pauseAs(w.admin, "claude")
	w.pauseAs(w.admin, "")
	assert.Contains(t, w.resumeAs(w.admin, "codex"), "codex is not paused by that name")
	require.Equal(t, "OK: ", w.resumeAs(w.admin, ""))
	assert.True(t, w.isPaused(w.claude))
	assert.False(t, w.isPaused(codex))
	assert.Contains(t, w.resumeAs(w.admin, ""), "name one of claude")
}

func TestOnlyAnAdministratorOrWhoeverPausedResumes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	// The local administrator's name is "admin" too.
	namesake, ann := w.issueToken(&pb.CreateTokenRequest{Name: "admin", Kind: "person"}), w.issueToken(&pb.CreateTokenRequest{Name: "ann", Kind: "person"})
	w.pauseAs(ann, "")
	assert.Contains(t, w.resumeAs(namesake, ""), "the pause is by ann")
	w.pauseAs(w.admin, "")
	require.Equal(t, "OK: ", w.resumeAs(ann, ""))
	assert.True(t, w.isPaused(w.claude), "the administrator's later pause stays")
	assert.Contains(t, w.resumeAs(namesake, ""), "PermissionDenied")

	w.pauseAs(ann, "")
	require.Equal(t, "OK: ", w.resumeAs(w.admin, ""))
	assert.False(t, w.isPaused(w.claude))
}

// holdOnShared has claude ask to write to a person's branch.
func (w *world) holdOnShared(path string) string {
	w.t.Helper()
	if w.app.Head("shared") == "" {
		_, err := w.app.Commit("shared", "Start", map[string]string{"theirs": "x\n"})
		require.NoError(w.t, err)
	}
	return w.held(w.CommitFiles(w.claude, addFile("shared", path)))
}

func (w *world) approveFor(hours int32, id string) string {
	w.t.Helper()
	approval, err := w.Approve(w.admin, &pb.ApproveRequest{Id: id, Sha256: w.show(id).GetSha256(), ClearHours: hours})
	require.NoError(w.t, err)
	return approval.GetState()
}

func (w *world) clearancesFor(person context.Context) []*pb.GrantedClearance {
	w.t.Helper()
	list, err := w.ListClearances(person, &pb.ListClearancesRequest{})
	require.NoError(w.t, err)
	return list.GetClearances()
}

func (w *world) detailsOf(action string) (details []string) {
	for _, row := range w.records("allowed") {
		if row.GetAction() == action {
			details = append(details, row.GetPayload().GetDetail())
		}
	}
	return details
}

func TestAStoppedApprovalStartsNoClearance(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.holdOnShared("a.txt")
	_, err := w.app.Commit("shared", "Be first", map[string]string{"a.txt": "theirs\n"})
	require.NoError(t, err)
	require.Equal(t, "stopped", w.approveFor(8, id))
	assert.Empty(t, w.clearancesFor(w.admin))
	assert.Empty(t, w.detailsOf("start_clearance"))
	w.holdOnShared("b.txt")
}

func TestAClearanceIsRecordedListedAndEnded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": "overrides: [{when: {agent: claude}, approvals: {people: [ann]}}]"})
	ann, bob := w.issueToken(&pb.CreateTokenRequest{Name: "ann", Kind: "person"}), w.issueToken(&pb.CreateTokenRequest{Name: "bob", Kind: "person"})
	long, short := w.holdOnShared("a.txt"), w.holdOnShared("b.txt")
	require.Equal(t, "done", w.approveFor(8, long))
	require.Equal(t, "done", w.approveFor(1, short))
	w.done(w.CommitFiles(w.claude, addFile("shared", "c.txt")))

	list := w.clearancesFor(ann)
	require.Len(t, list, 1)
	c := list[0]
	assert.Equal(t, []string{"claude", app, "admin", long}, []string{c.GetCaller().GetAgent(), c.GetRepo(), c.GetGrantedBy(), c.GetApprovalId()})
	assert.WithinDuration(t, time.Now().Add(8*time.Hour), c.GetExpiresAt().AsTime(), time.Minute)
	about := ": clearance " + c.GetId() + " for local:claude to write to the branch shared"
	assert.Equal(t, []string{"granted by admin for 1h" + about, "granted by admin for 8h" + about}, w.detailsOf("start_clearance"))

	end := &pb.EndClearanceRequest{Id: c.GetId()}
	assert.Empty(t, w.clearancesFor(bob))
	assert.Equal(t, codes.NotFound, code(w.EndClearance(bob, end)))
	assert.Equal(t, codes.PermissionDenied, code(w.EndClearance(w.claude, end)))
	require.Equal(t, codes.OK, code(w.EndClearance(ann, end)))
	assert.Equal(t, []string{"ended by ann" + about}, w.detailsOf("end_clearance"))
	assert.Empty(t, w.clearancesFor(w.admin))
	w.holdOnShared("d.txt")
}

func TestEachClearanceOfAnApprovalIsListedUntilItRunsOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	plain := w.held(w.CommitFiles(w.claude, addFile("own", workflow)))
	assert.Contains(t, failure(w.Approve(w.admin, &pb.ApproveRequest{Id: plain, Sha256: w.show(plain).GetSha256(), ClearHours: 1})), "offers no clearance")

	w.read(vault)
	require.Equal(t, "done", w.approveFor(1, w.holdOnShared("a.txt")))
	list := w.clearancesFor(w.admin)
	require.Len(t, list, 2)
	assert.Equal(t, "write to this repository after reading the private acme/vault", list[1].GetClearance().Permits())
	assert.Len(t, w.detailsOf("start_clearance"), 2)
	w.pass(time.Hour)
	assert.Empty(t, w.clearancesFor(w.admin))
}
