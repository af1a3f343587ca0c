package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
	"forgegate/tests/rig"
)

const workflow = ".github/workflows/ci.yml"

func (w *world) show(ctx context.Context, id string) *pb.Approval {
	w.t.Helper()
	shown, err := w.people().ShowApproval(ctx, &pb.ShowApprovalRequest{Id: id})
	require.NoError(w.t, err)
	return shown
}

func (w *world) approve(held *pb.WriteResult, clearHours int32) *pb.Approval {
	w.t.Helper()
	ctx, id := w.person(""), held.GetApprovalId()
	approval, err := w.people().Approve(ctx, &pb.ApproveRequest{Id: id, Sha256: w.show(ctx, id).GetSha256(), ClearHours: clearHours})
	require.NoError(w.t, err)
	return approval
}

func (a agent) approvalState(held *pb.WriteResult) *pb.GetApprovalResponse {
	return ask[pb.GetApprovalResponse](a, "get_approval", obj{"approval_id": held.GetApprovalId()})
}

func TestAHeldCommitLandsOnceWhenApproved(t *testing.T) {
	t.Parallel()
	onBothStores(t, "", func(t *testing.T, w *world) {
		r := w.app(nil)
		claude, args := w.agent("claude", r), commit("ci", file(workflow, "on: push\n"))
		code, _, err := claude.http(http.MethodPost, "/v1/repos/"+r.name+"/commits", marshal(args))
		require.NoError(t, err)
		assert.Equal(t, http.StatusAccepted, code)
		held := claude.isHeld("held_files", "commit_files", args)
		id := held.GetApprovalId()
		assert.Equal(t, "http://console.test/approvals/"+id, held.GetApprovalUrl())
		claude.fails("get_checks", obj{"ref": "ci"}, id)

		w.restart()
		pending, err := w.people().ListApprovals(w.asAdmin(), &pb.ListApprovalsRequest{})
		require.NoError(t, err)
		require.Len(t, pending.GetApprovals(), 1, "a retry gets the same hold")
		shown := w.show(w.person(""), id)
		assert.Contains(t, shown.GetDiff(), "+on: push")

		_, err = w.people().Approve(w.as(claude.token), &pb.ApproveRequest{Id: id, Sha256: shown.GetSha256()})
		assert.Equal(t, codes.PermissionDenied, status.Code(err))
		_, err = w.people().Approve(w.person(""), &pb.ApproveRequest{Id: id, Sha256: "00" + shown.GetSha256()})
		assert.Equal(t, codes.FailedPrecondition, status.Code(err))
		w.agent("claude", r).fails("get_approval", obj{"approval_id": id}, "no approval")
		assert.Empty(t, r.head("ci"))

		// Work on other files does not void the approval.
		main := r.clone()
		main.commit("Other work", map[string]string{"other.txt": "x"})
		main.git("push")

		var clicks sync.WaitGroup
		for _, replica := range []*world{w, w.replica(), w} {
			person := w.person("")
			clicks.Go(func() {
				approval, err := replica.people().Approve(person, &pb.ApproveRequest{Id: id, Sha256: shown.GetSha256()})
				assert.NoError(t, err)
				assert.Equal(t, "done", approval.GetState(), approval.GetReason())
			})
		}
		outcome := ask[pb.GetApprovalResponse](claude, "get_approval", obj{"approval_id": id, "wait_seconds": 30})
		clicks.Wait()
		assert.Equal(t, r.head("ci"), outcome.GetResult().GetCommit())
		assert.Equal(t, "1", r.clone("--branch", "ci").git("rev-list", "--count", "origin/main..HEAD"))
		assert.Equal(t, r.head("ci"), claude.does("commit_files", args).GetCommit())
		assert.Len(t, w.records(&pb.RecordFilter{Result: "done"}), 1)
		claude.does("commit_files", commit("ci", file("more.txt", "the branch is the agent's")))
	})
}

func TestAnApprovalStopsWhenTheWriteIsNoLongerWhatWasShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "approvals: {expire_hours: 2}\n")
	r := w.app(map[string]string{workflow: "on: push\njobs: {}\n"})
	claude := w.agent("claude", r)
	hold := func(a agent, branch string) *pb.WriteResult {
		return a.isHeld("held_files", "commit_files", commit(branch, edit(workflow, "push", "pull_request")))
	}
	stops := func(held *pb.WriteResult, why string) {
		t.Helper()
		approval := w.approve(held, 0)
		assert.Equal(t, "stopped", approval.GetState())
		assert.Contains(t, approval.GetReason(), why)
		assert.Empty(t, r.head(approval.GetPlan().GetRefUpdate().GetBranch()))
	}

	changed := hold(claude, "changed")
	main := r.clone()
	main.commit("Change the workflow", map[string]string{workflow: "on: push\njobs: {evil: {}}\n"})
	main.git("push")
	stops(changed, "no longer what was shown")

	leaver := claude
	leaver.token = w.newToken(&pb.CreateTokenRequest{Name: "leaver"})
	revoked := hold(leaver, "revoked")
	_, err := w.admin().RevokeToken(w.asAdmin(), &pb.RevokeTokenRequest{Name: "leaver"})
	require.NoError(t, err)
	stops(revoked, "revoked")

	denied := hold(claude, "denied")
	w.policyFile("settings.yaml", "approvals: {expire_hours: 2}\nbranches: {deny: [denied]}\n")
	w.restart()
	stops(denied, "protected_branches")

	rejected := hold(claude, "rejected")
	_, err = w.people().Reject(w.person(""), &pb.RejectRequest{Id: rejected.GetApprovalId(), Reason: "Not now"})
	require.NoError(t, err)
	assert.Equal(t, "Not now", claude.approvalState(rejected).GetReason())

	expired := hold(claude, "expired")
	w.pass(3 * time.Hour)
	assert.Equal(t, "expired", claude.approvalState(expired).GetState())
	for _, held := range []*pb.WriteResult{rejected, expired} {
		id := held.GetApprovalId()
		_, err = w.people().Approve(w.asAdmin(), &pb.ApproveRequest{Id: id, Sha256: w.show(w.asAdmin(), id).GetSha256()})
		assert.Equal(t, codes.FailedPrecondition, status.Code(err))
	}
	assert.Empty(t, w.records(&pb.RecordFilter{Result: "done"}))
}

func TestAGateWithAnotherScopeDoesNotLoseAHold(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	held := w.agent("claude", w.app(nil)).isHeld("held_files", "commit_files", commit("ci", file(workflow, "x")))
	w.config.Policy.Repos = []string{"other/*"}
	other, id := w.replica(), held.GetApprovalId()
	_, err := other.people().Approve(other.asAdmin(), &pb.ApproveRequest{Id: id, Sha256: w.show(w.asAdmin(), id).GetSha256()})
	require.ErrorContains(t, err, "the gate that held it")
	assert.Equal(t, "done", w.approve(held, 0).GetState())
}

func TestOneApprovalCanClearATask(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	public, private := w.app(nil), w.repo(rig.Repo{Private: true, Files: map[string]string{"plan.md": "Private"}})
	public.post("/branches", obj{"new_branch_name": "theirs"})
	claude := w.agent("claude", public)

	assert.Equal(t, "done", w.approve(claude.isHeld("branch_ownership", "commit_files", commit("theirs", file("a", "1"))), 0).GetState())
	assert.Equal(t, "done", w.approve(claude.isHeld("branch_ownership", "commit_files", commit("theirs", file("b", "2"))), 2).GetState())
	claude.does("commit_files", commit("theirs", file("c", "3")))
	claude.isHeld("held_files", "commit_files", commit("theirs", file(workflow, "on: push")))
	w.agent("claude", public).isHeld("branch_ownership", "commit_files", commit("theirs", file("d", "4")))

	claude.in(private).readFile("", "plan.md")
	assert.Equal(t, "done", w.approve(claude.isHeld("flow", "create_issue", obj{"title": "First"}), 2).GetState())
	claude.does("create_issue", obj{"title": "Second"})

	w.pass(3 * time.Hour)
	claude.isHeld("flow", "create_issue", obj{"title": "Third"})
	claude.isHeld("branch_ownership", "commit_files", commit("theirs", file("e", "5")))
	w.pass(6 * time.Hour)
	claude.does("create_issue", obj{"title": "Fourth"})
	assert.Len(t, public.list("/issues"), 3)
}

func TestAHeldPushLandsUnchangedAndIsAnnounced(t *testing.T) {
	t.Parallel()
	announced := make(chan string, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Text string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&message))
		announced <- message.Text
	}))
	defer hook.Close()
	w := newWorld(t, "", func(w *world) { w.config.Webhook = gate.Secret(hook.URL) })
	r := w.app(nil)
	local := w.agent("claude", r).clone()
	pushed := local.commit("Tell <!channel>", map[string]string{workflow: "on: push\n"})
	output := local.refused("push", "origin", "HEAD:refs/heads/ci")
	assert.Equal(t, output, local.refused("push", "origin", "HEAD:refs/heads/ci"), "the same hold")

	pending, err := w.people().ListApprovals(w.asAdmin(), &pb.ListApprovalsRequest{})
	require.NoError(t, err)
	require.Len(t, pending.GetApprovals(), 1)
	id := pending.GetApprovals()[0].GetId()
	assert.Contains(t, output, "/approvals/"+id)
	assert.Regexp(t, "&lt;!channel&gt;.*\n.*/approvals/"+id, <-announced)

	w.restart()
	assert.Equal(t, "done", w.approve(&pb.WriteResult{ApprovalId: id}, 0).GetState())
	assert.Equal(t, pushed, r.head("ci"))
}

func TestAnApprovedWriteWaitsOutAPause(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.repo(rig.Repo{})
	claude := w.agent("claude", r)
	number := r.post("/issues", obj{"title": "Ship"}).Number
	held := claude.isHeld("bot_commands", "add_comment", obj{"issue_number": number, "body": "/lgtm"})
	w.pause("", false)
	assert.Equal(t, "approved", w.approve(held, 0).GetState())
	assert.Empty(t, r.list(fmt.Sprintf("/issues/%d/comments", number)))

	w.pause("", true)
	w.pass(time.Minute)
	assert.Equal(t, "done", ask[pb.GetApprovalResponse](claude, "get_approval", obj{"approval_id": held.GetApprovalId(), "wait_seconds": 30}).GetState())
	assert.Len(t, r.list(fmt.Sprintf("/issues/%d/comments", number)), 1)
}

func (w *world) pause(agent string, resume bool) {
	_, err := w.people().Pause(w.asAdmin(), &pb.PauseRequest{Agent: agent, Resume: resume})
	require.NoError(w.t, err)
}

func TestPeopleHandleOnlyTheirOwnTeam(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	web := w.agent("claude", w.app(nil))
	web.token = w.newToken(&pb.CreateTokenRequest{Name: "web-claude", Agent: "claude", Team: "web"})
	id := web.isHeld("held_files", "commit_files", commit("ci", file(workflow, "x"))).GetApprovalId()
	for team, sees := range map[string]int{"web": 1, "data": 0, "": 1} {
		person := w.person(team)
		list, err := w.people().ListApprovals(person, &pb.ListApprovalsRequest{})
		require.NoError(t, err)
		assert.Len(t, list.GetApprovals(), sees, team)
		records, err := w.people().ListRecords(person, &pb.ListRecordsRequest{Filter: &pb.RecordFilter{Result: "held"}})
		require.NoError(t, err)
		assert.Len(t, records.GetRecords(), sees, team)
	}
	_, err := w.people().Approve(w.person("data"), &pb.ApproveRequest{Id: id, Sha256: w.show(w.asAdmin(), id).GetSha256()})
	assert.Equal(t, codes.PermissionDenied, status.Code(err))
}
