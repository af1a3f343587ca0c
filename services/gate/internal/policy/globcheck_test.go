package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// readList reads one item in a list such as "files.deny", on the file's second line.
func readList(list, item string) error {
	text := "[" + item + "]"
	for _, key := range slices.Backward(strings.Split(list, ".")) {
		if key == "overrides" {
			text = "[" + text + "]"
		}
		text = fmt.Sprintf("{%s: %s}", key, text)
	}
	_, err := parseLayers("settings.yaml", []byte("# Ours\n"+text))
	return err
}

func TestEveryListOfGlobsRefusesWhatAWordProcessorTypes(t *testing.T) {
	var lists []string
	var walk func(path string, s *schema)
	walk = func(path string, s *schema) {
		if s.Items != nil && s.Items.Kind != "" && s.Items.Kind != "askable" {
			lists = append(lists, path[1:])
		} else if s.Items != nil {
			walk(path, s.Items)
		}
		for key := range s.Properties {
			child, _ := s.child(key)
			walk(path+"."+key, child)
		}
	}
	walk("", settingsSchema())
	assert.Subset(t, lists, []string{"repos", "files.deny", "overrides.when.agent", "overrides.labels.keep"})
	for _, list := range lists {
		for item, why := range map[string]string{
			"“docs/legal/**”": "curly quotes", "‘a’": "curly quotes", "a/b\u00a0": "U\\+00A0", "a\u3000b": "U\\+3000", "\u200ba/b": "U\\+200B",
			`docs\legal`: "backslash", `"docs\new"`: "backslash", `"docs\legal"`: "backslash", "a/b，c/d": "full-width comma", "a/＊": "full-width",
		} {
			assert.Regexp(t, `^settings.yaml:2: .*`+why, readList(list, item), "%s: %s", list, item)
		}
	}
}

func TestAGlobThatWouldBeSilentlyOffIsAMistake(t *testing.T) {
	for list, globs := range map[string][]string{
		"files.deny": {
			`docs\**`, `docs\*.md`, `docs\.env`, "docs/** ", "! docs/**", "!!a", `"docs/**"`, `docs/**"`, "`a`", "{“a”,“b”}/**", "*.{pem, key}",
			"a/**, b/**", "a.md,b.md", "a/**,Makefile", "a/**;b/**", "a/** b/**", "**.pem", "secrets**", "^docs/.*", "(a|b)/**",
			"/docs/**", "docs/", "a//b", "../a", "~/a", "C:/a", "app/[slug]/**", "[docs/a]", "docs／a", "！a",
		},
		"branches.deny":    {"refs/heads/main", "release/", "main master", "release-{a, b}", "release**"},
		"repos":            {"app", "https://github.com/acme/app", "github.com/acme/app", "acme/app.git", "acme/a acme/b", "acme/a,acme/b", "ａcme/*"},
		"labels.deny":      {"wip, blocked", "{wip, blocked}", " wip"},
		"approvals.people": {"@ann", "ann bob", "acme/web"},
		"flow.image_hosts": {"https://img.shields.io"},
		"tools":            {"merge_pull_*"},
	} {
		for _, glob := range globs {
			assert.ErrorContains(t, readList(list, "'"+glob+"'"), "settings.yaml:2: "+list+"[0] cannot be", glob)
		}
	}
	assert.ErrorContains(t, readList("overrides.when.agent", ""), "would never apply")
	_, err := parseLayers("settings.yaml", []byte("files: {patterns: {todo: “TODO”}}"))
	assert.ErrorContains(t, err, "curly quotes")
	for text, why := range map[string]string{
		"custom: {migrations: [“db/**”]}": "curly", "merges: {checks: [“ci”]}": "curly", "files:\n  deny:\n    - LICENSE\n      - NOTICE": ":3: .*align the dashes",
		"files: {deny: ['*.[md,txt]']}": "choice", "files: {deny: [a;b]}": "several", "branches: {deny: [origin/a]}": "no branch", "files:\n\u00a0\u00a0deny: []": "U\\+00A0",
	} {
		_, err = parseLayers("settings.yaml", []byte(text))
		assert.Regexp(t, why, err, text)
	}
	_, err = Load(Source{Repos: []string{"“acme/*”"}})
	assert.ErrorContains(t, err, "--repos cannot be")
}

func TestHonestGlobsPass(t *testing.T) {
	for list, globs := range map[string][]string{
		"files.deny": {
			"docs/Legal Notes/**", "docs/John’s notes.md", "docs/“draft” 2.md", "設計/**", "résumés/*", `app/\[slug\]/**`, "app/(shop)/**", "**/*.[ch]",
			"[a-c].md", "[Dd]ocs/**", "data/a,b.csv", "**/*,v", "a[,] b.md", "設計[、]仕様.md", "a[\u00a0]b", "**/.*", "{a,b/**}", "a - b.md", "$lib/**", "**/*~", "a[*]",
		},
		"branches.deny":    {"release/**", "v[0-9]*", "feature/日本語", "{main,master}"},
		"repos":            {"**", "*/*", "**/app", "acme/**", "github:acme/*", "{acme/a,other/b}", "acme/{a,b}", "acme/.github", "acme/app-[0-9]"},
		"labels.deny":      {"⚠️ risky", "👩‍💻 dev", "don’t merge", "auto{-, ,_}merge", "「重要」", "至急！", "a | b", `\*star`, "[[]wip]", "size: *"},
		"approvals.people": {"ann", "ops-*", "a.b_c"},
		"tools":            {"get_*", "merge_pull_request"},
	} {
		for _, glob := range globs {
			assert.NoError(t, readList(list, "'"+glob+"'"))
		}
	}
}
