package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
)

var (
	claude = &pb.Caller{Id: "1", Kind: "agent", Name: "claude", Agent: "claude"}
	app    = &pb.RepoFacts{Forge: "forgejo", Owner: "acme", Name: "app", FullName: "acme/app", Visibility: "private"}
)

// write makes a policy folder.
func write(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func load(t *testing.T, preset string, files map[string]string) *Policy {
	t.Helper()
	p, err := Load(Source{Dir: write(t, files), Preset: preset, Repos: []string{"acme/*"}})
	require.NoError(t, err)
	return p
}

func settings(text string) map[string]string { return map[string]string{settingsFile: text} }

func adding(paths ...string) *pb.Input {
	input := commitOf(0)
	input.Caller, input.Repo = claude, app
	for _, path := range paths {
		input.Files = append(input.Files, &pb.FileFacts{Path: path, Status: "added", Kind: "file"})
	}
	return input
}

// judged returns the verdict as "kind rule" for each violation.
func judged(t *testing.T, rules *Rules, input *pb.Input) []string {
	t.Helper()
	verdict, err := rules.Decide(t.Context(), input)
	require.NoError(t, err)
	var found []string
	for i, violations := range [][]*pb.Violation{verdict.GetDeny(), verdict.GetHold(), verdict.GetWarn()} {
		for _, v := range violations {
			found = append(found, []string{"deny ", "hold ", "warn "}[i]+v.GetRule())
		}
	}
	return found
}

func TestAllViolationsComeAtOnce(t *testing.T) {
	input := adding(".env", "AGENTS.md")
	input.Branch = &pb.BranchFacts{Name: "main", Change: "update", IsDefault: true}
	assert.Equal(t, []string{"deny key_files", "deny protected_branches", "hold branch_ownership", "hold held_files"},
		judged(t, load(t, "", nil).For(claude, app), input))
}

func TestListsAddUpAndShrinkOnlyByExcept(t *testing.T) {
	p := load(t, "", settings(`
files:
  allow: ["docs/**", AGENTS.md, CLAUDE.md, .env]
  deny: ["docs/legal/**"]
  hold: []
  except: [AGENTS.md, docs/legal/faq.md]
overrides:
  - when: {agent: CODEX, repo: [acme/app]}
    files: {allow: ["src/**", "docs/**"], deny: ["**/faq.md"]}
`))
	codex := &pb.Caller{Agent: "codex"}
	for _, c := range []struct {
		caller *pb.Caller
		path   string
		want   []string
	}{
		{claude, ".env", []string{"deny key_files"}},
		{claude, "CLAUDE.md", []string{"hold held_files"}},
		{claude, "AGENTS.md", nil},
		{claude, "docs/legal/faq.md", nil},
		{claude, "docs/legal/.env.example", []string{"deny file_paths"}},
		{claude, "src/a.go", []string{"deny file_paths"}},
		{codex, "src/a.go", nil},
		{codex, "docs/legal/terms.md", []string{"deny file_paths"}},
		{codex, "docs/legal/faq.md", []string{"deny file_paths"}},
	} {
		assert.Equal(t, c.want, judged(t, p.For(c.caller, app), adding(c.path)), "%s adds %s", c.caller.GetAgent(), c.path)
	}
}

func TestScope(t *testing.T) {
	p := load(t, "", settings(`repos: ["Acme/App", "github:acme/web", "other/*"]`))
	for name, want := range map[string]bool{"forgejo:acme/app": true, "github:acme/web": true, "forgejo:acme/web": false, "github:other/x": false, "github:": false} {
		forge, fullName, _ := strings.Cut(name, ":")
		assert.Equal(t, want, p.For(claude, &pb.RepoFacts{Forge: forge, FullName: fullName}).InScope(), name)
	}
	assert.Equal(t, "repos", p.For(claude, &pb.RepoFacts{FullName: "other/x"}).ScopeViolations("other/app")[0].GetRule())
	assert.Empty(t, p.For(claude, nil).ScopeViolations("other/app"))
	assert.True(t, p.NamesRepos())

	bare, err := Load(Source{})
	require.NoError(t, err)
	assert.False(t, bare.NamesRepos())
	assert.False(t, bare.For(claude, app).InScope())
}

func TestTools(t *testing.T) {
	files := settings(`
tools: ["get_*", "create_*", "!create_branch"]
overrides:
  - {when: {repo: acme/app}, tools: [get_issue, merge_pull_request]}
  - {when: {agent: codex}, tools: [add_comment]}
`)
	p := load(t, "", files)
	assert.Equal(t, []string{"get_issue", "merge_pull_request"}, p.For(claude, app).Tools())
	anywhere := p.For(claude, nil).Tools()
	assert.Subset(t, anywhere, []string{"create_issue", "merge_pull_request"})
	for _, hidden := range []string{"create_branch", "create_release", "add_comment"} {
		assert.NotContains(t, anywhere, hidden)
	}

	readOnly, err := Load(Source{Dir: write(t, files), ReadOnly: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"get_issue"}, readOnly.For(claude, app).Tools())
	assert.Equal(t, "read_only", readOnly.For(claude, app).ToolViolations("merge_pull_request", true)[0].GetRule())
	assert.Empty(t, readOnly.For(claude, app).ToolViolations("merge_pull_request", false), "a check writes nothing")
	assert.Equal(t, "tools", readOnly.For(claude, app).ToolViolations("list_files", false)[0].GetRule())
}

func TestATeamOnlyTightens(t *testing.T) {
	p := load(t, "", map[string]string{
		settingsFile: "repos: [acme/app, acme/api]\nbudgets: {per_operation: {add_comment: 9}}\nretention: {audit_days: 2}",
		"teams/Web/settings.yaml": `
repos: [acme/app, acme/web]
tools: [commit_files, merge_pull_request]
files: {except: ["**/.env"], deny: ["api/**"], patterns: {rest_unchanged: "", todo: TODO}}
budgets: {writes_per_hour: -1, per_operation: {add_comment: 3}}
approvals: {people: [ann, bo], expire_hours: 1}
`,
		"teams/Web/a.rego": "package forgegate.rules.web_only\nwarn contains `noted`",
	})
	caller := &pb.Caller{Agent: "claude", Team: "web"}
	web := p.For(caller, app)
	assert.Equal(t, []string{"deny file_paths", "deny key_files", "warn web_only"}, judged(t, web, adding(".env", "api/a.go")))
	assert.Empty(t, judged(t, p.For(claude, app), adding("api/a.go")))
	assert.True(t, web.InScope())
	assert.False(t, p.For(caller, &pb.RepoFacts{FullName: "acme/web"}).InScope())
	assert.False(t, p.For(caller, &pb.RepoFacts{FullName: "acme/api"}).InScope())
	assert.Equal(t, []string{"commit_files"}, web.Tools())
	total, comments := web.Budget("add_comment")
	assert.Equal(t, []int{300, 3}, []int{total, comments})
	assert.Len(t, web.Patterns(), 2)
	assert.Equal(t, time.Hour, web.HoldFor())
	assert.True(t, web.MayApprove(&pb.Caller{Kind: "person", Name: "Ann"}))
	assert.False(t, web.MayApprove(&pb.Caller{Kind: "person", Name: "cy"}))
	assert.False(t, web.MayApprove(&pb.Caller{Kind: "person", Name: "bo", Team: "api"}))
	assert.Equal(t, Retention{Audit: 48 * time.Hour}, p.Retention())
}

func TestWhoMayApproveByDefault(t *testing.T) {
	rules := load(t, "", nil).For(&pb.Caller{Team: "web"}, app)
	for person, want := range map[*pb.Caller]bool{
		{Kind: "person"}: true, {Kind: "person", Team: "web"}: true, {Kind: "person", Team: "api"}: false,
		{Kind: "admin"}: true, {Kind: "agent", Person: "ann"}: false, nil: false,
	} {
		assert.Equal(t, want, rules.MayApprove(person), "%v", person)
	}
}

func TestSprintsTurnAtMidnightInTokyo(t *testing.T) {
	rules := load(t, "gitmoji-sprints", nil).For(claude, app)
	for now, sprint := range map[string]string{
		"2026-01-04T14:59:59Z": "", "2026-01-04T15:00:00Z": "sprint-v1",
		"2026-01-18T14:59:59Z": "sprint-v1", "2026-01-18T15:00:00Z": "sprint-v2",
		"2027-01-03T14:59:59Z": "sprint-v26", "2027-01-03T15:00:00Z": "",
	} {
		at, err := time.Parse(time.RFC3339, now)
		require.NoError(t, err)
		input := &pb.Input{Action: "create_issue", Write: true, Caller: claude, Repo: app, Title: "♻ refactor: 検索", Now: timestamppb.New(at)}
		amendment, err := rules.Amend(t.Context(), input)
		require.NoError(t, err)
		assert.Equal(t, strings.Fields("bot/Anthropic/ClaudeAI project/app "+sprint), amendment.Labels, now)
		if sprint == "" {
			assert.Equal(t, []string{"warn sprint_label"}, judged(t, rules, input), now)
		} else {
			assert.Empty(t, judged(t, rules, input), now)
		}
	}
}

func TestIssueDocs(t *testing.T) {
	rules := load(t, "issue-docs", settings("commits: {append_ref: true}")).For(claude, app)
	for branch, want := range map[string]int32{"issue-042": 42, "issue-42": 42, "issue-+4": 0, "issue-99999999999": 0, "42": 0} {
		assert.Equal(t, want, rules.BranchIssue(branch), branch)
	}
	assert.Zero(t, load(t, "", nil).For(claude, app).BranchIssue("42"))

	input := adding("docs/02_design/a.md", "NOTES.md")
	input.Branch.Name, input.Target = "issue-042", &pb.TargetFacts{Kind: "issue", Number: 42, Read: true}
	assert.Equal(t, []string{"deny commit_refs", "deny new_files", "hold commit_review"}, judged(t, rules, input))
	amendment, err := rules.Amend(t.Context(), input)
	require.NoError(t, err)
	assert.Equal(t, "refs #42", amendment.Append)
}

func TestPlaceholderPattern(t *testing.T) {
	pattern := load(t, "", nil).For(claude, app).Patterns()[0].Regexp
	for _, line := range []string{
		"// ... rest unchanged", "  # ... rest of the file remains the same ...", "<!-- rest of file unchanged -->",
		"/* ... existing code ... */", "... (rest unchanged)", "\t// Rest of the code\r",
		"/* ... unchanged ... */", "// ... keep existing code", "# ... remaining code ...", "// (previous code remains the same)",
		"<!-- ... existing content ... -->", "[... 520 lines omitted ...]", "; ... rest unchanged", "// ...（以下省略）", "// existing code here",
		"    // rest of methods ...", "# Rest of the class...", "// Other methods remain unchanged", "/* remaining functions… */", "// ... other methods ...",
		"-- existing implementation ...", "' rest of the module ...", "REM ... rest of script", "{# rest of template unchanged #}", "{/* rest of your component... */}",
		"(* remaining code omitted for brevity *)", "<%# ... existing content ... %>", "// rest of the test methods go here...", "@* rest of file *@",
		"// rest of fields ...", "// rest of the methods", "// remaining fields unchanged", "// ... more methods ...", "// ... (keep all existing methods)",
		"// Other methods stay as they are", "/* ...snip... */",
		"// 其余代码保持不变", "// ... resto del código ...", "# остальной код без изменений", "// 残りのコードは同じ", "// ... 기존 코드 ...", "// restlicher Code ...",
	} {
		assert.Regexp(t, pattern, "first\n"+line+"\nlast")
	}
	for _, line := range []string{
		"// The rest of the file is parsed lazily.", "f(rest...)", "// Leave the other fields unchanged.", "// Other errors are returned unchanged.", "...", "// unchanged", "  ...rest", "  ...unchanged,", "  ...sameProps",
		"// Other methods", "// Original file unchanged.", "## Existing tests", "# Rest of the configuration", "// rest of the bytes are padding...", "// Remaining lines are parsed below...",
		`print("rest of methods ...")`, "// other functions call this one", "// Loading...", "// 其他方法", "// el resto del código usa esta función", "  ...otherMethods,", "  ...other", "  ...existing",
	} {
		assert.NotRegexp(t, pattern, "first\n"+line+"\nlast")
	}
}

func TestDescribeTellsOnlyWhatIsInForce(t *testing.T) {
	plain := load(t, "", nil).For(claude, app).Describe("agents")
	assert.Contains(t, plain, "- A person must approve a force-push that drops or changes another's commits.\n")
	assert.NotContains(t, plain, "sprint")

	rules := load(t, "gitmoji-sprints", map[string]string{
		"a.rego": "# METADATA\n# description: Fridays are quiet.\npackage forgegate.rules.fridays\ndeny contains `no` if input.draft",
	}).For(claude, app)
	memory := rules.Describe("memory")
	for _, want := range []string{"Fridays are quiet.", "bot/Anthropic/ClaudeAI", "project/app", "✨ feat", "floor(days since 2026-01-05 / 14) + 1", "Asia/Tokyo", "1 to 26", "100 characters"} {
		assert.Contains(t, memory, want)
	}
	assert.Equal(t, 1, strings.Count(memory, "\n"))
	t.Log(rules.Describe("agents"))
}
