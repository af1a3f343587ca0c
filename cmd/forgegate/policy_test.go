package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/tests/rig"
)

const noShouting = `# METADATA
# description: Titles do not shout.
package forgegate.rules.no_shouting

deny contains {"message": "the title shouts", "fix": "Calm down."} if endswith(input.title, "!")
`

func TestAnAuthorChecksTestsReplaysAndExplainsARule(t *testing.T) {
	bare := newUser(t)
	u, _, _ := bare.onPractice()
	agent := u.stdioAgent("--agent", "claude", "--repos", "acme/app")
	agent.ok("create_issue", object{"repo": "acme/app", "title": "Now!"})
	agent.ok("create_issue", object{"repo": "acme/app", "title": "Later"})
	agent.fails("create_issue", object{"repo": "acme/secret", "title": "Elsewhere"})

	u.write("draft/no_shouting.rego", strings.Replace(noShouting, "input.title", "input.titel", 1))
	assert.Contains(t, bare.fails("policy", "check", "draft"), "no_shouting.rego:5")
	u.write("draft/no_shouting.rego", noShouting)
	u.write("draft/settings.yaml", "\nbudgets: {writes_per_hour: 7}\n")
	assert.Contains(t, bare.ok("policy", "check", "--policy", "draft"), "no_shouting")

	const test = "package forgegate.rules.no_shouting_test\n\ntest_it if count(data.forgegate.rules.no_shouting.deny) == 1 with input as {\"title\": %q}\n"
	u.write("draft/no_shouting_test.rego", fmt.Sprintf(test, "Quiet"))
	assert.Contains(t, bare.fails("policy", "test", "draft"), "no_shouting_test.rego:3")
	u.write("draft/no_shouting_test.rego", fmt.Sprintf(test, "Loud!"))
	assert.Contains(t, bare.ok("policy", "test", "draft"), "1 passed")

	replay := decode[struct{ Changes []object }](t, bare.ok("policy", "replay", "--policy", "draft", "--json"))
	require.Len(t, replay.Changes, 1, "the gate's own scope still refuses the third call")
	seq := fmt.Sprint(replay.Changes[0]["seq"])
	assert.Regexp(t, `Result: +allowed`, bare.ok("policy", "explain", seq))
	u.write("input.json", `{"action": "create_issue", "write": true, "title": "Go!"}`)
	for _, explained := range []string{
		bare.ok("policy", "explain", seq, "--policy", "draft"),
		bare.ok("policy", "explain", "--input", "input.json", "--policy", "draft"),
		u.typing(`{"repo": "acme/app", "title": "Go!"}`).ok("policy", "explain", "--action", "create_issue", "--policy", "draft"),
	} {
		assert.Contains(t, explained, "no_shouting.rego:5")
		assert.Regexp(t, `budgets.writes_per_hour .*settings.yaml:2 +7`, explained)
	}
}

func TestDotenvNeverWidensThePolicysScope(t *testing.T) {
	u := newUser(t).with("FORGEGATE_POLICY=policy")
	u.write("policy/settings.yaml", "repos: [acme/app]\n")
	u.write(".env", "FORGEJO_URL=https://forge.invalid\nFORGEJO_TOKEN=unused\nFORGEJO_OWNER=acme\n")
	u.ok("rules", "--repo", "app")
	assert.Contains(t, u.fails("rules", "--repo", "payroll"), "[repos]")

	u.write("policy/settings.yaml", "overrides: [{when: {agent: codex}, repos: [acme/app, other/app]}]\n")
	u.ok("rules", "--agent", "codex", "--repo", "app")
	assert.Contains(t, u.fails("rules", "--agent", "codex", "--repo", "other/app"), "[repos]")
	assert.Contains(t, u.fails("rules", "--agent", "claude", "--repo", "app"), "[repos]")
	u.ok("rules", "--agent", "claude", "--repo", "app", "--repos", "acme/*")

	u.write("policy/settings.yaml", "{}\n")
	u.ok("rules", "--repo", "payroll")
}

func TestACommittedCopyOfTheRulesIsCheckedWithoutAForge(t *testing.T) {
	u := newUser(t).with("FORGEGATE_POLICY=policy", "FORGEGATE_AGENT=codex", "FORGEGATE_REPO=acme/app")
	u.write("policy/no_shouting.rego", noShouting)
	section, memory := u.ok("rules"), u.ok("rules", "--format", "memory")
	assert.Contains(t, section, "- Titles do not shout.")

	u.write("AGENTS.md", strings.ReplaceAll("\uFEFF"+section+"\n\n## Ours\n\n- Run the tests.\n", "\n", "\r\n"))
	u.ok("rules", "--check", "AGENTS.md")
	u.write("memory.txt", "Remember this.\n"+memory+"\n- And this.\n")
	u.ok("rules", "--format", "memory", "--check", "memory.txt")

	u.write("more.md", "# Notes\n"+section+"\n- A rule that was dropped.\n")
	assert.Contains(t, u.fails("rules", "--check", "more.md"), "A rule that was dropped.")
	u.write("policy/no_shouting.rego", strings.Replace(noShouting, "do not shout", "stay calm", 1))
	assert.Contains(t, u.fails("rules", "--check", "AGENTS.md"), "Titles stay calm.")
}

func TestWorkMadeOutsideTheGateIsJudgedOnGitea(t *testing.T) {
	u, gitea, owner := newUser(t), rig.Gitea(t), rig.Unique("team")
	token := gitea.User(t, owner)
	repo := gitea.Repo(t, rig.Repo{Owner: owner, Name: "app", Files: map[string]string{"README.md": "hi\n"}, Labels: []string{"bot/OpenAI/Codex Web", "project/app"}})
	u = u.with("FORGEJO_URL="+gitea.URL, "FORGEJO_TOKEN="+token, "FORGEGATE_REPOS="+repo, "FORGEGATE_REPO="+repo,
		"FORGEGATE_PRESET=gitmoji-sprints", "FORGEGATE_AGENT=codex-web")

	u.write("draft.md", "\uFEFF✨ feat: greet people\r\n\r\nWith a wave.\r\n")
	assert.Regexp(t, `Labels: +bot/OpenAI/Codex Web, project/app`, u.ok("check", "issue", "draft.md"))
	assert.Contains(t, u.typing("Greet people\n").fails("check", "issue"), "Fix:")

	open := func(branch, path string) {
		gitea.API(t, token, "POST", "/repos/"+repo+"/contents/"+path, object{"content": "eAo=", "message": "✨ feat: add", "new_branch": branch}, nil)
		gitea.API(t, token, "POST", "/repos/"+repo+"/pulls", object{"head": branch, "base": "main", "title": "✨ feat: add " + branch}, nil)
	}
	get := func(path string) (answer string) {
		gitea.API(t, token, "GET", "/repos/"+repo+path, nil, &answer)
		return answer
	}
	open("good", "notes.md")
	open("bad", "server.key")
	assert.Contains(t, u.fails("check", "pr", "1", "--apply-labels", "--post-status"), "identity.post_status")
	assert.NotContains(t, get("/issues/1/labels"), "Codex")
	u.write("policy/settings.yaml", "identity: {post_status: true}")
	u = u.with("FORGEGATE_POLICY=policy")
	u.ok("check", "pr", "1", "--apply-labels", "--post-status")
	assert.Contains(t, get("/issues/1/labels"), "bot/OpenAI/Codex Web")
	assert.Contains(t, get("/commits/good/status"), `"state":"success"`)
	assert.Contains(t, u.fails("check", "pr", "2", "--post-status"), "[key_files]")
	assert.Contains(t, get("/commits/bad/status"), `"state":"failure"`)
}
