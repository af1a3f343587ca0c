package main

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
)

func TestAFlagThatWouldChangeNothingIsAnError(t *testing.T) {
	u := newUser(t)
	u.ok("init", "--repos", "acme/*")
	u.ok("init", "--repos", "acme/*")
	u.write("curly.yaml", "repos:\n  - acme/a\n  - “acme/b”\n")
	for line, want := range map[string]string{
		"token list --repos acme/a":                 "takes no --repos",
		"--read-only pause":                         "takes no --read-only",
		"token create ci --policy p":                "takes no --policy",
		"token create ci --repos=":                  "--repos is empty",
		"token create ci --human --read-only":       "only an agent's token",
		"token list --gate 127.0.0.1:0 --data d":    "has its own settings",
		"mcp --gate 127.0.0.1:0 --read-only":        "has its own settings",
		"mcp --public-url https://gate.example.com": "takes no --public-url",
		"audit list --gate-ca ca.pem":               "pass --gate too",
		"serve --gate 127.0.0.1:0":                  "takes no --gate",
		"serve --signin-use-gate-token":             "without --signin-client-id",
		"gateway rest --repos acme/a":               "takes no --repos",
		"doctor --gate-ca ca.pem":                   "pass --gate too",
		"completion bash --data d":                  "takes no --data",
		"init --store postgres://db":                "takes no --store",
		"init --read-only":                          "init never edits",
		"pause claude --list":                       "--list pauses nothing",
		"policy check a --policy b":                 "beside the folder a",
		"policy replay a --policy b":                "beside the folder a",
		"policy explain 1 --agent codex":            "without --action",
		"rules --check AGENTS.md --json":            "with --check",
		"rules --config curly.yaml":                 "curly.yaml:3: ",
	} {
		assert.Contains(t, u.fails(strings.Fields(line)...), want, line)
	}
	u.with("FORGEGATE_READ_ONLY=true", "FORGEGATE_PRESET=issue-docs").ok("token", "create", "ci")
	assert.NotContains(t, u.ok("token", "list", "--json"), "read_only", "the gate's settings are not the token's")
	assert.NotContains(t, u.ok("token", "list", "--json"), "repos")
	assert.NotContains(t, u.ok("token", "list", "--help"), "--policy")
}

func TestANarrowTokenBindsRESTMCPAndGit(t *testing.T) {
	u, forge, _ := newUser(t).onPractice()
	forge.Repo(t, practice.Repo{Owner: "acme", Name: "other", Files: map[string]string{"README.md": "hi\n"}})
	gate, token := u.serve("--repos", "acme/*"), u.ok("token", "create", "ci", "--repos", "acme/app", "--read-only")
	assert.Contains(t, u.ok("token", "list"), "acme/app read-only")

	for repo, rule := range map[string]string{"acme/app": "read_only", "acme/other": "repos"} {
		status, answer := request(t, token, "POST", gate.url+"/v1/repos/"+repo+"/issues", `{"title": "Hello"}`)
		assert.Equal(t, http.StatusForbidden, status)
		assert.Contains(t, answer, rule)
	}
	assert.NotContains(t, httpAgent(t, gate.url, token).ok("list_repos", nil), "other")

	git := func(args ...string) (string, error) {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = u.dir, u.environment()
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	remote := strings.Replace(gate.url, "://", "://ci:"+token+"@", 1) + "/git/acme/"
	out, err := git("clone", remote+"app.git")
	require.NoError(t, err, out)
	out, _ = git("-C", "app", "push", "origin", "HEAD:refs/heads/work")
	assert.Contains(t, out, "this token is read-only")
	out, _ = git("clone", remote+"other.git")
	assert.Contains(t, out, "outside your scope")
}

func TestAClearanceIsListedAndEnded(t *testing.T) {
	u, _, repo := newUser(t).onPractice()
	_, err := repo.Commit("shared", "Start", map[string]string{"theirs": "x\n"})
	require.NoError(t, err)
	id := u.stdioAgent("--agent", "claude", "--repos", "acme/app").hold("shared", "Notes\n")
	assert.Contains(t, u.ok("approvals", "show", id), "write to the branch shared")
	u.ok("approvals", "approve", id, "--sha256", u.sha256("approvals", id), "--clear-hours", "2")
	assert.Regexp(t, `claude +acme/app +admin .* write to the branch shared`, u.ok("clearances", "list"))
	assert.Contains(t, u.ok("clearances", "end", u.list("clearances", "list")[0]["id"].(string)), "Ended.")
	assert.Empty(t, u.list("clearances", "list"))
}

func TestAControlThatWouldDoNothingFails(t *testing.T) {
	u := newUser(t)
	assert.Contains(t, u.fails("pause", "--data", "mistyped"), "no gate has its data in")
	assert.Contains(t, u.fails("token", "create", "ci", "--expires", ""), "--expires cannot be")
}
