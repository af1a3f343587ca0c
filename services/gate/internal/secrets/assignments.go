package secrets

import "strings"

const (
	genericKind = "generic-api-key"
	headerKind  = "authorization-header"

	// How far after its name a value may start.
	linkReach = 96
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
		var current, previous name // a link can hold a name too, as in "Authorization: OAuth …"
		for limit := hit; at <= limit && at < len(text); {
			m, ok := current.valueAt(text, at)
			if !ok && previous.hint == headerHint {
				m, ok = previous.valueAt(text, at)
			}
			if ok {
				found = append(found, m)
				at = m.end
				break
			}
			end := tokenBytes.skip(text, at)
			if next := nameBefore(text, at, end); next.hint != noHint {
				previous, current, limit = current, next, end+linkReach
			}
			if strings.HasPrefix(text[at:], `\u00`) { // JSON may escape a quote so
				end = min(len(text), at+len(`\u0022`))
			}
			at = max(end, at+1)
		}
	}
	return found
}

// A name is a word of the text that suggests a secret.
type name struct {
	span
	hint hint
}

// nameBefore returns the name that ends the word text[start:end].
func nameBefore(text string, start, end int) name {
	place := span{max(start, end-longestWord), end}
	place.start += nameBytes.skipBack(text[place.start:end], end-place.start)
	// A closing tag and a PEM header name nothing.
	if place.end-place.start < 2 || strings.HasSuffix(text[:place.start], "</") || strings.HasSuffix(text[:end], "--") {
		return name{}
	}
	return name{place, hintOf(text, place)}
}

// valueAt returns the secret that starts at text[at], if it is given to n.
func (n name) valueAt(text string, at int) (match, bool) {
	if n.hint == noHint || at == n.end || !visibleBytes[text[at]] || quoteBytes[text[at]] {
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
	return m, strings.Contains(text[n.end:at], "\n") || !isPodChecksum(text, m.span)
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
	return links[n.hint]().MatchString(link)
}

// randomValue reads the value at text[at], or returns "" if that looks like no secret.
func (n name) randomValue(text string, at int) string {
	shortest := shortestValue[n.hint]
	end := padding.skip(text, tokenBytes.skip(text, at))
	token := strings.TrimRight(text[at:end], ".")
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
	if operator := strings.TrimSpace(link); n.hint == weakHint || operator != "=" && (operator != ":" || link == ":") {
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
	inEnvironment := link == "=" && !strings.ContainsAny(text[n.start:n.end], lower)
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
