package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// GitCommand prepares stock git to run in dir, blind to the machine's configuration and credentials.
func GitCommand(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"-c", "init.defaultBranch=main", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_TERMINAL_PROMPT=0",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	return cmd
}

// Git runs stock git in dir and returns its trimmed output. Use GitCommand where it should fail.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	out, err := output(GitCommand(dir, args...))
	require.NoError(t, err)
	return out
}

func gitURL(base, token, repo string) string {
	return strings.Replace(base, "://", "://x-access-token:"+token+"@", 1) + "/" + repo + ".git"
}

// pushFiles makes the first commit of a remote's main branch.
func pushFiles(remote string, files map[string]string) error {
	dir, err := os.MkdirTemp("", "rig-seed-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	for _, args := range [][]string{
		{"init", "--template="}, {"add", "--force", "."}, {"commit", "-m", "Start"}, {"push", remote, "main"},
	} {
		if _, err := output(GitCommand(dir, args...)); err != nil {
			return err
		}
	}
	return nil
}
