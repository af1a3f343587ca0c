package secrets

import (
	"flag"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	repos = flag.String("repos", "", "git directories, separated by commas, that TestHistory and TestMisses scan")
	depth = flag.String("commits", "-1", "how many of the latest commits TestHistory scans")
	show  = flag.Bool("show", false, "print the text of each finding or miss, secrets included")
)

// TestHistory reports how many commits the scanner would refuse, and where, for
// a person to judge. It reads each message and each file's added lines.
func TestHistory(t *testing.T) {
	if *repos == "" {
		t.Skip("a measurement: name repositories with -repos")
	}
	scanner := New()
	for repo := range strings.SplitSeq(*repos, ",") {
		git := func(args ...string) (string, error) {
			out, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", repo}, args...)...).Output()
			return string(out), err
		}
		list, err := git("rev-list", "--no-merges", "--max-count", *depth, "--abbrev-commit", "HEAD")
		require.NoError(t, err)
		refused, commits, size := map[string]bool{}, 0, 0
		for id := range strings.FieldsSeq(list) {
			commit, err := git("show", "--unified=0", "--format=%B%x00", id)
			if err != nil {
				t.Logf("%s left out, as git cannot show it: %v", id, err)
				continue
			}
			commits++
			message, patch, _ := strings.Cut(commit, "\x00")
			scan := func(place, text string) {
				size += len(text)
				for _, f := range scanner.Find(text) {
					refused[id] = true
					t.Logf("%s %s %s %s", id, place, f.Kind, f.Fingerprint)
					if at := strings.Index(text, f.Value()); *show {
						t.Logf("    %.160q", text[max(0, at-60):])
					}
				}
			}
			scan("message", message)
			for _, file := range strings.Split(patch, "\ndiff --git ")[1:] {
				_, file, _ = strings.Cut(file, "\n+++ b/")
				path, hunks, _ := strings.Cut(file, "\n")
				scan(path, addedLines(hunks))
			}
		}
		t.Logf("%s: %d of %d commits refused; %.1f MB scanned", repo, len(refused), commits, float64(size)/1e6)
	}
}

func addedLines(hunks string) string {
	var added strings.Builder
	for line := range strings.Lines(hunks) {
		if line[0] == '+' {
			added.WriteString(line[1:])
		}
	}
	return added.String()
}
