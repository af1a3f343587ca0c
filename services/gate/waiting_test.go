package gate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
)

func (w *world) outcome(id string) *pb.GetApprovalResponse {
	w.t.Helper()
	answer, err := w.GetApproval(w.claude, &pb.GetApprovalRequest{ApprovalId: id})
	require.NoError(w.t, err)
	return answer
}

func pullFrom(head, base string) *pb.CreatePullRequestRequest {
	return &pb.CreatePullRequestRequest{Repo: app, Head: head, Base: base, Title: "From " + head}
}

func TestAPullRequestWaitsBehindItsBranch(t *testing.T) {
	t.Parallel()
	for want, end := range map[string]func(w *world, id string){
		"done":    func(w *world, id string) { w.approve(id) },
		"expired": func(w *world, _ string) { w.pass(73 * time.Hour) },
		"stopped by a rejection": func(w *world, id string) {
			require.NoError(w.t, second(w.Reject(w.admin, &pb.RejectRequest{Id: id, Reason: "No."})))
		},
		"stopped by a withdrawal": func(w *world, id string) {
			require.NoError(w.t, second(w.WithdrawApproval(w.claude, &pb.WithdrawApprovalRequest{ApprovalId: id})))
		},
		"stopped by a newer rule": func(w *world, id string) {
			w.setPolicy(rule(`hold contains "look" if input.action == "create_pull_request"`))
			w.reopen()
			w.approve(id)
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			branch := w.held(w.CommitFiles(w.claude, addFile("work", workflow)))
			w.expect("refused secrets")(w.CreatePullRequest(w.claude, with(pullFrom("work", ""), "body", w.botToken).(*pb.CreatePullRequestRequest)))
			require.Equal(t, codes.NotFound, code(w.CreatePullRequest(w.agent("codex"), pullFrom("work", ""))))
			pull := w.held(w.CreatePullRequest(w.claude, pullFrom("work", "")))
			assert.Equal(t, pull, w.held(w.CreatePullRequest(w.claude, pullFrom("work", ""))))
			assert.Equal(t, "pending", w.outcome(pull).GetState())
			assert.Equal(t, "From work", w.show(branch).GetFollowers()[0].GetPlan().GetNewPullRequest().GetTitle())
			inbox, err := w.ListApprovals(w.admin, &pb.ListApprovalsRequest{})
			require.NoError(t, err)
			assert.Len(t, inbox.GetApprovals(), 1)

			end(w, branch)
			w.pass(time.Minute)
			assert.Regexp(t, "^"+w.outcome(pull).GetState(), want)
			assert.Equal(t, want == "done", w.forge.Count("POST", "/pulls") == 1)
		})
	}
}

func TestAWaitingPullRequestNeedsItsOwnApprovalAndBothBranches(t *testing.T) {
	t.Parallel()
	w := newWorld(t, rule(`hold contains "look" if input.action == "create_pull_request"`))
	c := w.clone(app)
	lower := w.held(c.commit("Lower", map[string]string{workflow: "1"}).push(w.claude, "lower"))
	upper := w.held(c.commit("Upper", map[string]string{instructions: "1"}).push(w.claude, "upper"))
	first, second := w.held(w.CreatePullRequest(w.claude, pullFrom("lower", ""))), w.held(w.CreatePullRequest(w.claude, pullFrom("upper", "lower")))
	assert.Equal(t, "waiting", w.approve(second).GetState())
	require.Equal(t, "done", w.approve(upper).GetState())
	assert.Equal(t, lower, w.show(second).GetBehind())
	require.Equal(t, "done", w.approve(lower).GetState())
	assert.Equal(t, []string{"pending", "done"}, []string{w.show(first).GetState(), w.show(second).GetState()})
	assert.Equal(t, "done", w.approve(first).GetState())
}

func TestANewerPushSupersedesAHold(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.clone(app)
	dropped := w.held(c.commit("One", map[string]string{workflow: "1"}).push(w.claude, "work"))
	pull := w.held(w.CreatePullRequest(w.claude, pullFrom("work", "")))
	others := w.held(c.push(w.agent("codex"), "work"))
	contained := w.held(c.amend("Reworded").push(w.claude, "work"))
	last := w.held(c.commit("Two", map[string]string{"a": "2"}).push(w.claude, "work"))
	states := func() []string {
		return []string{w.show(dropped).GetState(), w.show(contained).GetState(), w.show(pull).GetState(), w.show(others).GetState()}
	}
	assert.Equal(t, []string{"superseded", "superseded", "waiting", "pending"}, states())
	assert.Contains(t, failure(w.Approve(w.admin, &pb.ApproveRequest{Id: dropped, Sha256: w.show(dropped).GetSha256()})), "superseded already")
	w.approve(last)
	assert.Equal(t, []string{"superseded", "done", "done", "pending"}, states())

	held := w.held(c.commit("Three", map[string]string{workflow: "3"}).push(w.claude, "work"))
	built := w.held(w.CommitFiles(w.claude, addFile("work", instructions)))
	assert.Equal(t, "pending", w.show(held).GetState())
	result := w.done(c.at("work").commit("Without the workflow", map[string]string{"b": "1"}).push(w.claude, "work"))
	assert.Contains(t, result.GetWarnings()[0], held)
	assert.Equal(t, []string{"superseded", "done"}, []string{w.show(held).GetState(), w.approve(built).GetState()})
}

func TestAHoldWhoseWorkHasLandedIsDone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.person("main", map[string]string{workflow: "old"})
	c := w.clone(app).commit("One", map[string]string{workflow: "new"})
	pushed, built := w.held(c.push(w.claude, "pushed")), w.held(w.CommitFiles(w.claude, edit("built", workflow, "old", "new")))
	c.commit("More", map[string]string{"a": "1"}).pushAsPerson("pushed")
	c.pushAsPerson("built")
	for _, id := range []string{pushed, built} {
		assert.Contains(t, w.approve(id).GetResult().GetNote(), "by another write")
	}
}

func TestAnAgentListsAndWithdrawsItsOwnHolds(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	codex := w.agent("codex")
	first, latest := w.held(w.CommitFiles(w.claude, addFile("a", workflow))), w.held(w.CommitFiles(w.claude, addFile("b", workflow)))
	w.held(w.CommitFiles(codex, addFile("c", workflow)))
	listed := func() (ids []string) {
		for _, hold := range w.outcome("").GetHolds() {
			ids = append(ids, hold.GetApprovalId())
		}
		return ids
	}
	assert.Equal(t, []string{latest, first}, listed())
	withdraw := &pb.WithdrawApprovalRequest{ApprovalId: first}
	assert.Equal(t, codes.NotFound, code(w.WithdrawApproval(codex, withdraw)))
	for range 2 {
		require.NoError(t, second(w.WithdrawApproval(w.claude, withdraw)))
	}
	assert.Equal(t, []string{latest}, listed())
	assert.Equal(t, []string{"withdraw_approval", first, app}, []string{w.records("")[1].GetAction(), w.records("")[1].GetOperationId(), w.records("")[1].GetRepo()})
	assert.Contains(t, failure(w.Approve(w.admin, &pb.ApproveRequest{Id: first, Sha256: w.show(first).GetSha256()})), "withdrawn already")
	w.approve(latest)
	assert.Contains(t, failure(w.WithdrawApproval(w.claude, &pb.WithdrawApprovalRequest{ApprovalId: latest})), "done already")
}

func TestAStackAsksOnce(t *testing.T) {
	t.Parallel()
	for want, rejected := range map[string]bool{"done": false, "stopped": true} {
		w := newWorld(t, nil)
		c := w.clone(app)
		a := w.held(c.commit("A", map[string]string{workflow: "1"}).push(w.claude, "a"))
		b := w.held(c.commit("B", map[string]string{"b": "1"}).push(w.claude, "b"))
		top := w.held(c.commit("C", map[string]string{"c": "1"}).push(w.claude, "c"))
		mistyped := w.held(w.CreatePullRequest(w.claude, pullFrom("c", "b")))
		pull := w.held(w.CreatePullRequest(w.claude, with(pullFrom("c", "b"), "title", "Better").(*pb.CreatePullRequestRequest)))
		assert.Equal(t, []string{"waiting", "waiting", "superseded"}, []string{w.show(b).GetState(), w.show(top).GetState(), w.show(mistyped).GetState()})
		if rejected {
			require.NoError(t, second(w.Reject(w.admin, &pb.RejectRequest{Id: a, Reason: "No."})))
		} else {
			w.approve(a)
			w.done(w.CommitFiles(w.claude, addFile("b", "more")))
			w.done(c.amend("The top, although the bottom has moved").push(w.claude, "c"))
		}
		assert.Equal(t, []string{want, want, want}, []string{w.show(b).GetState(), w.show(top).GetState(), w.show(pull).GetState()})
	}
}

func TestAStackedPushThatIsStillHeldGoesToAPerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.clone(app)
	w.held(c.commit("A", map[string]string{workflow: "bad"}).push(w.claude, "a"))
	b := w.held(c.commit("B", map[string]string{"b": "1"}).push(w.claude, "b"))
	w.approve(w.held(c.at("main").commit("A", map[string]string{workflow: "good"}).push(w.claude, "a")))
	assert.Equal(t, "pending", w.show(b).GetState())
	assert.Empty(t, w.app.Head("b"))
}

func TestAStackedPushWhoseBaseLandsUnapprovedGoesToAPerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.clone(app)
	a := w.held(c.commit("A", map[string]string{workflow: "1"}).push(w.claude, "a"))
	b := w.held(c.commit("B", map[string]string{"b": "1"}).push(w.claude, "b"))
	assert.Contains(t, failure(w.Approve(w.admin, &pb.ApproveRequest{Id: b, Sha256: w.show(b).GetSha256()})), "needs no decision")
	c.git("push", "--quiet", "origin", "HEAD~:refs/heads/a")
	require.Equal(t, "done", w.outcome(a).GetState())
	w.pass(time.Second)
	require.Equal(t, "pending", w.show(b).GetState())
	assert.Equal(t, "done", w.approve(b).GetState())
}

func TestAPullRequestEndsWithAPushThatAnotherWriteOvertakes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.held(w.clone(app).commit("Much work", map[string]string{workflow: "1"}).push(w.claude, "work"))
	pull := w.held(w.CreatePullRequest(w.claude, pullFrom("work", "")))
	w.done(w.CommitFiles(w.claude, addFile("work", "a")))
	assert.Equal(t, "stopped", w.outcome(pull).GetState())
}

func TestAHoldThatLandedRoundTheGateNeedsNoPerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": "branches: {hold: [work]}"})
	c := w.clone(app).commit("One", map[string]string{"a": "1"})
	branch, pull := w.held(c.push(w.claude, "work")), w.held(w.CreatePullRequest(w.claude, pullFrom("work", "")))
	assert.Equal(t, "pending", w.outcome(branch).GetState())
	c.pushAsPerson("work")
	assert.Equal(t, "done", w.outcome(branch).GetState())
	w.pass(time.Second)
	assert.Equal(t, "done", w.outcome(pull).GetState())
}
