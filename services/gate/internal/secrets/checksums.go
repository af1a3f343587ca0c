package secrets

import (
	"regexp"
	"strings"
	"sync"
)

// How far below its heading a pod's checksum may stand.
const podListReach = 32 << 10

var (
	podLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|\n)[+-]?  "?([\w.+-]+)"?: $`) })
	// A name that ends so is more likely a setting's than a pod's.
	settingName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:token|secret|key|pass(?:word|wd|phrase)?|pwd?|pat|creds|credentials?|^auth|^authorization)$|(?:token|secret|key|password)[_-]`)
	})
)

// isPodChecksum recognizes "  AppAuth: <40 hex>" in a Podfile.lock, also when only that
// line is scanned. Other lock files name the hash or a file, which hintOf sees.
func isPodChecksum(text string, value span) bool {
	after := text[value.end:]
	if value.end-value.start != 40 || hexBytes.skip(text, value.start) != value.end || after != "" && after[0] != '\n' && after[0] != '\r' {
		return false
	}
	line := podLine().FindStringSubmatch(text[max(0, value.start-longestWord):value.start])
	if line == nil {
		return false
	}
	if !settingName().MatchString(line[1]) {
		return true
	}
	_, list, ok := strings.Cut(text[max(0, value.start-podListReach):value.start], "SPEC CHECKSUMS:")
	return ok && strings.Count(list, "\n") == strings.Count(list, "\n  ")
}
