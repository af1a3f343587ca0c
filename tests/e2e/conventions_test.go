package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

func preset(name string) func(*world) { return func(w *world) { w.config.Policy.Preset = name } }

func (w *world) setClock(moment string) {
	at, err := time.Parse(time.RFC3339, moment)
	require.NoError(w.t, err)
	w.skew.Store(int64(time.Until(at)))
}

func TestGitmojiSprints(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "overrides: [{when: {agent: codex-web}, identity: {post_status: true}}]", preset("gitmoji-sprints"))
	const claudeLabel, codexLabel = "bot/Anthropic/ClaudeAI", "bot/OpenAI/Codex Web"
	r := w.repo(rig.Repo{Name: "app", Files: map[string]string{"README.md": "x"}, Labels: []string{claudeLabel, codexLabel, "project/app", "sprint-v1", "sprint-v26", "bug"}})
	claude := w.agent("claude", r)

	w.setClock("2026-01-18T23:50:00+09:00")
	claude.does("create_issue", obj{"title": "✨ feat: 検索", "labels": []string{"bug"}})
	assert.ElementsMatch(t, []string{claudeLabel, "project/app", "sprint-v1", "bug"}, r.get("/issues/1").labels())
	w.setClock("2026-01-19T00:00:00+09:00")
	assert.Contains(t, claude.does("create_issue", obj{"title": "🛠 fix: a"}).GetWarnings()[0], "sprint-v2")
	w.setClock("2027-01-04T00:00:00+09:00")
	assert.Contains(t, claude.does("create_issue", obj{"title": "🛠️ fix: b"}).GetWarnings()[0], "sprints.last")
	w.setClock("2027-01-03T23:50:00+09:00")
	unmapped := w.agent("gemini", r).does("create_issue", obj{"title": "📝 docs: c"})
	assert.ElementsMatch(t, []string{"project/app", "sprint-v26"}, unmapped.GetLabels())
	assert.NotEmpty(t, unmapped.GetWarnings())
	assert.Len(t, r.list("/labels"), 6)

	claude.fails("create_issue", obj{"title": "✨ fix: " + strings.Repeat("あ", 100), "labels": []string{codexLabel}}, "[title_format]", "[text_length]", "[agent_label]")
	theirs := r.post("/issues", obj{"title": "A person's title"})
	triaged := claude.does("update_issue", obj{"issue_number": theirs.Number, "title": theirs.Title, "add_labels": []string{"bug"}, "state": "closed"})
	assert.Equal(t, []string{"bug"}, triaged.GetLabels())

	claude.fails("commit_files", with(commit("work", file("a", "x")), "message", "Title\nBody"), "[blank_line]")
	claude.does("commit_files", commit("work", file("a", "x")))
	assert.Contains(t, claude.does("create_pull_request", obj{"head": "work", "title": "✨ feat: a"}).GetLabels(), claudeLabel)
	assert.Contains(t, ask[pb.GetRulesResponse](claude, "get_rules", nil).GetText(), "♻️ refactor")

	t.Run("work made outside the gate", func(t *testing.T) {
		rules := pb.NewRulesServiceClient(w.conn)
		draft, err := rules.CheckIssue(w.as(claude.token), &pb.CheckIssueRequest{Repo: r.name, Agent: "codex-web", Draft: "\ufeff✨ feat: x\r\n\r\nBody\r\n"})
		require.NoError(t, err)
		assert.Equal(t, "allowed", draft.GetResult())
		assert.ElementsMatch(t, []string{codexLabel, "project/app", "sprint-v26"}, draft.GetLabels())
		draft, err = rules.CheckIssue(w.asAdmin(), &pb.CheckIssueRequest{Repo: r.name, Agent: "codex-web", Draft: "✨ feat: x\nBody"})
		require.NoError(t, err)
		assert.Equal(t, "blank_line", draft.GetVerdict().GetDeny()[0].GetRule())

		for i, c := range []struct{ path, title, status string }{{"ok.txt", "✨ feat: x", "success"}, {".env", "Plain", "failure"}} {
			branch := fmt.Sprint("outside-", i)
			r.post("/contents/"+c.path, obj{"new_branch": branch, "content": "eAo=", "message": "Add"})
			pull := r.post("/pulls", obj{"head": branch, "base": "main", "title": c.title})
			req := &pb.CheckPullRequestRequest{Repo: r.name, Agent: "codex-web", PullNumber: pull.Number, ApplyLabels: true, PostStatus: true}
			_, err := rules.CheckPullRequest(w.as(claude.token), req)
			require.ErrorContains(t, err, "its own agent")
			result, err := rules.CheckPullRequest(w.asAdmin(), req)
			require.NoError(t, err)
			assert.Len(t, result.GetVerdict().GetDeny(), 2*i, "%v", result)
			assert.Equal(t, c.status, r.get("/commits/"+r.head(branch)+"/status").State)
			assert.Contains(t, r.get(fmt.Sprint("/issues/", pull.Number)).labels(), codexLabel)
		}
	})
}

func TestIssueDocs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "", preset("issue-docs"))
	r := w.app(nil)
	r.post("/issues", obj{"title": "Notes", "body": "`NOTES.md` を作ってください。"})
	claude := w.agent("claude", r)
	work := func(branch, path string) obj {
		return with(commit(branch, file(path, "x")), "message", "Write it\n\nrefs #1\n\nCo-Authored-By: claude <claude@forgegate.invalid>")
	}

	claude.fails("commit_files", work("issue-001", "docs/02_design/a.md"), "get_issue")
	ask[pb.GetIssueResponse](claude, "get_issue", obj{"issue_number": 1})
	w.restart()
	w.agent("claude", r).fails("commit_files", work("issue-001", "docs/02_design/a.md"), "get_issue")
	claude.fails("commit_files", work("issue-1", "docs/02_design/a.md"), "issue-001")
	claude.fails("commit_files", work("issue-009", "docs/02_design/a.md"), "[issue_branch]")
	claude.fails("commit_files", commit("issue-001", file("docs/02_design/a.md", "x")), "refs #1")
	claude.does("add_comment", obj{"issue_number": 1, "body": "I will add PLAN.md"})
	claude.fails("commit_files", work("issue-001", "PLAN.md"), "[new_files]")

	for _, path := range []string{"NOTES.md", "docs/02_design/a.md"} {
		assert.Equal(t, "done", w.approve(claude.isHeld("commit_review", "commit_files", work("issue-001", path)), 0).GetState())
	}
	assert.Equal(t, "NOTES.md\nREADME.md\ndocs/02_design/a.md", r.clone("--branch", "issue-001").git("ls-files"))
	claude.does("create_pull_request", obj{"head": "issue-001", "title": "Notes"})
}

func TestAPolicyChangesWithoutARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "# nothing yet\ncustom: {}\n")
	claude := w.agent("claude", w.app(nil))
	migration := with(commit("work", file("db/migrations/1.sql", "x")), "dry_run", true)
	claude.expect("dry_run", "commit_files", migration)
	before := w.records(nil)[0].GetPayload().GetRevision()

	w.policyFile("no_migrations.rego", `# METADATA
# description: Database migrations are written by people.
package forgegate.rules.no_migrations

deny contains {"message": sprintf("%s is a migration", [file.path]), "fix": "Ask in the issue."} if {
	some file in input.files
	startswith(file.path, "db/migrations/")
}
`)
	require.Eventually(t, func() bool { _, err := claude.call("commit_files", migration); return err != nil }, eventually, poll)
	assert.NotEqual(t, before, w.records(nil)[0].GetPayload().GetRevision())

	w.policyFile("no_migrations.rego", "package forgegate.rules.no_migrations\n\ndeny contains")
	require.Eventually(t, func() bool { return strings.Contains(w.log.String(), "no_migrations.rego:3") }, eventually, poll)
	claude.fails("commit_files", migration, "[no_migrations]", "Ask in the issue.")

	w.policyFile("no_migrations.rego", "package forgegate.rules.no_migrations\n\ndeny contains {\"message\": \"x\", \"fix\": \"y\"} if to_number(input.title) > 1\n")
	require.Eventually(t, func() bool {
		_, err := claude.call("create_issue", obj{"title": "Not a number", "dry_run": true})
		return err != nil && strings.Contains(err.Error(), "could not decide")
	}, eventually, poll, "a rule that fails must deny")
}
