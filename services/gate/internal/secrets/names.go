package secrets

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// A hint is what a name says of the value that is given to it.
type hint int

const (
	noHint       hint = iota
	weakHint          // "key" and "auth" have other meanings too
	tokenHint         // a secret
	passwordHint      // a secret that may be short
	headerHint        // a secret that may follow a scheme, such as "Basic"
)

var (
	hints = map[string]hint{
		"key": weakHint, "auth": weakHint, "oauth": weakHint, "api": weakHint, "access": weakHint,
		"credential": weakHint, "creds": weakHint, "pat": weakHint,
		"token": tokenHint, "secret": tokenHint, "apikey": tokenHint,
		"password": passwordHint, "passwd": passwordHint, "passphrase": passwordHint, "pass": passwordHint,
		"pwd": passwordHint, "pw": passwordHint, "psk": passwordHint, "masterauth": passwordHint,
		"authorization": headerHint, "bearer": headerHint,
	}
	keywords = sync.OnceValue(func() *index { return newIndex(slices.Sorted(maps.Keys(hints))) })

	// These count at the end of a longer word too, as in PGPASSWORD. "compat" has no "pat".
	suffixes = wordSet("key token secret password passwd pass pwd")
	// With these they make another word, as in "monkey" and "bypass".
	prefixes = wordSet("mon hot tur by com sur")
	// These count only as a name's last word.
	lastOnly = wordSet("api access pat")

	// Before "key", these make it a secret for sure.
	secretKinds = wordSet("api secret access private auth master license signing encryption app client account subscription")
	// Before these keywords, these make them none.
	harmlessKinds = map[string]words{
		"key":   wordSet("public pub publishable site foreign cache idempotency partition sort row object host gpg pgp kms websocket"),
		"pass":  wordSet("multi render"),
		"token": wordSet("public csrf xsrf authenticity next continuation"),
	}
	// Before "page token", these make it a place in a list. FACEBOOK_PAGE_TOKEN is a secret.
	pageKinds = wordSet("next prev previous start first last get set with")
	// As a name's last word, these say that the value only describes a secret.
	harmlessEnds = wordSet("id ids identifier identity uuid guid sid name alias label type usage algorithm alg version url uri endpoint host " +
		"path file dir hash hashed digest checksum sha md commit rev ref fingerprint thumbprint signature address arn " +
		"pattern regex regexp chars charset alphabet format prefix")
	// After a dot, these make the name a file's.
	extensions = wordSet("js mjs cjs jsx ts tsx json map css html md txt yml yaml toml xml go rs py rb php java kt swift dart c h cc cpp cs sh " +
		"png svg jar gz tgz zip whl")
)

type words map[string]bool

func wordSet(list string) words {
	set := words{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

func (w words) has(word string) bool {
	var room [16]byte
	if len(word) > len(room) {
		return false
	}
	for i := range len(word) {
		room[i] = word[i] | 0x20 // lower case
	}
	return w[string(room[:len(word)])]
}

// hintOf judges the name at the given place.
func hintOf(text string, name span) hint {
	best := noHint
	// The index needs a byte after a word of two letters.
	for at, n := range keywords().hits(text[name.start:min(len(text), name.end+1)]) {
		word := keywords().words[n]
		start, end := name.start+at, name.start+at+len(word)
		if end < name.end && text[end]|0x20 == 's' && endsWord(text, end+1) {
			end++
		}
		begins := startsWord(text, start) || upperBytes[text[start]] && (!upperBytes[text[start-1]] || lowerBytes[text[start+1]])
		if !endsWord(text, end) || !begins && !suffixes[word] || lastOnly[word] && end < name.end {
			continue
		}
		before := lastWord(text[:start])
		switch {
		case !begins && prefixes.has(before), harmlessKinds[word].has(before), word == "token" && isPublicToken(text[name.start:start]):
			best = noHint
		case word == "key" && secretKinds.has(before):
			best = max(best, tokenHint)
		default:
			best = max(best, hints[word])
		}
	}
	if best == noHint || endsHarmlessly(text[name.start:name.end]) || strings.HasSuffix(text[:name.start], maskOpening) {
		return noHint
	}
	return best
}

// isPublicToken judges what a name has before "token", as in "nextPageToken" and .NET's "PublicKeyToken".
func isPublicToken(start string) bool {
	rest, last := cutLastWord(start)
	if strings.EqualFold(last, "page") {
		return strings.HasSuffix(rest, ".") || lastWord(rest) == "" || pageKinds.has(lastWord(rest))
	}
	return strings.EqualFold(last, "key") && strings.EqualFold(lastWord(rest), "public")
}

// endsHarmlessly holds for "token_url" and "token.rs".
func endsHarmlessly(name string) bool {
	rest, last := cutLastWord(name[:digitBytes.skipBack(name, len(name))])
	if owner, kind := cutLastWord(rest); strings.EqualFold(last, "id") && strings.EqualFold(kind, "secret") {
		return strings.EqualFold(lastWord(owner), "client") // Vault's secret ID is a password, but Azure's is not
	}
	return harmlessEnds.has(last) || extensions.has(last) && strings.HasSuffix(rest, ".")
}

// endsWord holds after "token" in "token_a", "tokenA" and "TOKENValue", but not in "tokenize".
func endsWord(text string, at int) bool {
	if at >= len(text) || !letterBytes[text[at]] {
		return true
	}
	return upperBytes[text[at]] && (lowerBytes[text[at-1]] || at+1 < len(text) && lowerBytes[text[at+1]])
}

func lastWord(text string) string {
	_, word := cutLastWord(text)
	return word
}

// cutLastWord cuts off the word that ends text, or stands before its last separator.
func cutLastWord(text string) (rest, word string) {
	text = text[max(0, len(text)-longestWord):]
	if n := len(text) - 1; n >= 0 && strings.IndexByte("_-. ", text[n]) >= 0 {
		text = text[:n]
	}
	start := lowerBytes.skipBack(text, len(text))
	if start == len(text) {
		start = upperBytes.skipBack(text, start)
	} else if start > 0 && upperBytes[text[start-1]] {
		start--
	}
	return text[:start], text[start:]
}
