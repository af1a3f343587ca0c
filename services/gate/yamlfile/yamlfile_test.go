package yamlfile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/services/gate/yamlfile"
)

const sample = `# Settings
repos: ["acme/*"]

files:
  deny:
    - "*.sql"
    - secret/**
  # A comment
  hold: [a, b]
  cut_off:
    min_lines: 50
    keep_percent: 33
    more: 1
labels:
  allow: [
    "bug",
    "docs",
    "ui"
  ]
  keep: ["hold"]
overrides:
  - when: {agent: codex}
    commits:
      hold: true
  - when: {agent: claude}
    tools: ["**"]
`

func TestAMistakeHasItsLineAndItsCause(t *testing.T) {
	for _, c := range []struct {
		line        int
		text, cause string
	}{
		{9, " hold: [a, b]", "off by one space"},
		{9, "   hold: [a, b]", "off by one space"},
		{5, " deny:", "off by one space"},
		{11, "   min_lines: 50", "off by one space"},
		{11, "     min_lines: 50", "off by one space"},
		{12, "   keep_percent: 33", "off by one space"},
		{12, "     keep_percent: 33", "off by one space"},
		{12, "      keep_percent: 33", "indented like its neighbours"},
		{7, "   - secret/**", "off by one space"},
		{14, " labels:", "off by one space"},
		{23, "   commits:", "off by one space"},
		{25, " - when: {agent: claude}", "off by one space"},
		{12, "\tkeep_percent: 33", "a tab"},
		{5, "\tdeny:", "a tab"},
		{7, "  \t- secret/**", "a tab"},
		{8, "  # caf\xe9", "not UTF-8"},
		{8, "  # \x07", "control characters"},
		{7, "    - *.env", "needs quotes"},
		{9, "  hold: [a, **/b]", "needs quotes"},
		{7, "    - *env", "needs quotes"},
		{6, `    - "*.sql`, "quote on this line is not closed"},
		{26, `    tools: "**`, "quote on this line is not closed"},
		{6, `    - "db\migrations"`, "backslash"},
		{9, "  hold: [a, b", "is not closed"},
		{26, `    tools: ["**"`, "is not closed"},
		{18, `    "ui" "ux"`, "comma is missing"},
		{9, "  hold: [“a”, “**/[b]”]", "curly quotes"},
		{12, "    keep_percent:33", "space must follow"},
		{11, "    min_lines:50", "space must follow"},
		{10, "  cut_off", "colon"},
		{13, "    more: a: b", `": " in it needs quotes`},
		{9, "\u00a0\u00a0hold: [a, b]", "no-break"},
		{1, "```yaml", "Markdown fence"},
		{14, "---\nlabels:", "second document"},
	} {
		lines := slices.Replace(strings.Split(sample, "\n"), c.line-1, c.line, c.text)
		for _, end := range []string{"\n", "\r\n"} {
			_, err := yamlfile.Parse("a.yaml", strings.Join(lines, end))
			if assert.ErrorContains(t, err, fmt.Sprintf("a.yaml:%d: ", c.line), "%q", c.text) {
				assert.ErrorContains(t, err, c.cause, "%q", c.text)
			}
		}
	}
}

func TestEmptyDocumentsArePassedOver(t *testing.T) {
	root, err := yamlfile.Parse("a.yaml", "# Nothing yet\n---\n")
	require.NoError(t, err)
	assert.Nil(t, root)
	root, err = yamlfile.Parse("a.yaml", "---\na: b\n---\n")
	require.NoError(t, err)
	assert.Equal(t, "b", root.Content[1].Value)
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("a: [b\n\"c\n d: *e")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := yamlfile.Parse("a.yaml", text); err != nil {
			require.Regexp(t, `^a\.yaml:[1-9]\d*: .`, err.Error())
		}
	})
}
