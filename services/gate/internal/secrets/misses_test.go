package secrets

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// What authors write where a real secret would stand, such as "my-secret" or "password123".
const placeholderPattern = `(my|your|test|fake|dummy|some|super|top)[-_]?(api[-_]?key|(access[-_]?)?token|secret([-_]?key)?|password)([-_]here)?|` +
	`(password|secret|token)[-_]?123[0-9]*|hunter2|changeme|s3cr3t|p[@4]ssw0rd`

// TestMisses puts a random key in the place of each placeholder that ends a string or a
// URL's login in the latest commit, and reports how many are found on their line.
func TestMisses(t *testing.T) {
	if *repos == "" {
		t.Skip("a measurement: name repositories with -repos")
	}
	placeholder := regexp.MustCompile(`(?i)(?:["':]|Bearer |token )(` + placeholderPattern + `)(?:["']|@)`)
	for repo := range strings.SplitSeq(*repos, ",") {
		lines, err := exec.CommandContext(t.Context(), "git", "-C", repo, "grep", "-hIiE", placeholderPattern, "HEAD").Output()
		require.NoError(t, err, "%s has no placeholder, or git cannot read it", repo)
		seen, found := map[string]bool{}, 0
		for line := range strings.Lines(string(lines)) {
			line = strings.TrimSpace(line)
			place := placeholder.FindStringSubmatchIndex(line)
			if place == nil || seen[line] {
				continue
			}
			seen[line] = true
			key := random(uint64(len(seen)), alphanumeric, 24+len(seen)%17)
			if !strings.Contains(New().Mask(line[:place[2]]+key+line[place[3]:]), key) {
				found++
			} else if *show {
				t.Logf("missed: %.160s", line[max(0, place[2]-100):])
			}
		}
		t.Logf("%s: %d of %d keys found", repo, found, len(seen))
	}
}
