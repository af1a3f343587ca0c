package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	pb "forgegate/proto/forgegate/v1"
)

func TestAListThatOnlyTakesAwayIsAMistake(t *testing.T) {
	for _, text := range []string{
		`overrides: [{when: {agent: "!codex"}, files: {deny: ["src/**"]}}]`,
		`overrides: [{when: {repo: ["!acme/docs"]}, commits: {hold: true}}]`,
		`tools: ["!delete_branch"]`,
	} {
		_, err := Load(Source{Dir: write(t, settings(text))})
		assert.ErrorContains(t, err, `for all but that, write ["**", "!`, text)
	}
	p := load(t, "", settings(`{tools: ["**", "!delete_branch"], overrides: [{when: {agent: ["**", "!codex"]}, files: {deny: [a], hold: ["!AGENTS.md"]}}]}`))
	assert.Equal(t, []string{"deny file_paths"}, judged(t, p.For(claude, app), adding("a", "AGENTS.md")))
}

func TestAPathIsGuardedHoweverItsAccentsAreComposed(t *testing.T) {
	rules := load(t, "", settings(`files: {deny: ["résumés/**"]}`)).For(claude, app)
	assert.Equal(t, []string{"deny file_paths"}, judged(t, rules, adding("re\u0301sume\u0301s/a.md")))
}

func TestDefaultsKnowCommonSpellings(t *testing.T) {
	rules := load(t, "", nil).For(claude, app)
	for _, path := range []string{".env-local", "api/.env_prod", ".env.production", "prod.env"} {
		assert.Equal(t, []string{"deny key_files"}, judged(t, rules, adding(path)), path)
	}
	assert.Empty(t, judged(t, rules, adding(".env-example", ".env.example.local", ".env.tpl", "src/.env.d.ts", "app.sample.env", ".envrc", "src/env.ts")))

	labelling := func(added, removed []string) []string {
		return judged(t, rules, &pb.Input{Action: "update_issue", Write: true, Caller: claude, Repo: app, Labels: added, RemovedLabels: removed})
	}
	for _, label := range []string{"Status/Approved", "review: approved", "auto_merge", "Safe to test"} {
		assert.Equal(t, []string{"deny guarded_labels"}, labelling([]string{label}, nil), label)
	}
	for _, label := range []string{"DO NOT MERGE", "do-not-merge/hold", "status/do-not-merge", "⛔ don't merge"} {
		assert.Equal(t, []string{"deny guarded_labels"}, labelling(nil, []string{label}), label)
	}
	assert.Empty(t, labelling([]string{"needs-approval", "not approved", "kind/bug", "do-not-merge"}, []string{"merge-conflict", "approved"}))
}

// A file is refused with its line, or every layering of it can be judged under and explained.
func FuzzSettings(f *testing.F) {
	for _, name := range []string{"presets/gitmoji-sprints.yaml", "presets/issue-docs.yaml", "starter/settings.yaml"} {
		f.Add(builtIn(name))
	}
	f.Add([]byte("files: &f {deny: [a], except: ['!b'], patterns: {x: y}}\ncustom: {a: {b: [1]}}\noverrides:\n- when: {agent: c*, repo: [acme/*]}\n  files: *f\n  custom: {a: ~}\n"))
	f.Add([]byte("custom: &a {a: *a}\n---\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		p, err := build(Source{}, folder{settingsFile: content})
		if err != nil {
			require.Regexp(t, `^settings\.yaml:\d+: `, err.Error())
			return
		}
		_, err = p.Explain(t.Context(), adding("a"))
		require.NoError(t, err)
	})
}

func TestSlipsInARuleAreFoundBeforeItRuns(t *testing.T) {
	for rule, wanted := range map[string]string{
		`deny contains "no" if input.action == "create_isue"`:                 `did you mean "create_issue"`,
		`deny contains "no" if not input.action in {"commit_files", "push"}`:  `never "push"`,
		`deny contains {"msg": "no"} if input.write`:                          `cannot give the key "msg"`,
		`amend contains {"labels": "bug"} if input.action != "commit_files" `: `cannot give the key "labels"`,
	} {
		_, err := Load(Source{Dir: write(t, map[string]string{"a.rego": "package forgegate.rules.a\n" + rule})})
		assert.ErrorContains(t, err, "a.rego:2: ", rule)
		assert.ErrorContains(t, err, wanted, rule)
	}
}

func TestGlobMatchWithOtherDelimitersIsThatOfOPA(t *testing.T) {
	rules := load(t, "", map[string]string{"a.rego": `package forgegate.rules.a
deny contains "no" if glob.match("db/*.sql", null, input.files[_].path)
hold contains "wait" if true in [glob.match("**/*.key2", ["/"], file.path) | some file in input.files]`}).For(claude, app)
	assert.Equal(t, []string{"deny a", "hold a"}, judged(t, rules, adding("db/deep/a.sql", "A.KEY2")))
	assert.Empty(t, judged(t, rules, adding("a.sql")))
}

func TestFilesSavedAsUTF16AreRead(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		files := map[string]string{
			settingsFile:  "# Règles\r\nfiles:\r\n  deny: [é]\r\n",
			"a.rego":      "package forgegate.rules.a\r\n\r\ndeny contains `non, désolé` if input.write\r\n",
			"a_test.rego": "package forgegate.rules.a_test\r\n\r\ntest_a if \"non, désolé\" in data.forgegate.rules.a.deny with input.write as true\r\n",
		}
		for name, text := range files {
			wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			require.NoError(t, err)
			files[name] = wide
		}
		p := load(t, "", files)
		assert.ElementsMatch(t, []string{"deny a", "deny file_paths"}, judged(t, p.For(claude, app), adding("é")))
		results, err := p.Test(t.Context())
		require.NoError(t, err)
		require.Len(t, results, 1)
		assert.True(t, results[0].Passed, results[0].Detail)
	}
}
