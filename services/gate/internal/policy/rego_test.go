package policy

import (
	"context"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/policies"
	pb "forgegate/proto/forgegate/v1"
)

func oneRule(body string) map[string]string {
	return map[string]string{"a.rego": "package forgegate.rules.a\n" + body}
}

// TestBuiltInRules runs the Rego tests, which also checks every rule against the schemas.
func TestBuiltInRules(t *testing.T) {
	tests, err := parseBuiltIn(true)
	require.NoError(t, err)
	p := load(t, "", nil)
	results, err := p.root.test(t.Context(), tests)
	require.NoError(t, err)
	for _, result := range results {
		assert.True(t, result.Passed, "%s %s\n%s", result.Place, result.Name, result.Detail)
	}
	for name := range p.root.program.rules {
		assert.True(t, slices.ContainsFunc(results, func(r TestResult) bool { return strings.HasPrefix(r.Name, name+"_test.") }), "rule %s has no test", name)
		_, err := fs.Stat(policies.Files, "rules/"+name+".rego")
		assert.NoError(t, err)
	}
}

// TestTheIndexSkipsNothingThatFires judges the input of every Rego test with and without the index.
func TestTheIndexSkipsNothingThatFires(t *testing.T) {
	tests, err := parseBuiltIn(true)
	require.NoError(t, err)
	var requests []*ast.Term
	for _, module := range tests {
		ast.WalkTerms(module, func(term *ast.Term) bool {
			if call, ok := term.Value.(ast.Call); ok && call[0].String() == "testing.request" {
				usual := adding()
				merged, _ := inputTerm(usual).Value.(ast.Object).MergeWith(call[1].Value.(ast.Object), func(_, given *ast.Term) (*ast.Term, bool) { return given, false })
				request, err := completeInput([]*ast.Term{ast.NewTerm(merged)})
				require.NoError(t, err)
				requests = append(requests, request)
			}
			return false
		})
	}
	require.Greater(t, len(requests), 80)
	for _, preset := range append(Presets(), "") {
		ev := load(t, preset, nil).For(claude, app).evaluators[0]
		for s, indexed := range ev.outputs {
			var all []*output
			for _, o := range ev.realm.program.outputs {
				if unconditional := *o; stages[o.kind] == s {
					unconditional.definitions = [][]condition{nil}
					all = append(all, &unconditional)
				}
			}
			for _, request := range requests {
				fired := func(outputs []*output) (found []string) {
					findings, err := ev.evaluate(t.Context(), outputs, request, nil, nil)
					require.NoError(t, err)
					for _, f := range findings {
						found = append(found, placeKey(f.rule, f.kind, f.value))
					}
					return found
				}
				require.Equal(t, fired(all), fired(indexed), "%s", request)
			}
		}
	}
}

func TestATeamsRuleFiresHoweverItIsWritten(t *testing.T) {
	for _, condition := range []string{
		`input.action == "commit_files"`, `"commit_files" == input.action`, `input.action in ["commit_files"]`, `input.title == ""`,
		`input.title`, `not input.draft`, `input.draft == false`, `input.labels == []`, `input.target.number == 0.0`, `input.files[0].size == 0`,
		`every label in input.labels { label == "x" }`, `count([l | some l in input.labels]) == 0`, `input.title == "x" with input.title as "x"`,
		`some key, _ in input.repo; key == "name"`, `f := input.files[_]; f.path != ""`, `files := input.files; files[_].path == ".env.example"`,
		`input.files[count(input.labels)].kind == "file"`, `data.settings.custom.on`, `data.settings.custom.by[input.caller.agent] == 1`,
		`glob.match("**/.env.*", ["/"], input.files[_].path)`, `forgegate.match({"*.EXAMPLE"}, input.files[_].path)`, `time.now_ns() == 0`,
	} {
		files := oneRule("deny contains `no` if {\n" + condition + "\n}")
		files[settingsFile] = "custom: {on: true, by: {claude: 1}}"
		assert.Equal(t, []string{"deny a"}, judged(t, load(t, "", files).For(claude, app), adding(".env.example")), condition)
	}
}

func TestAFaultyRuleIsAnError(t *testing.T) {
	for body, want := range map[string]string{
		`deny contains {"fix": "no"}`:                     `a.rego:2: deny of rule a gave {"fix": "no"}`,
		`hold contains 7`:                                 "hold of rule a gave 7",
		`deny contains "no" if to_number(input.action)`:   "to_number",
		`deny contains "no" if forgegate.match("[", "a")`: "is not a glob",
	} {
		verdict, err := load(t, "", oneRule(body)).For(claude, app).Decide(t.Context(), adding())
		require.ErrorContains(t, err, want)
		assert.Nil(t, verdict)
	}
	_, err := load(t, "", oneRule(`amend contains {"group": ["a"]}`)).For(claude, app).Amend(t.Context(), adding())
	require.ErrorContains(t, err, "amend of rule a gave")
}

func TestASlowRuleIsStopped(t *testing.T) {
	rules := load(t, "", oneRule("deny contains `no` if {\nn := numbers.range(1, 5000)\nn[_] + n[_] + n[_] < 0\n}")).For(claude, app)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := rules.Decide(ctx, adding())
	require.ErrorIs(t, err, context.DeadlineExceeded)

	defer func(limit time.Duration) { timeLimit = limit }(timeLimit)
	timeLimit = 10 * time.Millisecond
	_, err = rules.Decide(t.Context(), adding())
	require.ErrorContains(t, err, "took more than")
}

func TestAmendmentsThatConflictDeny(t *testing.T) {
	issue := &pb.Input{Action: "create_issue", Write: true, Caller: claude, Repo: app}
	for body, conflicts := range map[string]int{
		`amend contains {"label": "project/other", "group": "project label"}`: 1,
		`amend contains {"skip_label": "Project/App"}`:                        1,
		`amend contains {"label": "Project/App", "group": "project label"}`:   0,
	} {
		amendment, err := load(t, "gitmoji-sprints", oneRule(body)).For(claude, app).Amend(t.Context(), issue)
		require.NoError(t, err)
		assert.Len(t, amendment.Deny, conflicts, body)
	}
}

func FuzzGlobsAgreeWithDoublestar(f *testing.F) {
	for _, pattern := range []string{"**/.env", "docs/**", "docs/*", "**/*.{env,md}", "{docs/**,x}", "{a,{b,docs}}/**", "d[o]cs", `\.env`, "{,.}env", "docs{,/**}", "?env"} {
		for _, path := range []string{".env", "docs", "docs/a.md", "docs/a/b.md", "env"} {
			f.Add(pattern, path)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, path string) {
		if doublestar.ValidatePattern(pattern) && !strings.HasPrefix(pattern, "!") {
			assert.Equal(t, doublestar.MatchUnvalidated(fold(pattern), fold(path)), newGlobs([]string{pattern}).match(path))
		}
	})
}
