package browser

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

func TestAgentsTextStaysText(t *testing.T) {
	s := newSiteOnGitea(t, rig.Unique("acme"), map[string]string{"README.md": "# App\n"})
	const odd = "<script>alert(1)</script> \u202eabc\u200b 👩‍💻"
	s.save("plan", odd, odd)
	commit := s.holdCommit("docs", odd, file("AGENTS.md", odd+"\n"), file("<script>.md", odd+"\n")).GetApprovalId()
	issue, err := s.agents.CreateIssue(s.as("claude"), &pb.CreateIssueRequest{Repo: s.repo, Title: odd, Body: "/approve\n\n" + odd})
	require.NoError(t, err)

	c := s.signedIn()
	for _, path := range []string{
		"/", "/handoffs/plan", "/approvals/" + commit, "/approvals/" + commit + "/plan", "/approvals/" + commit + "/document?path=AGENTS.md",
		"/approvals/" + issue.GetApprovalId(), "/activity/" + issue.GetApprovalId(),
	} {
		got := c.get(path)
		require.Equal(t, http.StatusOK, got.Code, path)
		assert.NotRegexp(t, "<script>|\u202e|\u200b", got.page, path)
		for _, shown := range []string{"&lt;script&gt;", "U+202E", "U+200B", "👩‍💻", "has hidden characters"} {
			assert.Contains(t, got.page, shown, path)
		}
	}
}

func TestApprovingCanClearABranch(t *testing.T) {
	s := newSiteOnGitea(t, rig.Unique("acme"), map[string]string{"README.md": "# App\n"})
	s.gitea.API(t, s.gitea.Token, "POST", "/repos/"+s.repo+"/branches", rig.Object{"new_branch_name": "shared"}, nil)
	c := s.signedIn()
	approve := func(held *pb.WriteResult, form url.Values) int {
		page := "/approvals/" + held.GetApprovalId()
		assert.Contains(t, c.get(page).page, "write to the branch shared")
		return c.submit(page, page+"/approve", form).Code
	}

	first := s.holdCommit("shared", "Add a", file("a.txt", "a\n"))
	require.Equal(t, http.StatusConflict, approve(first, url.Values{"sha256": {strings.Repeat("0", 64)}}))
	require.Equal(t, http.StatusSeeOther, approve(first, url.Values{"clear_hours": {"0"}}))
	second := s.holdCommit("shared", "Add b", file("b.txt", "b\n"))
	require.Equal(t, http.StatusSeeOther, approve(second, url.Values{"clear_hours": {"8"}}))

	third, err := s.agents.CommitFiles(s.as("claude"), &pb.CommitFilesRequest{Repo: s.repo, Branch: "shared", Message: "Add c", Files: []*pb.FileChange{file("c.txt", "c\n")}})
	require.NoError(t, err)
	assert.Equal(t, "done", third.GetStatus())

	list := c.get("/clearances")
	assert.Contains(t, list.page, "May write to the branch shared.")
	require.Equal(t, http.StatusSeeOther, c.submit("/clearances", list.find(`action="(/clearances/\w+/end)"`), url.Values{}).Code)
	assert.Contains(t, c.get("/clearances").page, "No clearance is in force.")
	s.holdCommit("shared", "Add d", file("d.txt", "d\n"))
}

func TestABannerOffersOnlyWhatThePersonCanLift(t *testing.T) {
	s := newSite(t)
	s.token("codex", "agent")
	_, err := s.people.Pause(s.with(s.gate.AdminToken()), &pb.PauseRequest{Agent: "codex"})
	require.NoError(t, err)
	c := s.signedIn()
	assert.Contains(t, c.submit("/pause", "/pause", url.Values{"agent": {"codx"}}).page, "no agent or token")
	c.submit("/pause", "/pause", url.Values{})
	assert.Equal(t, 1, strings.Count(c.get("/").page, `name="resume"`))

	c.submit("/", "/pause", url.Values{"resume": {"1"}})
	page := c.get("/").page
	assert.Contains(t, page, "codex is paused.")
	assert.Contains(t, page, "Only they or an administrator")
	assert.NotContains(t, page, `name="resume"`)
}

func TestTheDownloadIsThePinnedText(t *testing.T) {
	s := newSite(t)
	const body = "\ufeff# 計画\r\n<b>\u200b"
	s.save("plan", "A task", body)
	c := s.signedIn()
	assert.Equal(t, http.StatusConflict, c.get("/handoffs/plan/download").Code)

	c.submit("/handoffs/plan", "/handoffs/plan/release", url.Values{})
	got := c.get("/handoffs/plan/download")
	assert.Equal(t, body, got.page)
	assert.Equal(t, "attachment; filename=plan.md", got.Header().Get("Content-Disposition"))
}

func TestLongListsArePaged(t *testing.T) {
	s := newSite(t)
	for i := range 55 {
		s.save(fmt.Sprint("plan-", i), "A task", "Do it.")
	}
	c := s.signedIn()
	for path, entry := range map[string]string{"/": `<li><a href="/handoffs/`, "/activity?agent=chatgpt": `<li><a href="/activity/`} {
		first := c.get(path)
		assert.Equal(t, 50, strings.Count(first.page, entry), path)
		assert.Equal(t, 5, strings.Count(c.get(first.find(`href="([^"]*)">Older`)).page, entry), path)
	}
}

func TestPauseActivityAndTrials(t *testing.T) {
	s := newSiteOnGitea(t, rig.Unique("acme"), map[string]string{"README.md": "# App\n"})
	c := s.signedIn()
	createIssue := func() error {
		_, err := s.agents.CreateIssue(s.as("codex"), &pb.CreateIssueRequest{Repo: s.repo, Title: "Fix the export"})
		return err
	}

	c.submit("/pause", "/pause", url.Values{})
	assert.Contains(t, c.get("/rules").page, "All agents are paused.")
	require.ErrorContains(t, createIssue(), "paused")
	assert.Equal(t, "/rules", c.submit("/rules", "/pause", url.Values{"resume": {"1"}}).Header().Get("Location"))
	assert.NotContains(t, c.get("/rules").page, "are paused.")
	require.NoError(t, createIssue())

	for query, want := range map[string]int{"agent=Codex": 2, "outcome=refused": 1, "rule=paused": 1, "repo=" + s.repo: 2, "agent=claude": 0} {
		assert.Equal(t, want, strings.Count(c.get("/activity?"+query).page, "<strong>Create issue"), query)
	}
	for _, period := range []string{"day", "week", "month"} {
		activity := c.get("/activity?agent=codex&period=" + period)
		assert.Contains(t, activity.page, "<b>1</b> allowed")
		assert.Contains(t, activity.page, "<b>1</b> refused")
		assert.Contains(t, activity.page, ">paused</a></th><td>1</td>")
	}
	assert.Contains(t, c.get(c.get("/activity?outcome=refused").find(`href="(/activity/\d+)"`)).page, "Refused because")

	try := func(page string, form url.Values) answer { return c.submit(page, page, form) }
	draft := try("/rules/draft", url.Values{"repo": {s.repo}, "draft": {"書き出し\u200b\r\n\r\nIt fails."}, "labels": {"bug、"}})
	assert.Contains(t, draft.page, "This would be allowed")
	assert.Contains(t, draft.page, "書き出し\u200b\n\nIt fails.</textarea>", "the draft comes back as it was typed")
	arguments := `{"repo": "` + s.repo + `", "branch": "main", "message": "Add a", "files": [{"path": "a", "content": "a"}]}`
	assert.Contains(t, try("/rules/request", url.Values{"action": {"commit_files"}, "arguments": {arguments}}).page, "protected_branches")
	broken := try("/rules/request", url.Values{"action": {"commit_files"}, "arguments": {"{oops"}})
	assert.Equal(t, http.StatusBadRequest, broken.Code)
	assert.Contains(t, broken.page, "{oops</textarea>")
}

func TestABrokenPolicyIsAnnounced(t *testing.T) {
	s := newSite(t)
	s.gate.Start()
	c := s.signedIn()
	require.NotContains(t, c.get("/rules").page, "not in force")
	s.writeSettings("budgetz: 1\n")
	require.Eventually(t, func() bool { return strings.Contains(c.get("/rules").page, "budgetz") }, time.Minute, 100*time.Millisecond)
	assert.Contains(t, c.get("/rules/draft").page, "not in force")
}
