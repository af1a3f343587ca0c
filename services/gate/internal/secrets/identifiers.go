package secrets

import (
	"slices"
	"strings"
)

const (
	// How far below its heading a checksum may stand.
	listReach = 32 << 10

	commitLength      = 40
	shortCommitLength = 7
	keyIDLength       = 16
	md5Length         = 32
)

var (
	listLine = compiled(`(?:^|\n)[+-]?  "?([\w.+-]+)"?: $`)
	// A name that ends so is more likely a setting's than a pod's.
	settingName = compiled(`(?i)(?:token|secret|key|pass(?:word|wd|phrase)?|pwd?|pat|creds|credentials?|^auth|^authorization)$|(?:token|secret|key|password)[_-]`)
	// Three lines that give an MD5 each, and the start of a fourth.
	md5Lines = compiled(strings.Repeat(`\n +(\S+): [\da-f]{32}\r?`, 3) + `\n +\S+: $`)

	// A name that ends so is a secret's, and not that of a topic such as "auth" or "token-refresh".
	secretName = compiled(`(?i)(?:token|secret|key|pass(?:word|wd|phrase)?|pwd?|psk|pat|cred(?:ential)?|authorization|bearer)s?\d*$`)
	proseLink  = compiled(`^(?::| is:?| for [\w .-]+(?::| is)) ?\x60?$`)
	uuid       = compiled(`^[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}$`)
)

// isIdentifier tells whether the random value that n is given only identifies
// something, such as a commit, an image or a row.
func (n name) isIdentifier(text string, place span) bool {
	before, word, link, value := text[:n.start], text[n.start:n.end], text[n.end:place.start], text[place.start:place.end]
	prefix := value[:hexBytes.skipBack(value, len(value))]
	hexLength := len(value) - len(prefix)
	isHex, isTag := prefix == "", strings.HasSuffix(prefix, "-") && hexLength >= shortCommitLength
	switch {
	case word == "key" && uuid().MatchString(value): // a row, unless it is in a query
		return !strings.HasSuffix(before, "?") && !strings.HasSuffix(before, "&")
	case word == "_key" && isHex: // a document's field, unless it is a variable
		return !strings.Contains(link, "=")
	case isHex && strings.HasSuffix(word, "signingkey"): // git's setting takes a fingerprint or a key's ID
		return hexLength == commitLength || hexLength == keyIDLength
	case isTag && hexLength == commitLength && n.hint == weakHint: // a cache's key
		return true
	case (isHex || isTag) && followsWord(before, '/'): // an image's tag or a file's hash
		return !secretName().MatchString(word) && !strings.Contains(link, "=")
	case isHex && hexLength == commitLength && followsWord(before, ' ') && proseLink().MatchString(link): // a commit in a sentence
		return !secretName().MatchString(word) && !strings.Contains(word, "_")
	}
	return !strings.Contains(link, "\n") && isListedChecksum(text, place)
}

// followsWord tells whether text ends with a word and the given separator.
func followsWord(text string, separator byte) bool {
	return len(text) >= 2 && text[len(text)-1] == separator && wordBytes[text[len(text)-2]]
}

// isListedChecksum recognizes "  AppAuth: <40 hex>" in a Podfile.lock, also when only that line is scanned,
// and a text's MD5 in a lock file of translations. Other lock files name the hash or a file, which hintOf sees.
func isListedChecksum(text string, value span) bool {
	before, after := text[max(0, value.start-listReach):value.start], text[value.end:]
	if hexBytes.skip(text, value.start) != value.end || after != "" && after[0] != '\n' && after[0] != '\r' {
		return false
	}
	switch value.end - value.start {
	case commitLength:
		line := listLine().FindStringSubmatch(before[max(0, len(before)-longestWord):])
		return line != nil && (!settingName().MatchString(line[1]) || isUnder("SPEC CHECKSUMS:", before))
	case md5Length:
		// Secrets in a list stand among other secrets, or among IDs.
		names := md5Lines().FindStringSubmatch(before[max(0, len(before)-4*longestWord):])
		return isUnder("\nchecksums:", before) ||
			names != nil && !slices.ContainsFunc(names[1:], endsHarmlessly) &&
				slices.ContainsFunc(names[1:], func(name string) bool { return hintOf(name, span{0, len(name)}) == noHint })
	}
	return false
}

// isUnder tells whether text has the heading, and only indented lines after it.
func isUnder(heading, text string) bool {
	_, list, ok := strings.Cut(text, heading)
	return ok && strings.Count(list, "\n") == strings.Count(list, "\n  ")
}
