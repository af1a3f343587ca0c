package secrets

import "strings"

const (
	privateKeyKind = "private-key"

	// The smallest keys have 32 bytes, which base64 makes longer.
	shortestKey = 32

	keyHeader = `-----BEGIN[ A-Z0-9_-]{0,100}PRIVATE KEY(?: BLOCK)?-----`
	// A line break, also in a string or a list of strings.
	keyBreak = `(?:[\s"',]|" *\+|\\+[nr])+`
)

var keyBytes = byteSet(alphanumeric + "+/")

// keyRules replace the gitleaks rule, which takes any text between two headers for a key.
var keyRules = []ruleSpec{
	{ID: privateKeyKind, Regex: `(?i)` + keyHeader + `(?:-{0,4}[^-])+-----END[ A-Z0-9_-]{0,100}KEY(?: BLOCK)?-----`},
	// Without its last line, as in an excerpt or a diff.
	{ID: privateKeyKind, Regex: keyHeader + `(?:` + keyBreak + `[A-Z][\w-]+: [^\n\\]{1,100}){0,4}` +
		keyBreak + `[A-Za-z0-9+/]{40,}(?:` + keyBreak + `[A-Za-z0-9+/]{16,})*=*`},
}

// holdsKey tells whether much of a block is random base64, and not code, prose or a placeholder.
func holdsKey(block string) bool {
	_, body, _ := strings.Cut(strings.TrimLeft(block, "-"), "-----")
	body, _, _ = strings.Cut(body, "-----")
	material, other := 0, 0
	for at := 0; at < len(body); at++ {
		end := keyBytes.skip(body, at)
		if run := body[at:end]; len(run) >= 16 && hexBytes.skip(run, 0) < len(run) && looksRandom(run) {
			material += len(run)
		} else {
			other += len(run)
		}
		at = end
	}
	return material >= shortestKey && 2*material >= other
}
