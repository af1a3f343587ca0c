package policy

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
)

func starterFiles() map[string]string {
	files := map[string]string{}
	for name, content := range Starter() {
		files[name] = string(content)
	}
	return files
}

func requireTestsPass(t *testing.T, p *Policy) {
	t.Helper()
	_, err := p.Check()
	require.NoError(t, err)
	results, err := p.Test(t.Context())
	require.NoError(t, err)
	require.NotEmpty(t, results)
	for _, result := range results {
		require.True(t, result.Passed, "%v", result)
	}
}

func TestTheStarterChangesNothingUntilUncommented(t *testing.T) {
	files := starterFiles()
	p := load(t, "", files)
	requireTestsPass(t, p)
	migration := adding("db/migrations/1.sql")
	assert.Empty(t, judged(t, p.For(claude, app), migration))
	assert.Equal(t, load(t, "", nil).For(claude, app).Describe("agents"), p.For(claude, app).Describe("agents"))

	files[settingsFile] = regexp.MustCompile(`(?m)^# ([a-z]+:| )`).ReplaceAllString(files[settingsFile], "$1")
	assert.Contains(t, judged(t, load(t, "", files).For(claude, app), migration), "deny no_migrations")
}

// TestTheManualsExamples makes a folder of the code blocks that follow a line with a file's name.
func TestTheManualsExamples(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(top, "docs/policy.md"))
	require.NoError(t, err)
	files := map[string]string{}
	blocks := regexp.MustCompile("(?s)(?:`(?:policy|draft)/([^`]+)`:\n\n)?```(?:rego|yaml)\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	for _, block := range blocks {
		require.NotEmpty(t, block[1], "this example has no file name:\n%s", block[2])
		files[block[1]] += block[2]
	}
	requireTestsPass(t, load(t, "", files))
}

func TestAFailingTestSaysWhere(t *testing.T) {
	results, err := load(t, "", map[string]string{
		"teams/web/settings.yaml": "text: {max_title: 9}",
		"teams/web/a_test.rego": `package forgegate.rules.a_test
test_fails if {
	print(data.settings.text.max_title)
	data.settings.text.max_title == 8
}
test_misspelt if data.forgegate.testing.request({"brnach": {}})`,
	}).Test(t.Context())
	require.NoError(t, err)
	require.Len(t, results, 2)
	assert.False(t, results[0].Passed || results[1].Passed)
	assert.Contains(t, results[0].Detail, "a_test.rego:4: this does not hold: data.settings.text.max_title == 8\n9")
	assert.Contains(t, results[1].Detail, `unknown field "brnach"`)
}

func TestExplain(t *testing.T) {
	files := oneRule("deny contains `never` if input.draft\ndeny contains file.path if some file in input.files")
	files[settingsFile] = "files:\n  hold: [a]\noverrides:\n- when: {agent: claude}\n  text: {max_title: 50}"
	p := load(t, "gitmoji-sprints", files)
	e, err := p.Explain(t.Context(), adding("b"))
	require.NoError(t, err)
	assert.Equal(t, "refused", e.Result)
	assert.Equal(t, []Fired{{Kind: "deny", Rule: "a", Message: "b", Place: p.path("a.rego:3")}}, e.Fired)
	setting := func(key string) Setting {
		return e.Settings[slices.IndexFunc(e.Settings, func(s Setting) bool { return s.Key == key })]
	}
	assert.Equal(t, []string{p.path("settings.yaml:5")}, setting("text.max_title").From)
	assert.Equal(t, []string{"built-in presets/gitmoji-sprints.yaml:4"}, setting("text.max_body").From)
	assert.Equal(t, []string{"--repos"}, setting("repos").From)
	assert.Len(t, setting("files.hold").From, 2)
	assert.True(t, setting("flow.hours").Default)
}

func TestReplayListsOnlyWhatWouldChange(t *testing.T) {
	records := []*pb.Record{
		{Seq: 1, Result: "allowed", Payload: &pb.Payload{Input: adding("a")}},
		{Seq: 2, Result: "allowed", Payload: &pb.Payload{Input: adding("db/a")}},
		{Seq: 3, Result: "done", Payload: &pb.Payload{Input: adding("db/a")}},
		{Seq: 4, Result: "held", Rules: []string{"held_files"}, Payload: &pb.Payload{Input: adding("AGENTS.md")}},
		{Seq: 5, Result: "allowed", Payload: &pb.Payload{Input: adding("CLAUDE.md"), Verdict: &pb.Verdict{Hold: []*pb.Violation{{Rule: "held_files"}}}}},
		{Seq: 6, Result: "refused", Rules: []string{"budget"}, Payload: &pb.Payload{Input: adding("a")}},
		{Seq: 7, Result: "refused", Rules: []string{"repos"}, Payload: &pb.Payload{Input: adding()}},
		{Seq: 8, Result: "refused"},
	}
	var read int
	replay, err := load(t, "", settings(`files: {deny: ["db/**"], except: [AGENTS.md]}`)).Replay(t.Context(), func(yield func(*pb.Record, error) bool) {
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
	}, func(n int) { read = n })
	require.NoError(t, err)
	assert.Equal(t, []int{8, 4, 3}, []int{read, replay.Judged, replay.Skipped})
	require.Len(t, replay.Changes, 2)
	assert.Equal(t, "file_paths", replay.Changes[0].Violations[0].GetRule())
	assert.Equal(t, Change{Seq: 4, Was: "held", Now: "allowed"}, replay.Changes[1])
}
