package prose

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCommandsAreFoundOutsideCode(t *testing.T) {
	known := func(command string) bool {
		return slices.Contains([]string{"/lgtm", "/hold cancel", "bors r+", "@codex fix"}, strings.ToLower(command))
	}
	for text, want := range map[string][]string{
		"Fine.\r\n  /LGTM thanks":             {"/LGTM"},
		"/hold  cancel\nbors: r+":             {"/hold cancel", "bors r+"},
		"Please @codex,\nfix it":              {"@codex fix"},
		"/hold\n/lgtm/file\nsay /lgtm":        nil,
		"me@codex fix, @codex/team fix":       nil,
		"`/lgtm`\n```\nbors r+\n```":          nil,
		"An open ` quotes nothing.\n\n/lgtm ": {"/lgtm"},
	} {
		assert.Equal(t, want, Commands(text, known), text)
	}
}

func TestMentionsAreCountedOnce(t *testing.T) {
	assert.Equal(t, []string{"a", "a.b", "acme/web", "b"}, Mentions("@a.b. @a, (@B) @A @acme/web c@example.com `@d`"))
}

func TestReferences(t *testing.T) {
	assert.Equal(t, map[Reference]bool{{Number: 1}: true, {Repo: "acme/app", Number: 2}: true, {Repo: "acme/web", Number: 3}: true},
		References(WithoutCode("#1, !1 Acme/App!2 https://example.com/acme/web/pull/3 `#4` #5x")))
}

func TestImports(t *testing.T) {
	assert.Equal(t, []string{"a.md", "docs/b.md).", "docs/b.md", "c.md", "e f.md"}, Imports("\ufeff@a.md (@docs/b.md). @c.md#part me@example.com `@d.md` @e\\ f.md"))
}
