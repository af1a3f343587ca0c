package gate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
)

// try returns the result of a trial comment, and the rules that refuse it.
func (w *world) try() (result string, rules []string) {
	w.t.Helper()
	tried, err := w.TryRequest(w.claude, &pb.TryRequestRequest{Action: "add_comment", Arguments: `{"repo": "acme/app", "issue_number": 1, "body": "Hello"}`})
	require.NoError(w.t, err)
	for _, violation := range tried.GetCheck().GetVerdict().GetDeny() {
		rules = append(rules, violation.GetRule())
	}
	return tried.GetCheck().GetResult(), rules
}

func TestATrialIsRefusedWhereTheLiveCallWouldBe(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": "budgets: {writes_per_hour: 1}"})
	expect := func(result string, rules ...string) {
		t.Helper()
		got, by := w.try()
		assert.Equal(t, result, got)
		assert.Equal(t, rules, by)
	}
	pause := func(resume bool) {
		_, err := w.Pause(w.admin, &pb.PauseRequest{Resume: resume})
		require.NoError(t, err)
	}
	expect("allowed")
	pause(false)
	expect("refused", "paused")
	pause(true)
	expect("allowed")
	assert.Empty(t, w.app.Issues()[0].Comments)

	w.done(w.AddComment(w.claude, comment(app, "The budget's one write")))
	expect("refused", "budget")
	w.config.Policy.ReadOnly = true
	w.reopen()
	expect("refused", "read_only")
}

func TestUpdateIssueOnAPullRequestMeetsThatActionsRules(t *testing.T) {
	t.Parallel()
	w := newWorld(t, rule(`amend contains {"label": "ui"} if input.action == "update_pull_request"
amend contains {"label": "bug"} if input.action == "update_issue"
hold contains "closing" if input.state == "closed"`))
	w.openPull()
	w.done(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: 2, Title: new("Retitled")}))
	assert.Equal(t, []string{"ui"}, w.app.Issues()[1].Labels)
	assert.Equal(t, "update_pull_request", w.records("")[0].GetAction())

	closed := w.approve(w.held(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: 2, State: "closed"})))
	assert.Equal(t, "done", closed.GetState(), closed.GetReason())

	for _, without := range []string{"update_issue", "update_pull_request"} {
		w.setPolicy(policy{"settings.yaml": `tools: ["*", "!` + without + `"]`})
		w.reopen()
		assert.Contains(t, failure(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: 2, State: "open"})), "[tools] "+without)
	}
}

func TestADryRunMeetsTheRequestIDAndTheStoreAsTheLiveCallWould(t *testing.T) {
	t.Parallel()
	w, secret := newWorld(t, nil), newSecret()
	dry := func(body string) *pb.AddCommentRequest {
		return &pb.AddCommentRequest{Repo: app, IssueNumber: 1, Body: body, RequestId: "one", DryRun: true}
	}
	id := w.held(w.AddComment(w.claude, &pb.AddCommentRequest{Repo: app, IssueNumber: 1, Body: "/lgtm", RequestId: "one"}))
	assert.Contains(t, failure(w.AddComment(w.claude, dry("Else"))), "request_id was used")
	assert.Equal(t, "OK: ", failure(w.AddComment(w.claude, dry("/lgtm"))))
	_, err := w.Reject(w.admin, &pb.RejectRequest{Id: id, Reason: "No"})
	require.NoError(t, err)
	assert.Contains(t, failure(w.AddComment(w.claude, dry("/lgtm"))), "[rejected]")

	_, err = w.app.Commit("main", "Leak", map[string]string{workflow: "token: " + secret + "\n"})
	require.NoError(t, err)
	assert.Contains(t, failure(w.CommitFiles(w.claude, &pb.CommitFilesRequest{
		Repo: app, Branch: "work", Message: "Mend", DryRun: true, Files: []*pb.FileChange{{Path: workflow, Edits: []*pb.Edit{{OldText: secret, NewText: "x"}}}},
	})), "cannot be stored with the secret")
}

func TestGetRulesIsFiledUnderItsRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	require.NoError(t, second(w.GetRules(w.claude, &pb.GetRulesRequest{Repo: vault})))
	assert.Equal(t, vault, w.records("")[0].GetRepo())
	assert.Empty(t, w.forge.Requests())
}
