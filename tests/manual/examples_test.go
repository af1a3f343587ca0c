package manual_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/tests/rig"
)

func TestYAMLExamplesLoad(t *testing.T) {
	r := newReader(t)
	for name, p := range readManual(t) {
		for _, b := range p.blocks {
			switch {
			case b.language != "yaml", b.isWorkflow():
			case name == "docs/commands.md", name == "docs/sign-in.md":
				r.write("forgegate.yaml", b.text)
				r.run(fmt.Sprintf("forgegate token list --config forgegate.yaml # %s#%s", name, b.section))
			default:
				r.write("policy/settings.yaml", b.text)
				r.run(fmt.Sprintf("forgegate policy check policy # %s#%s", name, b.section))
			}
		}
	}
}

// answer has the fields that the test reads of the gate's JSON.
type answer struct {
	Message, Head string
	ApprovalID    string `json:"approval_id"`
	Seq           int
}

func (r *reader) answer(script string) (a answer) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.run(script)), &a))
	return a
}

// commit asks the gate to add a file, and returns its answer, which may be a refusal.
func (r *reader) commit(branch, path string) answer {
	r.t.Helper()
	return r.answer(fmt.Sprintf(`curl -H "Authorization: Bearer $FORGEGATE_TOKEN" http://127.0.0.1:8470/v1/repos/OWNER/NAME/commits \
		-d '{"branch": %q, "message": "Add a file", "files": [{"path": %q, "content": "text"}]}' || true`, branch, path))
}

// TestExamplesRun takes the sections in an order in which each finds what it needs.
func TestExamplesRun(t *testing.T) {
	r, pages := newReader(t), readManual(t)
	rig.Program(t, "curl")
	r.install("grpcurl", rig.Program(t, "grpcurl"))
	repo := r.onPractice()
	r.run("forgegate init --repos 'acme/example-*' --policy policy && forgegate doctor")
	r.env = append(r.env, "FORGEGATE_TOKEN="+r.run("forgegate token create claude"))
	r.serve()

	readme := pages["README.md"].blocks
	refusal := readme[slices.IndexFunc(readme, func(b block) bool { return b.language == "text" })]
	assert.Equal(t, strings.TrimSpace(refusal.text), r.commit("main", ".env").Message)

	r.commit("fix/#12", "notes.txt")
	printed := r.follow(pages["docs/api.md"], "rest")
	assert.Contains(t, printed, "The button is hidden")
	assert.Contains(t, printed, `"status":"dry_run"`)
	assertFile := func(branch, path, want string) {
		text, err := repo.File(branch, path)
		require.NoError(t, err)
		assert.Equal(t, want, text)
	}
	assertFile("fix/typo", "README.md", "This is the app.\n")
	assert.Contains(t, r.follow(pages["docs/api.md"], "grpc"), "The button is hidden")

	r.run("git init -q && git remote add origin elsewhere")
	r.follow(pages["docs/setup.md"], "send-git-through-the-gate")
	assert.Contains(t, r.run("git ls-remote origin"), "refs/heads/fix/typo")
	r.follow(pages["docs/git.md"], "clone-and-push-through-the-gate")
	assert.Equal(t, "package main", r.run("cat example-app/src/main.go"))

	r.actual["ID"] = r.commit("notes", "AGENTS.md").ApprovalID
	assert.Contains(t, r.follow(pages["docs/setup.md"], "approve-what-is-held"), "Approved and done.")
	assertFile("notes", "AGENTS.md", "text")
	assert.Contains(t, r.follow(pages["docs/approvals.md"], "signing-in"), "/login")

	outside := pages["docs/outside-agents.md"]
	assert.Contains(t, r.follow(outside, "give-them-the-rules"), "AGENTS.md has the rules in force.")
	assert.Regexp(t, "Result: +allowed", r.follow(outside, "judge-a-draft"))
	assert.Regexp(t, "Result: +allowed", r.follow(outside, "judge-a-pull-request"))

	assert.Contains(t, r.follow(pages["docs/audit.md"], "the-audit-log"), "key_files")
	r.env = append(r.env, "KEPT_HEAD="+r.answer("forgegate --json audit verify").Head)
	assert.Contains(t, r.follow(pages["docs/audit.md"], "the-chain"), "is whole")

	r.commit("schema", "db/migrations/001.sql")
	r.actual["SEQ"] = fmt.Sprint(r.answer(`forgegate audit export | grep '"result":"allowed".*db/migrations/001.sql'`).Seq)
	r.follow(pages["docs/policy.md"], "settings")
	printed = r.follow(pages["docs/policy.md"], "add-a-rule")
	assert.Contains(t, printed, "1 passed, 0 failed.")
	assert.Regexp(t, `allowed +refused .*\[no_migrations\]`, printed, "replay")
	assert.Contains(t, printed, "no_migrations.rego:5", "explain")
	assert.Contains(t, r.run("forgegate policy replay draft"), "[no_migrations]")
	// Each try has a path of its own, or it would count as a retry of one that was allowed.
	for try := 2; !strings.Contains(r.commit("schema", fmt.Sprintf("db/migrations/%03d.sql", try)).Message, "[no_migrations]"); try++ {
		require.Less(t, try, 60, "the running gate never took up the rule")
		time.Sleep(500 * time.Millisecond)
	}
}
