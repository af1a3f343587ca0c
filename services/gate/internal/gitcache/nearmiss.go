package gitcache

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// This file explains why an edit's old_text does not occur exactly once.

const (
	// minAnchorBytes is the shortest part of a text by which its place is guessed.
	minAnchorBytes = 4
	// maxPlaces is how many places of that part are compared.
	maxPlaces = 100
)

// occurrences counts a text and lists the lines of the first few.
func occurrences(content, wanted string) (count int, lines string) {
	const shown = 10
	var numbers []string
	for from, line := 0, 1; len(numbers) < shown; {
		at := strings.Index(content[from:], wanted)
		if at < 0 {
			return len(numbers), strings.Join(numbers, ", ")
		}
		numbers = append(numbers, strconv.Itoa(line+strings.Count(content[from:from+at], "\n")))
		line += strings.Count(content[from:from+at+1], "\n")
		from += at + 1
	}
	return max(strings.Count(content, wanted), shown), strings.Join(numbers, ", ") + " and on"
}

// nearMiss says where the first line of a text that was not found is, and how the nearest text differs.
func nearMiss(content, old string) (hint string) {
	first, _, _ := strings.Cut(strings.TrimSpace(old), "\n")
	if first = strings.TrimSpace(first); first != "" {
		if count, lines := occurrences(content, first); count > 0 {
			hint = ", though its first line is at line " + lines
		}
	}
	best := difference{same: -1}
	for inFile, inOld := range likelyPlaces(content, old) {
		if d := differenceAround(content, old, inFile, inOld); d.same > best.same {
			best = d
		}
	}
	if best.same < 0 {
		return hint
	}
	return fmt.Sprintf("%s; at line %d the file has %s where old_text has %s",
		hint, lineAt(content, max(best.inFile, 0)), describeAt(content, best.inFile), describeAt(old, best.inOld))
}

// likelyPlaces yields pairs of offsets at which content and old have the same words: all of old's, or else its first or last ones.
func likelyPlaces(content, old string) iter.Seq2[int, int] {
	return func(yield func(inFile, inOld int) bool) {
		file, wanted := lettersOf(content), lettersOf(old)
		anchor := longestEnd(file, strings.TrimSpace(wanted))
		if anchor == "" {
			return
		}
		inOld := offsetsOf(old, wanted, anchor)[0]
		for _, inFile := range offsetsOf(content, file, anchor) {
			if !yield(inFile, inOld) {
				return
			}
		}
	}
}

// longestEnd returns wanted if file has it, or else its first or last half, quarter and so on, or else "".
func longestEnd(file, wanted string) string {
	for size := len(wanted); size > 0 && size >= min(len(wanted), minAnchorBytes); size /= 2 {
		for _, part := range []string{wanted[:size], wanted[len(wanted)-size:]} {
			if part = strings.TrimSpace(strings.ToValidUTF8(part, "")); part != "" && strings.Contains(file, part) {
				return part
			}
		}
	}
	return ""
}

// letters yields, with their offsets, a text's letters and digits without case or accents,
// and a space for each run of other visible characters. Texts that look alike give the same.
func letters(text string) iter.Seq2[int, rune] {
	return func(yield func(int, rune) bool) {
		var last rune
		for at, r := range text {
			if r >= utf8.RuneSelf {
				r, _ = utf8.DecodeRuneInString(norm.NFKD.String(string(r)))
				if unicode.In(r, unicode.Mark, unicode.Cf, hangulEndings) {
					continue
				}
			}
			if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
				r = ' '
			}
			if (r != ' ' || last != ' ') && !yield(at, unicode.ToLower(r)) {
				return
			}
			last = r
		}
	}
}

// hangulEndings follow the first letter of a decomposed syllable, as accents do.
var hangulEndings = &unicode.RangeTable{R16: []unicode.Range16{{Lo: 0x1160, Hi: 0x11ff, Stride: 1}}}

func lettersOf(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range letters(text) {
		out.WriteRune(r)
	}
	return out.String()
}

// offsetsOf returns the first offsets in text at which its letters, which are bare, have part.
func offsetsOf(text, bare, part string) (offsets []int) {
	next, passed := strings.Index(bare, part), 0
	for at, r := range letters(text) {
		if passed == next {
			offsets = append(offsets, at)
			further := strings.Index(bare[next+len(part):], part)
			if further < 0 || len(offsets) == maxPlaces {
				break
			}
			next += len(part) + further
		}
		passed += utf8.RuneLen(r)
	}
	return offsets
}

// difference is a pair of offsets whose characters differ, and the number of equal bytes beside them.
type difference struct{ inFile, inOld, same int }

// differenceAround compares outwards from a pair of offsets, and prefers a difference before them.
func differenceAround(content, old string, inFile, inOld int) difference {
	var before, after int
	for before < min(inFile, inOld) && content[inFile-before-1] == old[inOld-before-1] {
		before++
	}
	for after < min(len(content)-inFile, len(old)-inOld) && content[inFile+after] == old[inOld+after] {
		after++
	}
	if before < inOld {
		return difference{inFile - before - 1, inOld - before - 1, before + after}
	}
	return difference{inFile + after, inOld + after, before + after}
}

var unseenNames = map[rune]string{
	' ': "a space", '\t': "a tab", '\n': "a line end", '\r': "a carriage return", '\u00a0': "a no-break space",
	'\u200b': "a zero-width space", '\u3000': "a full-width space", '\ufeff': "a byte order mark",
}

// describeAt names the character that has the byte at an offset, with the accents that follow it.
func describeAt(text string, at int) string {
	if at < 0 || at >= len(text) {
		return "nothing more"
	}
	for start := max(at-utf8.UTFMax+1, 0); at > start && !utf8.RuneStart(text[at]); {
		at--
	}
	r, size := utf8.DecodeRuneInString(text[at:])
	if r == utf8.RuneError && size == 1 {
		return "a byte that is not UTF-8"
	}
	character := text[at : at+max(size, norm.NFC.NextBoundaryInString(text[at:], true))]
	name, unseen := unseenNames[r]
	if !unseen {
		name = strconv.Quote(character)
	}
	return fmt.Sprintf("%s (%s)", name, strings.Trim(fmt.Sprintf("%U", []rune(character)), "[]"))
}
