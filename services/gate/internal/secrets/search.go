package secrets

import (
	"strings"
	"unsafe"
)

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
	if rules != nil {
		found = append(found, rules.matches(text)...)
	}
	d.decode(text, own.shortest(), func(run span, decoded []byte) {
		for _, m := range own.matches(borrow(decoded)) {
			found = append(found, m.movedTo(run))
		}
	})
	return found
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
