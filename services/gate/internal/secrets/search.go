package secrets

import (
	"slices"
	"strings"
	"unsafe"
)

// An AWS key id has this length.
const shortestProviderKey = 20

// search finds the secrets in text, plain, encoded, and either of these in UTF-16.
func search(text string, own credentials, rules *ruleSet) []match {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	found := searchNarrow(d, text, own, rules)
	d.narrowed(text, func(first int, narrow []byte) {
		for _, m := range searchNarrow(d, borrow(narrow), own, rules) {
			found = append(found, m.movedTo(span{first + 2*m.start, first + 2*m.end - 1}))
		}
	})
	return found
}

// searchNarrow gives an encoded secret the place of the whole encoded run.
func searchNarrow(d *decoder, text string, own credentials, rules *ruleSet) []match {
	found := own.matches(text)
	add := func(run span, matches []match) {
		for i, m := range inOrder(matches) {
			if m.certainty != byContext && (i == 0 || m.start != matches[i-1].start) {
				m.encoded = true
				found = append(found, m.movedTo(run))
			}
		}
	}
	addOwn := func(run span, decoded []byte) { add(run, own.matches(borrow(decoded))) }
	d.unescape(text, own.shortest(), addOwn)
	if rules == nil {
		d.decode(text, own.shortest(), addOwn)
		return found
	}
	d.decode(text, min(own.shortest(), shortestProviderKey), func(run span, decoded []byte) {
		addOwn(run, decoded)
		plain := borrow(decoded)
		for start, end := range runs(plain, textBytes, shortestProviderKey) {
			add(run, rules.matches(plain[start:end]))
		}
	})
	return slices.Concat(found, rules.matches(text), urlPasswords(text), assignedValues(text), columnValues(text))
}

// borrow reads a decoder's buffer as a string, without a copy. A match in it must
// pass through movedTo before the decoder goes on.
func borrow(buffer []byte) string {
	return unsafe.String(unsafe.SliceData(buffer), len(buffer))
}

// movedTo turns a match in a decoder's buffer into one in the encoded text.
func (m match) movedTo(place span) match {
	m.span, m.value = place, strings.Clone(m.value)
	return m
}
