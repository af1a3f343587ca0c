package policy

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMistakesNameFileAndLine(t *testing.T) {
	const rule = "package forgegate.rules.a\n"
	for _, c := range [][3]string{
		{settingsFile, "\nfiels: {}", `settings.yaml:2: fiels is not a setting: did you mean "files"?`},
		{settingsFile, "overrides:\n- when: {agent: a}\n  files: {alow: []}", `settings.yaml:3: overrides[0].files.alow is not a setting: did you mean "allow"?`},
		{settingsFile, "overrides:\n- files: {}", "settings.yaml:2: overrides[0] needs a `when`"},
		{settingsFile, "files: {}\nfiles: {}", "settings.yaml:2: files is set on line 1 already"},
		{settingsFile, "repos: acme/app", "settings.yaml:1: repos must be a list"},
		{settingsFile, "repos: [app]", "write it as owner/name"},
		{settingsFile, "commits: {hold: yes}", "commits.hold must be true or false"},
		{settingsFile, "sprints: {days: 0}", "sprints.days must be a whole number from 1"},
		{settingsFile, "sprints: {zone: Tokyo}", "name of a time zone"},
		{settingsFile, "sprints: {start: 5.1.2026}", "use a date"},
		{settingsFile, "tools: [get_isue]", `did you mean "get_issue"?`},
		{settingsFile, "budgets: {per_operation: {add_coment: 1}}", `did you mean "add_comment"?`},
		{settingsFile, "files: {deny: [vendor/]}", "would match nothing"},
		{settingsFile, "files: {deny: ['{a']}", "not a glob"},
		{settingsFile, "files:\n  deny:\n  - *.sql", "needs quotes"},
		{settingsFile, "files:\n  deny: [a]\n hold: [b]", "settings.yaml:3: the indentation of this line is off"},
		{settingsFile, "files: {patterns: {a: '('}}", "missing closing )"},
		{settingsFile, "custom: {a: 1, a: 2}", "already defined"},
		{settingsFile, "repos: []\n---\nfiles: {}", "settings.yaml:2: a second document"},
		{settingsFile, "- a", "settings.yaml:1: the file must be a mapping"},
		{"settings.yml", "", "settings.yml: this file would not be read"},
		{"Setting.yaml", "", "would not be read"},
		{"rules/settings.yaml", "", "would not be read"},
		{"teams/web.yaml", "", "go in teams/NAME/"},
		{"teams/web/settings.yaml", "retention: {audit_days: 1}", "settings.yaml:1: retention holds for the whole gate"},
		{"a.REGO", "", "would not be read"},
		{"a.rego", "", "a.rego:"},
		{"a.rego", "p\x00a\x00", "a.rego: it is neither UTF-8"},
		{"a.rego", rule + "deny contains", "a.rego:2"},
		{"a.rego", "package main\ndeny contains 1", "a.rego:1: package main would never run"},
		{"a.rego", rule + "deny contains `a`\ndenny contains `b`", "a.rego:3: denny would never run: did you mean deny?"},
		{"a.rego", rule + "deny contains `a`\nallow if input.write", "a.rego:3: allow would never run"},
		{"a.rego", rule + "deny if input.write", "a.rego:2: deny must be a set"},
		{"a.rego", rule + "deny[`a`] if input.write", "a.rego:2: deny must be a set"},
		{"a.rego", rule, "a.rego:1: rule a defines none of"},
		{"a.rego", "package forgegate.helpers.a\ndeny contains `a`", "a.rego:2: deny would never run in a helper"},
		{"a_test.rego", rule + "deny contains `a`", "a_test.rego:2: deny would never run in a test file"},
		{"a.rego", rule + "deny contains `a` if input.brnach.name", "a.rego:2: rego_type_error: undefined ref: input.brnach"},
		{"a.rego", rule + "deny contains f.paht if some f in input.files", "a.rego:2: rego_type_error"},
		{"a.rego", rule + "deny contains `a` if data.settings.fiels", "a.rego:2: rego_type_error"},
		{"a.rego", rule + "deny contains `a` if data.setings.files", "a.rego:2: data.setings does not exist"},
		{"a.rego", rule + "deny contains `a` if data.forgegate.lib.create", "a.rego:2: data.forgegate.lib.create does not exist"},
		{"a.rego", rule + "deny contains `a` if http.send({})", "undefined function http.send"},
		{"a.rego", rule + "deny contains `a` if opa.runtime()", "undefined function opa.runtime"},
		{"a.rego", "package forgegate.rules.secrets\n_allowed(_) := true", "cannot be changed from here"},
		{"teams/web/a.rego", "package forgegate.lib\ncreates := true", "cannot be changed from here"},
		{"a.rego", "package forgegate\nrules.secrets.deny := set()", "cannot be changed from here"},
	} {
		_, err := Load(Source{Dir: write(t, map[string]string{c[0]: c[1]})})
		assert.ErrorContains(t, err, c[2], "%s: %s", c[0], c[1])
	}
	for want, source := range map[string]Source{
		"use gitmoji-sprints or issue-docs": {Preset: "gitmoji"},
		"--repos cannot be":                 {Repos: []string{"acme"}},
		"read the policy folder":            {Dir: filepath.Join(t.TempDir(), "missing")},
	} {
		_, err := Load(source)
		assert.ErrorContains(t, err, want)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	p := load(t, "", map[string]string{
		settingsFile:        "\ufeff---\r\nbranches:\r\nsprints: {start: 2026-01-05}\r\nfiles:\r\n  deny: &closed [a.txt]\r\n  hold: *closed\r\n",
		"a.rego":            "\ufeff# METADATA\r\n# description: Quiet.\r\npackage forgegate.rules.a\r\n\r\nwarn contains `a`\r\n",
		"settings.yaml~":    "broken: [",
		".git/settings.yml": "",
		"README.md":         "",
	})
	assert.Equal(t, []string{"deny file_paths", "hold held_files", "warn a"}, judged(t, p.For(claude, app), adding("a.txt")))
}

func TestWatchFollowsASwappedLinkAndKeepsTheLastGoodPolicy(t *testing.T) {
	t.Parallel()
	link := filepath.Join(t.TempDir(), "policy")
	swap := func(text string) {
		require.NoError(t, os.Symlink(write(t, settings(text)), link+".new"))
		require.NoError(t, os.Rename(link+".new", link))
	}
	swap("repos: [acme/web]")
	engine, err := Open(Source{Dir: link}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	go engine.Watch(t.Context())
	first := engine.Current()

	swap("repos: [")
	require.Eventually(t, func() bool { return engine.Err() != nil }, 20*time.Second, 20*time.Millisecond)
	assert.Same(t, first, engine.Current())

	swap("repos: [acme/app]")
	require.Eventually(t, func() bool { return engine.Err() == nil }, 20*time.Second, 20*time.Millisecond)
	assert.True(t, engine.Current().For(claude, app).InScope())
	assert.NotEqual(t, first.Revision(), engine.Current().Revision())
}

func TestWhatVanishesLoosensNothing(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(dir string) error
		adopted bool
	}{
		"folder":           {os.RemoveAll, false},
		"settings":         {func(dir string) error { return os.Remove(filepath.Join(dir, settingsFile)) }, false},
		"emptied settings": {func(dir string) error { return os.Truncate(filepath.Join(dir, settingsFile), 0) }, false},
		"emptied rule":     {func(dir string) error { return os.Truncate(filepath.Join(dir, "a.rego"), 0) }, false},
		"team":             {func(dir string) error { return os.RemoveAll(filepath.Join(dir, "teams")) }, false},
		"one rule":         {func(dir string) error { return os.Remove(filepath.Join(dir, "a.rego")) }, true},
	} {
		files := oneRule("deny contains `no`")
		files[settingsFile], files["teams/web/b.rego"] = "commits: {hold: true}", "package forgegate.rules.b\ndeny contains `no`"
		dir := write(t, files)
		engine, err := Open(Source{Dir: dir}, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		first := engine.Current()
		require.NoError(t, c.change(dir))
		engine.adopt(readFolder(dir))
		assert.Equal(t, c.adopted, engine.Err() == nil, name)
		assert.Equal(t, c.adopted, engine.Current() != first, name)
	}
}
