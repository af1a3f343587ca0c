package secrets

import (
	"iter"
	"strings"
)

const (
	// A shorter credential would match ordinary words.
	shortestCredential = 8

	tokenPrefix = "fg_"
	tokenLength = len(tokenPrefix) + 52
)

var base32Bytes = byteSet(upper + "234567")

// credentials are values known to be secret.
type credentials []string

// with appends to c, as append does.
func (c credentials) with(more []string) credentials {
	for _, value := range more {
		if value = strings.TrimSpace(value); len(value) >= shortestCredential {
			c = append(c, value)
		}
	}
	return c
}

// shortest is the length of the shortest value that matches can find.
func (c credentials) shortest() int {
	shortest := tokenLength
	for _, value := range c {
		shortest = min(shortest, len(value))
	}
	return shortest
}

// matches finds the credentials and all gate tokens.
func (c credentials) matches(text string) []match {
	var found []match
	add := func(start, end int) {
		found = append(found, match{kind: OwnKind, value: text[start:end], span: span{start, end}, certainty: byValue})
	}
	for _, value := range c {
		if hexBytes.skip(value, 0) == len(value) {
			inAnyCase(text, value, add)
			continue
		}
		for at := range occurrences(text, value) {
			// A password such as "forgegate" is part of its own mask.
			if i := strings.Index(OwnMask, value); i < 0 || i > at || !strings.HasPrefix(text[at-i:], OwnMask) {
				add(at, at+len(value))
			}
		}
	}
	for at := range occurrences(text, tokenPrefix) {
		if end := at + tokenLength; end <= len(text) && base32Bytes.skip(text[:end], at+len(tokenPrefix)) == end {
			add(at, end)
		}
	}
	return found
}

// inAnyCase finds hex digits, which stand for the same credential in capitals.
func inAnyCase(text, value string, add func(start, end int)) {
	for start, end := range runs(text, hexBytes, len(value)) {
		for at := start; at+len(value) <= end; at++ {
			if strings.EqualFold(text[at:at+len(value)], value) {
				add(at, at+len(value))
				at += len(value) - 1
			}
		}
	}
}

func occurrences(text, part string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; ; at += len(part) {
			next := strings.Index(text[at:], part)
			if at += next; next < 0 || !yield(at) {
				return
			}
		}
	}
}
