package prose

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
)

const maxNotes = 10

var (
	// A link definition that nothing uses is Markdown's way to write a comment.
	definitionComment = lazy(`^ {0,3}\[[^\]]+\]:\s*(?:#|<>)\s+["'(]`)

	// The only flags that are drawn from tag characters.
	flags = []string{flag("gbeng"), flag("gbsct"), flag("gbwls")}

	// Scripts whose spelling needs joiners, or zero-width spaces between words.
	joiningScripts = []*unicode.RangeTable{
		unicode.Arabic, unicode.Syriac, unicode.Nko, unicode.Mongolian, unicode.Devanagari, unicode.Bengali,
		unicode.Gurmukhi, unicode.Gujarati, unicode.Oriya, unicode.Tamil, unicode.Telugu, unicode.Kannada,
		unicode.Malayalam, unicode.Sinhala, unicode.Tibetan, unicode.Myanmar, unicode.Khmer,
	}
)

const blackFlag = '\U0001F3F4'

func flag(region string) string {
	return string(blackFlag) + strings.Map(func(r rune) rune { return 0xE0000 + r }, region+"\x7f")
}

// Hidden returns notes such as "line 3: HTML comment" on what a reader of the
// rendered text would not see. After ten, a last note counts the rest.
func Hidden(text string) []string {
	text = strings.TrimPrefix(text, "\ufeff")
	shown := text
	if strings.Contains(text, "<!--") && mayHaveCode(text) {
		shown = withoutCode(text)
	}
	return hidden(text, htmlComments(shown))
}

// HiddenInDiff is Hidden for a diff, whose indentation and fences are not Markdown's code. The lines are those of the diff.
func HiddenInDiff(diff string) []string { return hidden(diff, htmlComments(diff)) }

func hidden(text string, comments []int) []string {
	var notes []string
	number, end, total := 0, 0, 0
	for line := range strings.Lines(text) {
		number, end = number+1, end+len(line)
		kinds := hiddenCharacters(line)
		if passed, _ := slices.BinarySearch(comments, end); passed > 0 {
			kinds, comments = append(kinds, "HTML comment"), comments[passed:]
		}
		if strings.Contains(line, "]:") && definitionComment().MatchString(line) {
			kinds = append(kinds, "Markdown comment")
		}
		for _, kind := range kinds {
			if total++; total <= maxNotes {
				notes = append(notes, fmt.Sprintf("line %d: %s", number, kind))
			}
		}
	}
	if total > maxNotes {
		notes = append(notes, fmt.Sprintf("and %d more", total-maxNotes))
	}
	return notes
}

// htmlComments returns where comments start.
func htmlComments(text string) []int {
	var starts []int
	at := 0
	for part := range strings.SplitAfterSeq(text, "<!--") {
		if at += len(part); strings.HasSuffix(part, "<!--") {
			starts = append(starts, at-len("<!--"))
		}
	}
	return starts
}

// withoutCode blanks out code, and keeps everything else in its place.
func withoutCode(text string) string {
	source := []byte(text)
	root := parse(source)
	if root == nil {
		return text
	}
	walk(root, func(node ast.Node) {
		switch n := node.(type) {
		case *ast.CodeBlock, *ast.FencedCodeBlock:
			for i := range n.Lines().Len() {
				line := n.Lines().At(i)
				clear(source[line.Start:line.Stop])
			}
		case *ast.Text:
			if n.Parent().Kind() == ast.KindCodeSpan {
				clear(source[n.Segment.Start:n.Segment.Stop])
			}
		}
	})
	return string(source)
}

// hiddenCharacters names the kinds of invisible character in line, once each.
func hiddenCharacters(line string) []string {
	var kinds []string
	var previous rune
	flagEnd := 0
	for at, r := range line {
		if r == blackFlag && slices.ContainsFunc(flags, func(f string) bool { return strings.HasPrefix(line[at:], f) }) {
			flagEnd = at + len(flags[0])
		}
		if (r < ' ' || r > '~') && at >= flagEnd {
			_, size := utf8.DecodeRuneInString(line[at:])
			next, _ := utf8.DecodeRuneInString(line[at+size:])
			if kind := hiddenKind(previous, r, next); kind != "" && !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
		previous = r
	}
	return kinds
}

func hiddenKind(previous, r, next rune) string {
	switch {
	case unicode.IsSpace(r):
	case unicode.IsControl(r):
		return "control character"
	case r >= 0xE0000 && r <= 0xE007F:
		return "invisible tag characters"
	case unicode.Is(unicode.Bidi_Control, r):
		return "direction-changing character"
	case unicode.Is(unicode.Variation_Selector, r):
		// One picks a glyph for the character before it; a row of them carries data.
		if unicode.Is(unicode.Variation_Selector, previous) || previous < utf8.RuneSelf && r != 0xFE0F && r != 0xFE0E {
			return "invisible variation selectors"
		}
	case unicode.Is(unicode.Join_Control, r) && joins(previous, r, next):
	case r == 0x200B && unicode.In(previous, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
	case unicode.Is(unicode.Prepended_Concatenation_Mark, r):
	case unicode.In(r, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point):
		return "zero-width character"
	}
	return ""
}

// joins tells whether a joiner does its ordinary work, in a word or an emoji.
func joins(previous, joiner, next rune) bool {
	emoji := func(r rune) bool {
		return r >= 0x1F000 && r <= 0x1FAFF || r >= 0x2190 && r <= 0x2BFF || r == 0xFE0F
	}
	return unicode.In(previous, joiningScripts...) || unicode.In(next, joiningScripts...) ||
		joiner == 0x200D && emoji(previous) && emoji(next)
}
