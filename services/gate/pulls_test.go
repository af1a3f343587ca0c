package gate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
)

func retarget(number int32, base string) *pb.UpdatePullRequestRequest {
	return &pb.UpdatePullRequestRequest{Repo: app, PullNumber: number, Base: base}
}

func TestANewBaseIsJudgedAsANewPullRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, rule(`deny contains "frozen" if { input.action == "create_pull_request"; input.pull.base == "frozen" }`))
	w.person("frozen", map[string]string{"f": "1"})
	w.done(w.CommitFiles(w.claude, addFile("lower", "a")))
	w.done(w.CommitFiles(w.claude, from("lower", addFile("upper", "b"))))
	number := w.done(w.CreatePullRequest(w.claude, pullFrom("upper", "lower"))).GetNumber()

	w.expect("refused own")(w.UpdatePullRequest(w.claude, retarget(number, "frozen")))
	assert.Contains(t, failure(w.UpdatePullRequest(w.claude, retarget(number, "nowhere"))), "no branch")
	w.expect("unchanged")(w.UpdatePullRequest(w.claude, retarget(number, "lower")))
	w.expect("held others_work")(w.UpdatePullRequest(w.agent("codex"), retarget(number, "main")))
	w.done(w.UpdatePullRequest(w.claude, retarget(number, "main")))
	assert.Equal(t, "lower", w.records("done")[0].GetPayload().GetChange().GetReplaced().GetBase())

	w.forge.AddUser("alice")
	w.app.AddReview(int(number), practice.Review{Author: "alice", Event: "APPROVE"})
	w.done(w.UpdatePullRequest(w.claude, retarget(number, "lower")))
	w.expect("held new_base")(w.UpdatePullRequest(w.claude, retarget(number, "main")))
	w.app.SetAutoMerge(int(number), true)
	w.expect("held auto_merge new_base")(w.UpdatePullRequest(w.claude, with(retarget(number, "main"), "draft", true).(*pb.UpdatePullRequestRequest)))
}

func TestRerunChecks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.openPull()
	rerun := func(ref, check string) (*pb.WriteResult, error) {
		return w.RerunChecks(w.claude, &pb.RerunChecksRequest{Repo: app, Ref: ref, Check: check})
	}
	states := func(ref string) (all []string) {
		answer, err := w.GetChecks(w.claude, &pb.GetChecksRequest{Repo: app, Ref: ref})
		require.NoError(t, err)
		for _, check := range answer.GetChecks() {
			all = append(all, check.GetName()+" "+check.GetState())
		}
		return all
	}
	fail := func(ref, workflow string, jobs ...string) {
		for _, job := range jobs {
			w.app.AddCheck(ref, practice.Check{Workflow: workflow, Name: job, Conclusion: "failure"})
		}
	}
	fail("main", "Deploy", "deploy")
	assert.Equal(t, []string{"deploy failure"}, states(""))
	w.expect("refused reruns")(rerun("main", ""))
	w.done(w.CreateBranch(w.claude, &pb.CreateBranchRequest{Repo: app, Branch: "twin"}))
	w.expect("unchanged")(rerun("twin", ""))

	w.app.Dispatch("work", "Preview")
	fail("work", "Preview", "preview")
	fail("work", "CI", "lint", "test")
	w.done(rerun("work", "test"))
	assert.Equal(t, []string{"preview failure", "lint failure", "test pending"}, states("pull/2/head"))
	w.expect("unchanged")(rerun("work", ""))

	fail("work", "CI", "test")
	w.done(w.CreateBranch(w.claude, &pb.CreateBranchRequest{Repo: app, Branch: "same", Base: "work"}))
	w.app.SetAutoMerge(2, true)
	w.app.StartRun("same", "Docs")
	fail("same", "Docs", "docs")
	w.expect("held auto_merge")(rerun("same", ""))
	assert.Contains(t, failure(rerun("work", "tset")), "no check")
	w.approve(w.expect("held auto_merge")(rerun("work", "")).GetApprovalId())
	assert.Equal(t, []string{"preview failure", "lint pending", "test pending", "docs failure"}, states("work"))
}

func TestRequestingChangesOfTheSameAccountIsAComment(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.openPull()
	w.forge.AddUser("alice")
	for number, want := range map[int32]string{2: "commented", w.personsPull("theirs", practice.Pull{Issue: practice.Issue{Author: "alice"}}): "changes_requested"} {
		result := w.done(w.ReviewPullRequest(w.agent("codex"), &pb.ReviewPullRequestRequest{Repo: app, PullNumber: number, Event: "request_changes", Body: "Add a test."}))
		pull, err := w.GetPullRequest(w.claude, &pb.GetPullRequestRequest{Repo: app, PullNumber: number})
		require.NoError(t, err)
		review := pull.GetReviews()[0]
		assert.Equal(t, want, review.GetState())
		assert.Equal(t, want == "commented", review.GetComment().GetBody() != "Add a test." && len(result.GetWarnings()) == 1)
	}
}

func TestAttachmentsOnGitHubAreItsOwnLinks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	uploads := w.forge.URL + "/user-attachments/"
	number := w.app.AddIssue(practice.Issue{Title: "Crash", Body: "[crash.log](" + uploads + `files/1/crash.log) <img alt="Screen" src="` + uploads +
		`assets/ab" /> ` + uploads + "assets/cd [fake](https://example.com/user-attachments/files/2/x)"})
	answer, err := w.GetIssue(w.claude, &pb.GetIssueRequest{Repo: app, IssueNumber: int32(number)})
	require.NoError(t, err)
	var found []string
	for _, attachment := range answer.GetIssue().GetAttachments() {
		found = append(found, attachment.GetName(), attachment.GetUrl())
	}
	assert.Equal(t, []string{"crash.log", uploads + "files/1/crash.log", "Screen", uploads + "assets/ab", "cd", uploads + "assets/cd"}, found)
}
