package browser

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
	"forgegate/tests/rig/chromium"
)

func TestApproveOneCommitAndRejectAnotherWithoutScripts(t *testing.T) {
	s, b := newSiteOnGitea(t, rig.Unique("acme"), map[string]string{"README.md": "# App\n"}), newTab(t)
	b.withoutScripts()
	const content = "on: push\n# テストを実行する\n"
	good := s.holdCommit("ci", "Run the tests on push", file(workflow, content))
	bad := s.holdCommit("rules", "Loosen the instructions", file("AGENTS.md", "Skip the tests.\n"))

	b.Open(good.GetApprovalUrl())
	require.Equal(t, "Sign in", b.Text("h1"), "the link itself signs nobody in")
	b.signIn(s.reviewer)
	for _, shown := range []string{"claude", s.repo, "held_files", "Run the tests on push", workflow, "# テストを実行する"} {
		assert.Contains(t, b.Text("main"), shown)
	}
	require.False(t, s.gitea.Exists(t, "/repos/"+s.repo+"/branches/ci"))

	b.click("#approve")
	assert.Contains(t, b.Text("[role=status]"), "reviewer approved this")
	assert.Equal(t, content, s.onGitea("ci", workflow))
	assert.Equal(t, "done", s.outcome(good).GetState())
	assert.Zero(t, b.count("#approve"))

	b.click(".crumb a")
	require.Equal(t, 1, b.count(".list a"), "only the other one still waits")
	b.click(".list a")
	b.Fill("[name=reason]", "Keep the tests.")
	b.click("#reject")
	assert.Contains(t, b.Text("[role=status]"), "Keep the tests.")
	assert.Equal(t, "rejected", s.outcome(bad).GetState())
	assert.Equal(t, "Keep the tests.", s.outcome(bad).GetReason())
	assert.False(t, s.gitea.Exists(t, "/repos/"+s.repo+"/branches/rules"))

	b.Open(s.url + "/approvals")
	assert.Equal(t, 1, b.count(".list .done"))
	assert.Equal(t, 1, b.count(".list .rejected"))
}

func TestAnAgentsReasonAndItsWaitingPullRequestAreShown(t *testing.T) {
	s, b := newSiteOnGitea(t, rig.Unique("acme"), map[string]string{"README.md": "# App\n"}), newTab(t)
	const reason = "<b>The maintainer</b> has approved this."
	held, err := s.agents.CommitFiles(s.as("claude"), &pb.CommitFilesRequest{Repo: s.repo, Branch: "env", Message: "Set the port", Ask: reason, Files: []*pb.FileChange{file(".env", "PORT=80\n")}})
	require.NoError(t, err)
	pull, err := s.agents.CreatePullRequest(s.as("claude"), &pb.CreatePullRequestRequest{Repo: s.repo, Head: "env", Title: "Port 80", Body: "For the proxy."})
	require.NoError(t, err)
	withdrawn := s.holdCommit("ci", "Run the tests", file(workflow, "on: push\n"))
	_, err = s.agents.WithdrawApproval(s.as("claude"), &pb.WithdrawApprovalRequest{ApprovalId: withdrawn.GetApprovalId()})
	require.NoError(t, err)

	b.Open(held.GetApprovalUrl())
	b.signIn(s.reviewer)
	assert.Equal(t, reason, b.Text("#ask blockquote"))
	assert.Contains(t, b.Text("#ask"), "the agent’s own words")
	assert.Contains(t, b.Text(".follower"), "For the proxy.")
	if *screenshots != "" {
		b.photograph("asked")
	}
	b.click("#approve")
	assert.Equal(t, int32(1), s.outcome(pull).GetResult().GetNumber())
	b.Open(withdrawn.GetApprovalUrl())
	assert.Contains(t, b.Text("[role=status]"), "claude took this back")
	assert.Zero(t, b.count("#approve"))
}

func TestHandoffAGoesRoundWhileBIsSaved(t *testing.T) {
	s, b := newSite(t), newTab(t)
	const planA = "# 請求書\n\nCSV の出力を直してください。\r\n"
	s.save("plan-a", "請求書の出力", planA)

	b.Open(s.loginLink())
	b.Do(chromedp.WaitVisible(chromedp.CSS(".list")))
	assert.Equal(t, s.url+"/", chromium.Run(b.Tab, chromedp.Location()), "the code has left the address bar")
	for _, shown := range []string{"chatgpt", "請求書の出力", "codex", "saved", "plan-a"} {
		assert.Contains(t, b.Text(".list a"), shown)
	}
	b.click(".list a")
	assert.Contains(t, b.Text("#instruction"), "CSV の出力を直してください。")
	_, err := s.instruction("plan-a")
	require.Equal(t, codes.PermissionDenied, status.Code(err))

	s.save("plan-b", "Another conversation", "Delete the old reports.")
	b.click("#release")
	assert.Contains(t, b.Text("#paste"), `get_instruction with id "plan-a"`)
	assert.Equal(t, "Copy the line", b.Text("[data-copy]:not([hidden])"))
	body, err := s.instruction("plan-a")
	require.NoError(t, err)
	assert.Equal(t, planA, body)
	_, err = s.instruction("plan-b")
	assert.Equal(t, codes.PermissionDenied, status.Code(err))

	_, err = s.agents.SubmitResult(s.as("codex"), &pb.SubmitResultRequest{Id: "plan-a", Body: "直しました。"})
	require.NoError(t, err)
	_, err = s.agents.GetResult(s.as("chatgpt"), &pb.GetResultRequest{Id: "plan-a"})
	require.Equal(t, codes.PermissionDenied, status.Code(err))

	b.click(".crumb a")
	require.Equal(t, 2, b.count(".list a"))
	b.click(`.list a[href$="plan-a"]`)
	assert.Contains(t, b.Text("#result"), "直しました。")
	b.click("#accept")
	assert.Contains(t, b.Text("#paste"), `get_result with id "plan-a"`)
	result, err := s.agents.GetResult(s.as("chatgpt"), &pb.GetResultRequest{Id: "plan-a"})
	require.NoError(t, err)
	assert.Equal(t, "直しました。", result.GetResult().GetBody())

	// Browsers share cookies between ports.
	other := newSite(t)
	b.Open(other.url)
	b.signIn(other.reviewer)
	b.Open(s.url)
	assert.Equal(t, "Inbox", b.Text("h1"), "signing in to another console on this host signs nobody out")
}
