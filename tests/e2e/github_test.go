package e2e_test

// GitHub is the practice forge in these tests.

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
	"forgegate/tests/rig"
)

// company is a private repository under an organisation's rules, and a gate with a credential that has what the manual lists.
type company struct {
	*world
	github *rig.PracticeServer
	app    *practice.Repository
}

func forEachCredential(t *testing.T, without []string, test func(*testing.T, company)) {
	for _, kind := range rig.CredentialKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := company{github: rig.Practice(t)}
			c.app = c.github.Repo(t, practice.Repo{
				Owner: "acme", Name: "app", Private: true, Files: map[string]string{"app.txt": numbered(40)}, Labels: []string{"bug"},
				PushProtection: []string{"known only to GitHub"},
				Rulesets: []practice.Ruleset{
					{Rules: []string{"non_fast_forward"}, AuthorSuffix: "@users.noreply.127.0.0.1"}, {Branches: "main", Rules: []string{"pull_request"}},
				},
			})
			c.github.AddToken(practice.Token{Login: "colleague", Concealed: true})
			credential := c.github.Credential(t, kind, without...)
			c.world = newWorld(t, "tools: ['*', merge_pull_request, create_release]\n", onGitHub(c.github), func(w *world) {
				forge := &w.config.Forges[0]
				forge.Token, forge.AppID, forge.AppKey = gate.Secret(credential.Token), credential.AppID, gate.Secret(credential.AppKey)
			})
			test(t, c)
		})
	}
}

func TestFromAnIssueToAReleaseOnGitHub(t *testing.T) {
	t.Parallel()
	forEachCredential(t, nil, func(t *testing.T, c company) {
		claude, pull := c.agent("claude", repo{name: "acme/app"}), obj{"pull_number": 2}
		read := func() *pb.GetPullRequestResponse {
			return ask[pb.GetPullRequestResponse](claude, "get_pull_request", pull)
		}
		c.app.AddIssue(practice.Issue{Title: "Line 11 is wrong", Author: "colleague"})
		assert.False(t, ask[pb.GetIssueResponse](claude, "get_issue", obj{"issue_number": 1}).GetIssue().GetUntrusted())
		claude.does("commit_files", commit("work", edit("app.txt", "line 11 of", "LINE 11 of")))
		assert.Regexp(t, `^claude <\d+\+gate`, rig.Git(t, c.app.Dir(), "log", "-1", "--format=%an <%ae>", "work"))
		claude.does("create_pull_request", obj{"head": "work", "title": "Mend line 11", "draft": true, "labels": []string{"bug"}, "reviewers": []string{"colleague"}})
		claude.does("update_pull_request", with(pull, "draft", false))

		c.app.AddCheck("work", practice.Check{Name: "test", Conclusion: "failure", Log: "FAIL: line 12\n##[error]exit 1\n" + numbered(2000)})
		c.app.AddReview(2, practice.Review{Author: "colleague", Event: "REQUEST_CHANGES", Comments: []practice.LineComment{
			{Path: "app.txt", Side: "LEFT", Line: 11, Body: "Keep it"}, {Path: "app.txt", StartLine: 12, Line: 13, Body: "These too"},
		}})
		found := ask[pb.GetPullRequestResponse](claude, "get_pull_request", with(pull, "check", "test"))
		assert.Equal(t, "FAIL: line 12\n##[error]exit 1\n", found.GetChecks()[0].GetLogTail())
		assert.Equal(t, []string{"old 0-11", "new 12-13"}, places(found))
		claude.fails("merge_pull_request", pull, "test", "colleague")

		catchUp := c.app.Lag()
		head := claude.does("commit_files", commit("work", edit("app.txt", "line 1 of", "First\nline 1 of"))).GetCommit()
		found = read()
		assert.Equal(t, head, found.GetPullRequest().GetHeadCommit())
		assert.Empty(t, found.GetChecks(), "those of the old head")
		require.NoError(t, catchUp())
		assert.Equal(t, []string{"old 0-11", "new 13-14"}, places(read()))

		claude.does("add_comment", obj{"issue_number": 2, "thread_id": found.GetThreads()[0].GetId(), "resolve": true, "body": "Done"})
		claude.does("review_pull_request", with(pull, "comments", []obj{{"path": "app.txt", "side": "old", "start_line": 10, "line": 11, "body": "Gone"}}))
		assert.Equal(t, []string{"new 13-14", "old 10-11"}, places(read()))
		claude.does("update_pull_request", with(pull, "reviewers", []string{"colleague"}))

		c.app.AddCheck("work", practice.Check{Name: "test", Conclusion: "failure"})
		c.app.StartRun("work", "CI")
		c.app.AddCheck("work", practice.Check{Name: "test", Conclusion: "success"})
		c.app.AddReview(2, practice.Review{Author: "colleague", Event: "APPROVE"})
		assert.Equal(t, claude.does("merge_pull_request", pull).GetCommit(), c.app.Head("main"))
		claude.through("rest").does("create_release", obj{"tag": "v1.0.0", "notes": "First"})

		claude.fails("commit_files", commit("other", file("a.txt", "known only to GitHub")), "PUSH PROTECTION")
		assert.Equal(t, "done", c.approveWorkflow(claude).GetState())
	})
}

func (c company) approveWorkflow(claude agent) *pb.Approval {
	id := ask[pb.WriteResult](claude, "commit_files", commit("ci", file(workflow, "on: push\n"))).GetApprovalId()
	shown, err := c.people().ShowApproval(c.asAdmin(), &pb.ShowApprovalRequest{Id: id})
	require.NoError(c.t, err)
	approval, err := c.people().Approve(c.asAdmin(), &pb.ApproveRequest{Id: id, Sha256: shown.GetSha256()})
	require.NoError(c.t, err)
	return approval
}

func TestAnApprovedWorkflowThatGitHubRejectsSaysWhy(t *testing.T) {
	t.Parallel()
	forEachCredential(t, []string{"workflows"}, func(t *testing.T, c company) {
		approval := c.approveWorkflow(c.agent("claude", repo{name: "acme/app"}))
		assert.Regexp(t, "stopped.*without `workflows?` (scope|permission)", approval.GetState()+approval.GetReason())
		assert.Empty(t, c.app.Head("ci"))
	})
}
