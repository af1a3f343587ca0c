package gate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
)

func TestPostingAStatusIsARightThatSettingsName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	check := &pb.CheckPullRequestRequest{Repo: app, PullNumber: w.personsPull("theirs", practice.Pull{AutoMerge: true}), PostStatus: true}
	assert.Contains(t, failure(w.CheckPullRequest(w.claude, check)), "[statuses]")
	w.setPolicy(policy{"settings.yaml": "overrides: [{when: {agent: claude}, identity: {post_status: true}}]"})
	w.reopen()
	assert.Equal(t, "OK: ", failure(w.CheckPullRequest(w.claude, check)))
}

func TestWhatCouldSetOffAMergeIsHeld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	update := func(req *pb.UpdatePullRequestRequest, number int32) (*pb.WriteResult, error) {
		req.Repo, req.PullNumber = app, number
		return w.UpdatePullRequest(w.claude, req)
	}
	w.openPull()
	drafted, closed := w.personsPull("a", practice.Pull{Draft: true}), w.personsPull("b", practice.Pull{Issue: practice.Issue{Closed: true}})
	w.expect("held others_work")(update(&pb.UpdatePullRequestRequest{Draft: new(false)}, drafted))
	w.expect("held others_work")(update(&pb.UpdatePullRequestRequest{State: "open"}, closed))
	w.expect("held others_work")(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: closed, State: "open"}))
	w.expect("held others_work")(update(&pb.UpdatePullRequestRequest{State: "closed"}, drafted))
	w.expect("done")(update(&pb.UpdatePullRequestRequest{AddLabels: []string{"bug"}}, drafted))

	w.app.SetAutoMerge(2, true)
	w.expect("held auto_merge")(update(&pb.UpdatePullRequestRequest{AddLabels: []string{"bug"}}, 2))
	w.expect("done")(update(&pb.UpdatePullRequestRequest{Draft: new(true)}, 2))
	w.app.SetAutoMerge(2, true)
	w.expect("held auto_merge")(update(&pb.UpdatePullRequestRequest{Draft: new(false)}, 2))
	w.app.SetAutoMerge(2, false)
	w.expect("done")(update(&pb.UpdatePullRequestRequest{Draft: new(false), Title: new("Ready")}, 2))
}

func TestAFailedCheckOfAScheduledMergeGetsNoSecondRunFromAnotherBranch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	branch := func(name string) (*pb.WriteResult, error) {
		return w.CreateBranch(w.claude, &pb.CreateBranchRequest{Repo: app, Branch: name, Base: "work"})
	}
	w.openPull()
	w.app.SetAutoMerge(2, true)
	w.done(branch("early"))

	w.app.AddCheck("work", practice.Check{Workflow: "CI", Name: "test", Conclusion: "failure"})
	late := w.expect("held auto_merge")(branch("late"))
	w.expect("held auto_merge")(w.CreatePullRequest(w.claude, &pb.CreatePullRequestRequest{Repo: app, Head: "early", Title: "Again"}))
	stacked := addFile("stacked", "b")
	stacked.Base = "work"
	w.done(w.CommitFiles(w.claude, stacked))
	w.approve(late.GetApprovalId())

	w.app.SetAutoMerge(2, false)
	w.done(branch("later"))
}

func TestAClearanceLiftsOnlyTheReasonThatWasShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	number := w.personsPull("theirs", practice.Pull{})
	grant := func(id string) {
		require.NoError(t, second(w.Approve(w.admin, &pb.ApproveRequest{Id: id, Sha256: w.show(id).GetSha256(), ClearHours: 1})))
	}
	grant(w.held(w.CommitFiles(w.claude, addFile("theirs", "a"))))
	w.done(w.CommitFiles(w.claude, addFile("theirs", "b")))
	w.app.SetAutoMerge(int(number), true)
	grant(w.held(w.CommitFiles(w.claude, addFile("theirs", "c"))))
	w.done(w.CommitFiles(w.claude, addFile("theirs", "d")))
}

func TestAReleaseOfUnmergedWorkIsHeld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": everyTool})
	w.done(w.CommitFiles(w.claude, addFile("work", "a")))
	w.person("stable", map[string]string{"fix": "x\n"})
	w.app.Protect("stable")
	w.expect("held releases")(w.CreateRelease(w.claude, &pb.CreateReleaseRequest{Repo: app, Tag: "v1", Commit: "work"}))
	w.expect("done")(w.CreateRelease(w.claude, &pb.CreateReleaseRequest{Repo: app, Tag: "v2", Commit: "stable"}))
	w.expect("done")(w.CreateRelease(w.claude, &pb.CreateReleaseRequest{Repo: app, Tag: "v3"}))
}
