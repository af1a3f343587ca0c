package secrets

import "strings"

const (
	genericKind = "generic-api-key"
	headerKind  = "authorization-header"

	// How far after its name a value may start.
	linkReach = 96
	// The same, if other fields or entries may stand between them.
	fieldReach = 384
	// A name, and a value with symbols in it, are no longer than this.
	longestWord = 128
)

var (
	// What names and keys are made of.
	tokenBytes = byteSet(alphanumeric + "_-.+/~")
	nameBytes  = byteSet(alphanumeric + "_-.")
	// What a password is made of.
	visibleBytes = byteSet(alphanumeric + punctuation)
	quoteBytes   = byteSet("\"'`")
	colourBytes  = byteSet(digits + ";")
	// What ends an unquoted key in a URL, in code or in markup.
	closingBytes = byteSet("&,;)]}<>\\|\"'`")
)

// The less a name says, the more it takes for a value to be a secret.
var shortestValue = [...]int{weakHint: 16, tokenHint: 12, passwordHint: 8, headerHint: 12}

// assignedValues finds random-looking values that are given to a name such as
// "token" or "Authorization". It reads only the words that follow such a name.
func assignedValues(text string) []match {
	var found []match
	at := 0
	for hit := range keywords().hits(text) {
		if hit < at {
			continue
		}
		at = max(at, tokenBytes.skipBack(text, hit))
		var current, outer name // a link can hold a name too, as in "Authorization: OAuth …"
		for limit := hit; at <= limit && at < len(text); {
			if mayStartValue(text, at) {
				if m, ok := valueOfEither(current, outer, text, at); ok {
					found, at = append(found, m), m.end
					continue
				}
			}
			end := tokenBytes.skip(text, at)
			if next := nameBefore(text, at, end); next.hint != noHint {
				if current.hint == headerHint || current.reach == fieldReach {
					outer = current
				}
				current, limit = next, max(limit, end+next.reach)
			}
			at = max(end, skipEscape(text, at))
		}
	}
	return found
}

// mayStartValue rules out most places cheaply: a value has eight visible bytes or more.
func mayStartValue(text string, at int) bool {
	end := at + shortestCredential
	return end <= len(text) && !quoteBytes[text[at]] && visibleBytes.skip(text[:end], at) == end
}

func valueOfEither(first, second name, text string, at int) (match, bool) {
	if m, ok := first.valueAt(text, at); ok {
		return m, true
	}
	return second.valueAt(text, at)
}

// skipEscape passes over one byte, a character that JSON escaped, or a colour code.
func skipEscape(text string, at int) int {
	end := at + 1
	if strings.HasPrefix(text[at:], `\u00`) {
		end = min(len(text), at+len(`\u0022`))
	} else if text[at] != '\x1b' {
		return end
	}
	if strings.HasPrefix(text[end:], "[") {
		if last := colourBytes.skip(text, end+1); strings.HasPrefix(text[last:], "m") {
			return last + 1
		}
	}
	return end
}

// A name is a word of the text that suggests a secret.
type name struct {
	span
	hint  hint
	reach int
}

// nameBefore returns the name that ends the word text[start:end].
func nameBefore(text string, start, end int) name {
	place := span{max(start, end-longestWord), end}
	place.start += nameBytes.skipBack(text[place.start:end], end-place.start)
	// A closing tag and a PEM header name nothing.
	if place.end-place.start < 2 || strings.HasSuffix(text[:place.start], "</") || strings.HasSuffix(text[:end], "--") {
		return name{}
	}
	n := name{place, hintOf(text, place), linkReach}
	if n.isPlural(text) || n.hint > weakHint && end < len(text) && quoteBytes[text[end]] {
		n.reach = fieldReach
	}
	return n
}

// isPlural holds for API_KEYS and "passwords".
func (n name) isPlural(text string) bool {
	return n.hint > weakHint && text[n.end-1]|0x20 == 's' && text[n.end-2]|0x20 != 's'
}

// valueAt returns the secret that starts at text[at], if it is given to n.
func (n name) valueAt(text string, at int) (match, bool) {
	if n.hint == noHint || at == n.end || at > n.end+n.reach {
		return match{}, false
	}
	value := n.randomValue(text, at)
	if value == "" || !n.isLinkedTo(text, at) {
		return match{}, false
	}
	m := match{span: span{at, at + len(value)}, kind: genericKind, value: value, certainty: byContext}
	if n.hint == headerHint || strings.Contains(strings.ToLower(text[max(0, n.start-24):n.start]), "authorization") {
		m.kind = headerKind
	}
	return m, !n.isIdentifier(text, m.span)
}

// isLinkedTo tells whether what stands between n and text[at] gives a value to n.
func (n name) isLinkedTo(text string, at int) bool {
	link := text[n.end:at]
	if n.end-n.start >= 24 && looksRandom(text[n.start:n.end]) {
		return false // it spells a keyword by chance
	}
	// A string on the next line is a list's next item, unless the name opens a call.
	if strings.HasPrefix(link[1:], ",\n") && !strings.HasSuffix(strings.TrimRight(text[max(0, n.start-linkReach):n.start], "\"' \t\r\n"), "(") &&
		!strings.Contains(strings.ToLower(link), "value") {
		return false
	}
	if strings.Contains(link, "[") {
		link = colour().ReplaceAllString(link, "")
	}
	if n.isPlural(text) {
		if entry := entryLink().FindStringSubmatch(link); entry != nil {
			return !endsHarmlessly(entry[1])
		}
	}
	return links[n.hint]().MatchString(link)
}

// randomValue reads the value at text[at], or returns "" if that looks like no secret.
func (n name) randomValue(text string, at int) string {
	shortest := shortestValue[n.hint]
	end := padding.skip(text, tokenBytes.skip(text, at))
	token := strings.TrimRight(text[at:end], ".")
	if isCutOff(token, text[at+len(token):]) {
		return ""
	}
	if login, ok := decodeLogin(token); ok {
		if !isSecretLogin(login) {
			return ""
		}
		return token
	}
	var password string // it may hold symbols, which end a token
	if quoteBytes[text[at-1]] {
		password = quoted(text, at)
	} else {
		shortest += 4 // in code, an unquoted word is an identifier
		if isMemberAccess(token) || strings.HasPrefix(text[end:], "(") {
			token = ""
		}
		if closed := len(token) >= 16 && end < len(text) && closingBytes[text[end]]; !closed {
			password = n.unquoted(text, at)
		}
	}
	switch {
	case len(password) > len(token) && len(password) >= shortest && looksRandom(password):
		return password
	case len(token) >= shortest && looksRandom(token):
		return token
	}
	return ""
}

// isCutOff holds for the start of a key before an ellipsis. A longer one may be whole, unless it opens a JWT.
func isCutOff(token, after string) bool {
	return (strings.HasPrefix(after, "...") || strings.HasPrefix(after, "…")) &&
		(len(token) < shortestUnmixed || strings.HasPrefix(token, "eyJ") && strings.Count(token, ".") < 2)
}

// quoted returns the string that opens before text[at], unless it has spaces.
func quoted(text string, at int) string {
	escaped := at >= 2 && text[at-2] == '\\'
	for end := at; end < min(len(text), at+longestWord) && visibleBytes[text[end]]; end++ {
		if text[end] == text[at-1] && (escaped || text[end-1] != '\\' || text[end-2] == '\\') {
			return strings.TrimRight(text[at:end], `\`)
		}
	}
	return ""
}

// unquoted returns a value with symbols, as in a .env file, YAML or a connection
// string, unless it may be code.
func (n name) unquoted(text string, at int) string {
	link := text[n.end:at]
	inField := strings.HasSuffix(link, " value: ")
	if operator := strings.TrimSpace(link); n.hint == weakHint || !inField && operator != "=" && (operator != ":" || link == ":") {
		return ""
	}
	rest := text[at:min(len(text), at+longestWord)]
	value := rest[:visibleBytes.skip(rest, 0)]
	if n.start > 0 && visibleBytes[text[n.start-1]] { // the name and the value are inside a string
		if !quoteBytes[text[n.start-1]] && text[n.start-1] != ';' {
			return ""
		}
		if end := strings.IndexAny(value, "\"'`;\\"); end >= 0 {
			value = value[:end]
		}
	}
	if len(value) == longestWord {
		return ""
	}
	inEnvironment := (link == "=" || inField) && !strings.ContainsAny(text[n.start:n.end], lower)
	if !inEnvironment && isExpression(value) || strings.HasPrefix(value, "$(") {
		return ""
	}
	return strings.TrimRight(value, ".,")
}

// isExpression holds for "f(x)", "a[1]", "a.b,c", "&a->b" and the like.
func isExpression(value string) bool {
	value = strings.TrimLeft(value, "&*!$@")
	end := nameBytes.skip(value, 0)
	return strings.ContainsAny(value, "\"'`") || end == len(value) && isMemberAccess(value) ||
		end < len(value) && strings.IndexByte("([{<>,;:?)", value[end]) >= 0
}

// isMemberAccess holds for "x509.KeyUsageCertSign", but not for a key with dots in it.
func isMemberAccess(token string) bool {
	if !strings.Contains(token, ".") {
		return false
	}
	for part := range strings.SplitSeq(token, ".") {
		if len(part) >= 16 && looksRandom(part) {
			return false
		}
	}
	return true
}
