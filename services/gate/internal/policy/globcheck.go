package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

// This file refuses globs that are well formed but would not match what their author meant,
// since such a list is silently off. A character in brackets, such as [,], is always meant.

// typo is one way to mistype a glob.
type typo struct {
	// kinds are the kinds of glob in which it is a mistake. With none, it is one in all.
	kinds []string
	form  *regexp.Regexp
	why   string
}

const curlyQuotes = `“”„‟‘’‚‛«»‹›＂＇″′〝〞´`

var (
	inCurlyQuotes  = regexp.MustCompile(`^[` + curlyQuotes + `].*[` + curlyQuotes + `]$`)
	errCurlyQuotes = errors.New(`curly quotes do not quote, and would have to match: use straight ones (")`)

	// literal finds what is meant as it stands: a class, or an escaped sign.
	literal = regexp.MustCompile(`\\[][{}()?!, ]|\[(?:\\.|[^]\\])+\]`)
	braces  = regexp.MustCompile(`\{[^{}]*\}`)

	// strict are all kinds but "glob", which is for free text such as labels.
	strict = []string{"path", "branch", "repo", "name", "host", "tool"}

	typos = []typo{
		{nil, regexp.MustCompile(`(^|[{,] ?)[` + curlyQuotes + `]|[` + curlyQuotes + `]($|[,}])`), errCurlyQuotes.Error()},
		{nil, regexp.MustCompile("^[\"'`]|[\"'`]$"), "its quotes are part of it, and would have to match: quote it once, at both ends"},
		{nil, regexp.MustCompile(`[，、､﹐﹑；]`), "a full-width comma or semicolon separates nothing: use a plain comma, or put it in brackets to match it"},
		{nil, regexp.MustCompile(`[＊∗｛｝．]|^[！［]`), "a full-width sign has no meaning in a glob: use the plain * ! { } or ["},
		{nil, regexp.MustCompile(`\\($|[^*])`), `a backslash separates nothing: use /`},
		{strict, regexp.MustCompile(`[\\＼／]`), `a backslash or a full-width slash separates nothing: use /, and [*] to match a star`},
		{nil, regexp.MustCompile(`^ | $`), "the space at its start or end would have to match: remove it"},
		{nil, regexp.MustCompile(`^!`), `a second "!" would have to match: use one`},
		{nil, regexp.MustCompile(`(^|/)\{([^{}]*,)? | (,[^{}]*)?\}$`), "a space in braces would have to match: write {a,b}"},
		{strict, regexp.MustCompile(`\{([^{}]*,)? [^,}]`), "a space in braces would have to match: write {a,b}"},
		{strict, regexp.MustCompile(`;|\*\* | \*\*| \*\.|/\* \S+/`), "it looks like several globs: make each an item of the list"},
		{strict, regexp.MustCompile(`^\^|\$$|\||/\.\+|/\.\.\.$`), "it looks like a regular expression: write * for any text, and {a,b} for a choice"},
		{[]string{"path", "branch"}, regexp.MustCompile(`[^/{,}]\*\*|\*\*[^/{,}]`), `** crosses folders only when it stands alone between slashes: write "**/*.pem" or "docs/**"`},
		{[]string{"path"}, regexp.MustCompile(`(^|/)\.\.?(/|$)|^(/|~/|[A-Za-z]:/)|//|/$`), `it would match nothing: write paths from the repository's root, and a whole folder as "docs/**"`},
		{[]string{"branch"}, regexp.MustCompile(`^(/|refs/heads/|origin/)|//|/$|[ ~:]`), `no branch has such a name: write it as "main" or "release/**"`},
		{[]string{"repo"}, regexp.MustCompile(`^[^/]*$|^/|//|/$|^[^{*]*/[^{*]*/[^*]|\.git$|[^\w.:/*?{,}-]`), `write it as owner/name or forge:owner/name, such as "acme/*"`},
		{[]string{"name"}, regexp.MustCompile(`[^\w.*?{,}-]`), `a name has only ASCII letters, digits and . _ -, as in "alice"`},
		{[]string{"host"}, regexp.MustCompile(`[/ ]`), `write the host alone, such as "img.shields.io"`},
	}

	// Brackets around a word or a path, such as the folder app/[slug], would match one character of it.
	notAClass = regexp.MustCompile(`(^|/)\[+(id|[A-Za-z_]{4,}|\.\.\.\w+)\]+($|[/.])|(^|[^\\])\[[^]!^][^]]*/[^]]*\]|\.\[\w+(,\w+)+\]`)

	// A comma inside a file's name is honest, unless what is around it looks like two paths.
	commaBetweenPaths = regexp.MustCompile(`,( |$|.*[/*])|(\.[^/]*|\*\*),`)
)

// CheckRepos checks the globs of --repos, on a gate or a token. The error continues a sentence that names the list.
func CheckRepos(patterns []string) error {
	for _, pattern := range patterns {
		if err := checkGlob("repo", pattern); err != nil {
			return fmt.Errorf("cannot be %.200q: %w", pattern, err)
		}
	}
	return checkFirstGlob(patterns)
}

// checkFirstGlob is for a list that starts from nothing.
func checkFirstGlob(patterns []string) error {
	if len(patterns) > 0 && strings.HasPrefix(patterns[0], "!") {
		return fmt.Errorf(`starts with %.200q, which has nothing to take away from: for all but that, write ["**", %.200[1]q]`, patterns[0])
	}
	return nil
}

func checkGlob(kind, text string) error {
	pattern, negated := strings.CutPrefix(text, "!")
	if pattern == "**" {
		return nil
	}
	if err := checkTyping(kind, literal.ReplaceAllString(pattern, "x")); err != nil {
		return err
	}
	switch {
	case pattern == "" || !doublestar.ValidatePattern(pattern):
		return errors.New("it is not a glob: it is empty, or a bracket or brace is not closed")
	case kind != "glob" && notAClass.MatchString(pattern):
		return errors.New(`brackets match one character: write {a,b} for a choice, and for a name that has brackets, write 'app/\[slug\]/**' in single quotes`)
	case kind == "tool" && !slices.ContainsFunc(actions(), newGlobs([]string{pattern}).match):
		return fmt.Errorf("no operation has that name: did you mean %q?", nearest(pattern, actions()))
	case kind == "tool" && !negated && len(resolveTools([]string{pattern})) == 0:
		return fmt.Errorf("it would switch nothing on: %s count only by their exact names", strings.Join(optIn, ", "))
	}
	return nil
}

func checkTyping(kind, pattern string) error {
	if err := checkVisible(pattern); err != nil {
		return err
	}
	for _, t := range typos {
		if (t.kinds == nil || slices.Contains(t.kinds, kind)) && t.form.MatchString(pattern) {
			return errors.New(t.why)
		}
	}
	for braces.MatchString(pattern) {
		pattern = braces.ReplaceAllString(pattern, "x")
	}
	unclosed := strings.ContainsAny(pattern, "{}") // That has its own error.
	if !unclosed && strings.Contains(pattern, ",") && (kind != "path" || commaBetweenPaths.MatchString(pattern)) {
		return errors.New("it looks like several globs: make each an item of the list, or write [,] to match a comma")
	}
	return nil
}

// checkVisible refuses characters that cannot be seen, or told from a space.
func checkVisible(pattern string) error {
	var previous rune
	for _, r := range pattern {
		// Emoji and some scripts are spelt with joiners, selectors and tags.
		spells := previous > unicode.MaxASCII && (unicode.In(r, unicode.Join_Control, unicode.Variation_Selector) || r >= 0xE0020 && r <= 0xE007F)
		switch {
		case r == ' ' || spells:
		case unicode.IsControl(r):
			return fmt.Errorf("it has the control character %U, as a backslash makes in double quotes: separate folders with /, and keep a glob on one line", r)
		case unicode.IsSpace(r):
			return fmt.Errorf("it has %U, a no-break or other odd space: remove it, type a plain one, or write ? to match any character", r)
		case unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) || r == '\u2800' || r == unicode.ReplacementChar:
			return fmt.Errorf("it has the invisible or damaged character %U: type it again", r)
		}
		previous = r
	}
	return nil
}
