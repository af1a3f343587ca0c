package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/services/gate"
)

// load returns the config of a run in a new folder with those files, variables and flags.
func load(t *testing.T, files map[string]string, env string, args ...string) (gate.Config, error) {
	t.Chdir(t.TempDir())
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "FORGE") || strings.HasPrefix(name, "GITHUB_") || strings.HasPrefix(name, "XDG_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	for variable := range strings.FieldsSeq(env) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	var s Settings
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.AddFlags(flags)
	require.NoError(t, flags.Parse(args))
	if err := s.Load(flags, []string{"listen"}); err != nil {
		return gate.Config{}, err
	}
	return s.Whole()
}

func TestAURLIsUsedOnlyWithItsOwnToken(t *testing.T) {
	for _, c := range []struct{ name, env, dotenv, want, refused string }{
		{name: "the environment comes first", env: "FORGEJO_URL=e FORGEJO_TOKEN=E", dotenv: "FORGEJO_URL=f FORGEJO_TOKEN=F", want: "forgejo e E"},
		{name: "the file's URL gets the file's token", env: "FORGEJO_TOKEN=E", dotenv: "FORGEJO_URL=f FORGEJO_TOKEN=F", want: "forgejo f F"},
		{name: "the same URL in both", env: "FORGEJO_URL=f/", dotenv: "FORGEJO_URL=f FORGEJO_TOKEN=F", want: "forgejo f F"},
		{name: "a stray GitHub token", env: "GITHUB_TOKEN=E", dotenv: "FORGEJO_URL=f FORGEJO_TOKEN=F", want: "forgejo f F"},
		{name: "GitHub from the file", dotenv: "GITHUB_TOKEN=F", want: "github  F"},
		{name: "GitHub from the environment", env: "GITHUB_TOKEN=E", dotenv: "GITHUB_TOKEN=F", want: "github  E"},
		{name: "no expansion", env: "GITHUB_TOKEN=E", dotenv: "FORGEJO_URL=f FORGEJO_TOKEN=${GITHUB_TOKEN}", want: "forgejo f ${GITHUB_TOKEN}"},
		{name: "a planted URL", env: "FORGEJO_TOKEN=E", dotenv: "FORGEJO_URL=f", refused: "FORGEJO_URL is set in .env but"},
		{name: "a planted GitHub URL", env: "GITHUB_TOKEN=E", dotenv: "GITHUB_API_URL=f", refused: "GITHUB_API_URL is set in .env but"},
		{name: "the reverse", env: "FORGEJO_URL=e", dotenv: "FORGEJO_TOKEN=F", refused: "is set in the environment but"},
		{name: "the reverse, with another URL", env: "FORGEJO_URL=e", dotenv: "FORGEJO_URL=f FORGEJO_TOKEN=F", refused: "is set in the environment but"},
		{name: "a pattern for an owner", dotenv: "FORGEJO_URL=f FORGEJO_TOKEN=F FORGEJO_OWNER=*", refused: "FORGEJO_OWNER"},
		{name: "a prefix that would be lost", dotenv: "FORGEJO_URL=f FORGEJO_TOKEN=F FORGEJO_OWNER=a FORGEJO_REPO_PREFIX\tweb-", refused: ".env:4"},
		{name: "an open quote", dotenv: `FORGEJO_URL=f FORGEJO_TOKEN="F`, refused: ".env:2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			cfg, err := load(t, map[string]string{".env": strings.ReplaceAll(c.dotenv, " ", "\n")}, c.env)
			if c.refused != "" {
				require.ErrorContains(t, err, c.refused)
				return
			}
			require.NoError(t, err)
			require.Len(t, cfg.Forges, 1)
			assert.Equal(t, c.want, cfg.Forges[0].Kind+" "+cfg.Forges[0].URL+" "+string(cfg.Forges[0].Token))
		})
	}
}

func TestDotenvAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFFGITHUB_TOKEN=a\r\n":                      "a",
		"export  GITHUB_TOKEN = \"a#b\" # note":         "a#b",
		"  github_token='a$B'\t":                        "a$B",
		"GITHUB_TOKEN=a#b$C=   # note":                  "a#b$C=",
		"#GITHUB_TOKEN=old\nwhat?!\nGITHUB_TOKEN=a\r":   "a",
		"\xff\xfe" + wide("GITHUB_TOKEN=a\r\n"):         "a",
		"GITHUB_TOKEN=a\nGITHUB_API_URL= # only a note": "a",
	} {
		cfg, err := load(t, map[string]string{".env": text}, "")
		require.NoError(t, err, text)
		assert.Equal(t, gate.ForgeConfig{Name: "github", Kind: "github", Token: gate.Secret(want)}, cfg.Forges[0].ForgeConfig, text)
	}
}

// wide returns ASCII as UTF-16, which Windows PowerShell writes.
func wide(text string) string { return strings.Join(strings.Split(text, ""), "\x00") + "\x00" }

func TestTheWorkingDirectorySuppliesOnlyTheForge(t *testing.T) {
	files := map[string]string{
		".env":           "FORGEJO_URL=f\nFORGEJO_TOKEN=F\nFORGEJO_OWNER=Acme\nFORGEJO_REPO_PREFIX=web-\nFORGEGATE_REPOS=**\nFORGEGATE_DATA=here\n",
		"forgegate.yaml": "repos: ['**']\n", "policy/settings.yaml": "",
	}
	cfg, err := load(t, files, "")
	require.NoError(t, err)
	assert.Equal(t, gate.PolicySource{Repos: []string{"acme/web-*"}, ReposImplied: true}, cfg.Policy)
	assert.Equal(t, filepath.Join(os.Getenv("HOME"), ".local", "share", "forgegate"), cfg.DataDir)

	cfg, err = load(t, files, "", "--repos", "acme/web-one")
	require.NoError(t, err)
	assert.Equal(t, gate.PolicySource{Repos: []string{"acme/web-one"}}, cfg.Policy)

	files["none.yaml"] = "repos: []\n"
	cfg, err = load(t, files, "", "--config", "none.yaml")
	require.NoError(t, err)
	assert.Empty(t, cfg.Policy.Repos)
}

func TestAFlagComesBeforeTheEnvironmentAndThatBeforeTheFile(t *testing.T) {
	files := map[string]string{"etc/token": "\uFEFFT\r\n", "etc/key.pem": "KEY", ".env": "GITHUB_TOKEN=unread", "etc/f.yaml": "\uFEFF" + strings.ReplaceAll(`---
repos: [file/*]
preset: file
public_url: "https://gate.example.com/"  # a comment
read-only: yes
policy: rules
listen: for-another-command
cache-size: 2 MB
forges:
  - {kind: Gitea, url: u, token_file: token, owner: acme}
  - {name: app, kind: github, app-id: 7, app-key-file: key.pem}
  - {kind: github, token-env: MINE}
`, "\n", "\r\n")}
	cfg, err := load(t, files, "FORGEGATE_CONFIG=etc/f.yaml FORGEGATE_PRESET=env FORGEGATE_REPOS=env/* MINE=M", "--repos", "a/{b,c},d/*", "--repos", "e/f")
	require.NoError(t, err)
	rules, _ := filepath.Abs("etc/rules")
	assert.Equal(t, gate.PolicySource{Dir: rules, Preset: "env", Repos: []string{"a/{b,c}", "d/*", "e/f"}, ReadOnly: true}, cfg.Policy)
	assert.Equal(t, "https://gate.example.com", cfg.PublicURL)
	assert.EqualValues(t, 2_000_000, cfg.CacheBytes)
	assert.Equal(t, []gate.Forge{
		{Owner: "acme", ForgeConfig: gate.ForgeConfig{Name: "gitea", Kind: "gitea", URL: "u", Token: "T"}},
		{ForgeConfig: gate.ForgeConfig{Name: "app", Kind: "github", AppID: 7, AppKey: "KEY"}},
		{ForgeConfig: gate.ForgeConfig{Name: "github", Kind: "github", Token: "M"}},
	}, cfg.Forges)
}

func TestAMistakeInTheFileHasItsLineAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"\npolcy: a":                                     `f.yaml:2: unknown key "polcy": the nearest is "policy"`,
		"preset: a\npreset: b":                           "f.yaml:2: preset is set twice",
		"preset: a\n---\nread-only: true":                "f.yaml:2: a second document",
		"forges:\n- kind: github\n\ttoken: SECRET":       "f.yaml:3: a tab",
		"read-only: maybe":                               "f.yaml:1: read-only must be true or false",
		"webhook: [SECRET]":                              "f.yaml:1: webhook takes one plain value",
		"preset: a\nrepos: [*/app]":                      "f.yaml:2",
		"forges:\n- kind: github\n  token: SECRET":       `f.yaml:3: unknown key "token"`,
		"forges:\n- kind: github":                        "f.yaml:2: a forge needs exactly one of",
		"forges:\n- {kind: github, token-env: SECRET}":   "f.yaml:2: the environment variable that token-env names is not set",
		"forges:\n- {kind: github, app-key-file: a.pem}": "f.yaml:2: a GitHub App needs both",
	} {
		_, err := load(t, map[string]string{"f.yaml": text}, "", "--config", "f.yaml")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "SECRET")
	}
}

func TestTheCAFileIsForEachForgeWithoutItsOwn(t *testing.T) {
	files := map[string]string{
		".env":     "FORGEJO_URL=f\nFORGEJO_TOKEN=F\nFORGEGATE_CA_FILE=planted.pem\n",
		"two.yaml": "forges:\n- {kind: gitea, token-env: T}\n- {kind: github, token-env: T, ca-file: own.pem}\n",
	}
	cfg, err := load(t, files, "")
	require.NoError(t, err)
	assert.Empty(t, cfg.Forges[0].CAFile)

	cfg, err = load(t, files, "FORGEGATE_CA_FILE=ca.pem")
	require.NoError(t, err)
	assert.Equal(t, "ca.pem", filepath.Base(cfg.Forges[0].CAFile))

	cfg, err = load(t, files, "T=token", "--config", "two.yaml", "--ca-file", "ca.pem")
	require.NoError(t, err)
	assert.Equal(t, "ca.pem", filepath.Base(cfg.Forges[0].CAFile))
	assert.Equal(t, "own.pem", filepath.Base(cfg.Forges[1].CAFile))
}
