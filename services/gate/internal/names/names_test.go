package names_test

import (
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/services/gate/internal/names"
)

func TestRepositoriesAreReadInOneSpelling(t *testing.T) {
	for text, want := range map[string]names.Repo{
		"App": {Name: "app"}, "Acme/Example-App": {Owner: "acme", Name: "example-app"}, "Work:acme/.github": {Forge: "work", Owner: "acme", Name: ".github"},
	} {
		got, err := names.ParseRepo(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{
		"", "acme/", "/app", "a/b/c", "acme/..", "acme/app.git", "acme/app.GIT", "acme/app.wiki", "acme/\u212aey", "acme/app ", "acme/app?sudo=x",
		"acme/a%2fb", "https://forge.example/acme/app", ":acme/app", "acme/*",
	} {
		_, err := names.ParseRepo(text)
		assert.Error(t, err, text)
	}
}

func TestBranchesThatShadowSomethingAreRefused(t *testing.T) {
	for _, name := range []string{"機能/検索", "fix/#12", "feat(ui)-x", "heads", "a@b", "v1.0"} {
		assert.NoError(t, names.Branch("branch", name))
	}
	for _, name := range []string{"HEAD", "head", "refs/heads/main", "heads/main", strings.Repeat("a", 40), "-x", "a..b", "ma\u200bin", "a b", "a/", "a.lock", ""} {
		assert.Error(t, names.Branch("branch", name), name)
	}
}

func TestPathsThatReachGitsFolderAreRefused(t *testing.T) {
	for _, p := range []string{".gitignore", "docs/議事録 (案).md", "a#b?.md", "100%.txt", "git/x", strings.Repeat("a/", 100) + "a", "docs/👨\u200d💻.md"} {
		assert.NoError(t, names.Path("path", p))
		assert.NoError(t, names.NewPath("path", p))
	}
	for _, p := range []string{".git", "a/.GIT/x", ".git./x", "GIT~1/x", ".git::$INDEX_ALLOCATION/x", ".g\u200cit/x", "a/", "a\x00", strings.Repeat("a/", 101) + "a"} {
		assert.Error(t, names.Path("path", p), p)
	}
}

func TestNewNamesThatAnotherSystemReadsDifferentlyAreRefused(t *testing.T) {
	for _, p := range []string{"CLAUDE.md.", "CLAUDE.md ", "CLAUDE.md::$DATA", "CLAUDE\u200d.md", "a\u202eb"} {
		assert.NoError(t, names.Path("path", p), "one that exists can be read")
		assert.Error(t, names.NewPath("path", p), p)
	}
}

func FuzzAcceptedNamesAreCanonical(f *testing.F) {
	for _, seed := range []string{"acme/app", "a/../b", "fix/#12", "a.lock/b", "@", "a@{1}", "f:o/n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if names.Path("path", text) == nil {
			require.Equal(t, "/"+text, path.Clean("/"+text))
		}
		if repo, err := names.ParseRepo(text); err == nil {
			require.Regexp(t, `^[a-z0-9._-]+$`, repo.Forge+repo.Owner+repo.Name)
		}
		if names.Branch("branch", text) == nil {
			require.NoError(t, exec.CommandContext(t.Context(), "git", "check-ref-format", "refs/heads/"+text).Run())
		}
	})
}
