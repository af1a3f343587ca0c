package secrets

import (
	"iter"
	"strings"
)

const (
	digits       = "0123456789"
	upper        = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	lower        = "abcdefghijklmnopqrstuvwxyz"
	alphanumeric = digits + upper + lower
	punctuation  = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
)

// bytesIn is a set of bytes.
type bytesIn [256]bool

func byteSet(members string) *bytesIn {
	var set bytesIn
	for _, b := range []byte(members) {
		set[b] = true
	}
	return &set
}

// skip returns the end of the run of members that starts at text[at].
func (s *bytesIn) skip(text string, at int) int {
	for at < len(text) && s[text[at]] {
		at++
	}
	return at
}

// skipBack returns the start of the run of members that ends before text[at].
func (s *bytesIn) skipBack(text string, at int) int {
	for at > 0 && s[text[at-1]] {
		at--
	}
	return at
}

// An index finds many ASCII words of two bytes or more in one pass, in any case.
type index struct {
	words []string
	// By the slot of three bytes, the number of the bucket of words that may start so.
	slots   [1 << 15]uint16
	buckets [][]int
}

// slot keeps five bits of each byte, which drops the difference in case.
func slot(a, b, c byte) uint {
	return uint(a&31)<<10 | uint(b&31)<<5 | uint(c&31)
}

func newIndex(words []string) *index {
	x := &index{words: words, buckets: [][]int{nil}}
	for n, word := range words {
		for third := range byte(32) {
			if len(word) > 2 && word[2]&31 != third {
				continue
			}
			bucket := &x.slots[slot(word[0], word[1], third)]
			if *bucket == 0 {
				*bucket = uint16(len(x.buckets))
				x.buckets = append(x.buckets, nil)
			}
			x.buckets[*bucket] = append(x.buckets[*bucket], n)
		}
	}
	return x
}

// hits yields the position and the number of each word that starts before the
// last two bytes of text, from left to right.
func (x *index) hits(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for at := 0; at+2 < len(text); at++ {
			bucket := x.slots[slot(text[at], text[at+1], text[at+2])]
			if bucket == 0 {
				continue
			}
			for _, n := range x.buckets[bucket] {
				word := x.words[n]
				if strings.EqualFold(text[at:min(at+len(word), len(text))], word) && !yield(at, n) {
					return
				}
			}
		}
	}
}
