package gate_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
)

func TestTheListsOfLabels(t *testing.T) {
	t.Parallel()
	approving := []string{"qa-approved", "Status/Approved", "ready-to-merge", "Ready to merge", "merge-queue", "deploy", "deploy:prod", "deploy/staging", "ship-it",
		"approved-by-qa", "LGTM 👍", ":rocket: ready to merge", "automerge-squash", "auto-deploy"}
	blocking := []string{"hold", "on-hold", "Status/Blocked", "blocked-by-upstream", "WIP", "needs-security-review", "do-not-merge/hold", "🚧 WIP", "DNM", "needs-qa"}
	ordinary := []string{"bug", "not-approved", "unapproved", "deployment", "area/deployments", "merge-conflict", "threshold", "unblocked", "wipe", "needs-info",
		"area/deploy", "deploy failure"}
	w := newWorld(t, nil)
	repo, err := w.forge.AddRepo(practice.Repo{Owner: "acme", Name: "labels", Labels: slices.Concat(approving, blocking, ordinary)})
	require.NoError(t, err)
	repo.AddIssue(practice.Issue{Title: "Bare", Author: "bot"})
	repo.AddIssue(practice.Issue{Title: "Full", Author: "bot", Labels: slices.Concat(blocking, ordinary)})
	for _, label := range slices.Concat(approving, blocking, ordinary) {
		adding := verdict(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: "acme/labels", IssueNumber: 1, AddLabels: []string{label}, DryRun: true}))
		removing := verdict(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: "acme/labels", IssueNumber: 2, RemoveLabels: []string{label}, DryRun: true}))
		assert.Equal(t, slices.Contains(approving, label), adding == "refused guarded_labels", "adding %s: %s", label, adding)
		assert.Equal(t, slices.Contains(blocking, label), removing == "refused guarded_labels", "removing %s: %s", label, removing)
	}
}

func TestCommandsToBotsAndMassMentions(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	mentions := func(n int) (text string) {
		for i := range n {
			text += fmt.Sprintf("@user%d @USER%d ", i, i)
		}
		return text
	}
	for want, texts := range map[string][]string{
		"dry_run bot_commands": {"/hold cancel", "Fine.\r\n  /LGTM", "bors r+", "@bors: r=me", "atlantis apply -p x", "@codex fix it", "Well, @claude", "(@copilot: go)", "`a` and\n/merge"},
		"dry_run mentions":     {mentions(11), mentions(200), strings.ReplaceAll(mentions(11), "@", "@dev."), strings.ReplaceAll(mentions(11), "@", "@acme/")},
		"dry_run": {
			"/retest", "/hold", "@codex review", "Type `/lgtm` or `@codex fix it`.", "```\n/approve\nbors r+\n```", "atlantis plan", "Write to me@claude.ai", "npm i @claude/sdk",
			"/deploy/values.yaml", mentions(10), strings.ReplaceAll(mentions(11), "@", "@types/"), "Thanks @jules", "```\n" + mentions(20) + "\n```",
		},
	} {
		for _, text := range texts {
			req := comment(app, text)
			req.DryRun = true
			assert.Equal(t, want, verdict(w.AddComment(w.claude, req)), "%.60s", text)
		}
	}
	w.expect("held bot_commands")(w.CreateIssue(w.claude, &pb.CreateIssueRequest{Repo: app, Title: "@claude fix the build"}))
	w.openPull()
	body := "@codex fix it " + mentions(11)
	w.approve(w.held(w.UpdatePullRequest(w.claude, &pb.UpdatePullRequestRequest{Repo: app, PullNumber: 2, Body: &body})))
	w.done(w.UpdatePullRequest(w.claude, &pb.UpdatePullRequestRequest{Repo: app, PullNumber: 2, Body: new(body + "and a typo")}))
	w.expect("held bot_commands")(w.ReviewPullRequest(w.claude, &pb.ReviewPullRequestRequest{
		Repo: app, PullNumber: 2, Body: "```", Comments: []*pb.InlineComment{{Path: "a.txt", Line: 1, Body: "/lgtm"}, {Path: "a.txt", Line: 1, Body: "```"}},
	}))
}

func TestDeletingTheBranchUnderAPersonsPullRequestIsHeld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.openPull()
	w.done(w.CommitFiles(w.claude, addFile("top", "h")))
	w.done(w.CommitFiles(w.claude, addFile("base", "b")))
	w.personsPull("top", practice.Pull{Base: "base"})
	for branch, want := range map[string]string{"work": "done", "top": "held others_work", "base": "held others_work"} {
		w.expect(want)(w.DeleteBranch(w.claude, &pb.DeleteBranchRequest{Repo: app, Branch: branch}))
	}
}

func TestClosingManyOfOthersIssuesIsHeldEvenAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	closeNew := func() string {
		number := w.app.AddIssue(practice.Issue{Title: "Theirs", Author: "bot"})
		return verdict(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: int32(number), State: "closed"}))
	}
	verdicts := make([]string, 16)
	var calls sync.WaitGroup
	for i := range verdicts {
		calls.Go(func() { verdicts[i] = closeNew() })
	}
	calls.Wait()
	assert.ElementsMatch(t, append(slices.Repeat([]string{"done"}, 10), slices.Repeat([]string{"held others_work"}, 6)...), verdicts)
	own := w.done(w.CreateIssue(w.claude, &pb.CreateIssueRequest{Repo: app, Title: "Mine"})).GetNumber()
	w.done(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: own, State: "closed"}))
	w.pass(61 * time.Minute)
	assert.Equal(t, "done", closeNew())
}

func TestAPersonsEditIsNotOverwrittenUnseen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	number := w.done(w.CreateIssue(w.claude, &pb.CreateIssueRequest{Repo: app, Title: "Mine", Body: "First\n"})).GetNumber()
	rewrite := func(body string) (*pb.WriteResult, error) {
		return w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: number, Body: &body})
	}
	personAdds := func(text string) {
		w.app.EditIssue(int(number), func(issue *practice.Issue) { issue.Body = text + "\r\n" + issue.Body })
	}
	w.forge.Inject(practice.Fault{Method: http.MethodPatch, Status: http.StatusUnprocessableEntity})
	require.Error(t, second(rewrite("Second")))
	w.forge.Heal()
	w.done(rewrite("Second")) // The write that failed has replaced nothing.
	w.done(rewrite("Third"))
	personAdds("Mind the gap.")
	w.done(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: number, Title: new("Retitled")}))
	assert.Contains(t, failure(rewrite("Fourth")), "It now reads:\nMind the gap.\r\nThird")
	w.done(rewrite("Fourth"))

	personAdds("And the step.")
	require.NoError(t, second(w.GetIssue(w.claude, &pb.GetIssueRequest{Repo: app, IssueNumber: number})))
	w.done(rewrite("Fifth"))

	w.app.EditIssue(int(number), func(issue *practice.Issue) { issue.Body = strings.Replace(issue.Body, "Fifth", "First", 1) })
	assert.Contains(t, failure(rewrite("Sixth")), "It now reads:\nFirst")
	w.done(rewrite("Sixth"))
}

func TestACommitClaimsNobodysReview(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for trailer, want := range map[string]string{
		"Reviewed-by: Ann <ann@example.com>": "refused attribution", "acked-BY:ann": "refused attribution",
		"Reviewed-by: Claude Dupont": "refused attribution", "Reviewed-and-tested-by: Ann": "refused attribution", "Tested-by: go test ./...": "dry_run",
		"Tested-by: Claude <noreply@example.com>": "dry_run", "Co-authored-by: Ann <ann@example.com>": "dry_run",
	} {
		req := addFile("work", "a")
		req.Message, req.DryRun = "Add a\n\n"+trailer, true
		assert.Equal(t, want, verdict(w.CommitFiles(w.claude, req)), trailer)
	}
}

func TestTheBudgetCountsEachPost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": "budgets: {writes_per_hour: 30}"})
	w.openPull()
	review := func(body string) (*pb.WriteResult, error) {
		inline := slices.Repeat([]*pb.InlineComment{{Path: "a.txt", Line: 1, Body: "Here"}}, 10)
		return w.ReviewPullRequest(w.claude, &pb.ReviewPullRequestRequest{Repo: app, PullNumber: 2, Body: body, Comments: inline})
	}
	w.done(review("One"))
	w.done(review("Two"))
	assert.Contains(t, failure(review("Three")), "this would cause 11 posts")

	c := w.clone(app)
	for i := range 7 {
		c.commit(fmt.Sprintf("Step %d of `#1`", i), nil)
	}
	w.expect("refused budget")(c.push(w.claude, "many"))
	w.expect("refused budget")(w.AddComment(w.claude, comment(app, "#1 #2 #3 #4 #5 acme/app#6 "+w.forge.URL+"/acme/app/issues/7")))
	w.expect("refused budget")(w.CreateIssue(w.claude, &pb.CreateIssueRequest{Repo: app, Title: "#1 #2 #3 #4", Body: "!5 !6 !7"}))
	c.git("reset", "--quiet", "--hard", "HEAD~")
	w.done(c.push(w.claude, "many"))
	w.expect("refused budget")(w.AddComment(w.claude, comment(app, "One more")))
}
