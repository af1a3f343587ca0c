package secrets

import (
	"encoding/base64"
	"strings"
)

const (
	urlKind = "url-password"
	// A user name is taken for a token only from this length on.
	shortestUserToken = 20
	longestLogin      = 512
)

var (
	userBytes = byteSet(alphanumeric + "-._~%+@!$&*={}<>")
	// People paste passwords into URLs without escaping their symbols.
	loginBytes = byteSet(alphanumeric + "!#$%&()*+,-./:;<=>?@[]^_{|}~")
)

// urlPasswords finds the password in scheme://user:password@host, and a token
// that stands in the user's place.
func urlPasswords(text string) []match {
	var found []match
	add := func(at int, login string) {
		if place, ok := secretOfLogin(login); ok {
			found = append(found, match{
				span: span{at + place.start, at + place.end}, kind: urlKind, value: login[place.start:place.end], certainty: byContext,
			})
		}
	}
	for _, opening := range [...]string{"://", `:\/\/`} {
		for at := range occurrences(text, opening) {
			at += len(opening)
			rest, _, _ := strings.Cut(text[at:min(len(text), at+longestLogin)], opening)
			add(at, loginOf(rest[:loginBytes.skip(rest, 0)]))
		}
	}
	// The MySQL driver for Go takes user:password@tcp(host), with no scheme.
	for at := range occurrences(text, "@tcp(") {
		before := text[max(0, at-longestWord):at]
		if login := before[loginBytes.skipBack(before, len(before)):]; strings.Contains(login, ":") && !strings.Contains(login, "://") {
			add(at-len(login), login)
		}
	}
	return found
}

// loginOf returns what stands before the host in a URL without its scheme.
func loginOf(url string) string {
	userEnd := userBytes.skip(url, 0)
	password, hasPassword := strings.CutPrefix(url[userEnd:], ":")
	port := digitBytes.skip(password, 0)
	isPort := port >= 2 && port <= 5 && strings.HasPrefix(password[port:], "/")
	if hasPassword && !isPort && strings.Contains(password, "@") {
		return url[:userEnd+1+passwordEnd(password)]
	}
	// The key in a Sentry address is public.
	if user, host, ok := strings.Cut(url[:userEnd], "@"); ok && !strings.Contains(host, "sentry") {
		return user
	}
	return ""
}

// passwordEnd returns the place of the "@" before the host: the first that a host's name follows, or else the last.
func passwordEnd(rest string) (end int) {
	for at := range occurrences(rest, "@") {
		end = at
		host := rest[at+1:]
		if stop := strings.IndexAny(host, "/,@"); stop >= 0 && host[stop] != '@' {
			if host = host[:stop]; strings.ContainsAny(host, ".:{") || !strings.ContainsAny(host, upper) && !mixed(host) {
				break
			}
		}
	}
	return end
}

// secretOfLogin returns the place of the secret in "user:password".
func secretOfLogin(login string) (span, bool) {
	user, password, _ := strings.Cut(login, ":")
	if looksRandom(string(appendUnescaped(nil, password))) {
		return span{len(user) + 1, len(login)}, true
	}
	return span{0, len(user)}, len(user) >= shortestUserToken && !strings.Contains(user, "@") && looksRandom(user)
}

func isSecretLogin(login string) bool {
	_, ok := secretOfLogin(login)
	return ok
}

// decodeLogin reads the "user:password" of HTTP's Basic scheme.
func decodeLogin(token string) (string, bool) {
	if len(token) < shortestCredential || len(token) > 4*longestWord {
		return "", false
	}
	var room [3 * longestWord]byte
	n, err := base64.RawStdEncoding.Decode(room[:], []byte(strings.TrimRight(token, "=")))
	for _, b := range room[:n] {
		if !textBytes[b] {
			return "", false
		}
	}
	login := string(room[:n])
	return login, err == nil && strings.Contains(login, ":")
}
