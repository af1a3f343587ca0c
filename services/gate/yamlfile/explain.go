package yamlfile

import (
	"regexp"
	"slices"
	"sort"
	"strings"
)

// The parser's words for an unclosed quote, and for trouble inside brackets.
const (
	inQuotes   = "unexpected end of stream"
	inBrackets = "did not find expected ','"
)

const unclosedQuote = "a quote on this line is not closed"

var (
	errorPrefix = regexp.MustCompile(`^yaml: (?:line \d+: )?`)
	oddSpace    = regexp.MustCompile(`^[ -]*(?:[\w-]+:)?[\x{a0}\x{3000}]`)
	bareKey     = regexp.MustCompile(`^ *\w[\w-]*(?:[:：=]\S|\s*$| [^:]*$)`)
)

// causes are tried in order, on the parser's words and on the line at fault. A line is never quoted, since it may be secret.
var causes = []struct {
	problem, line *regexp.Regexp
	cause         string
}{
	{nil, regexp.MustCompile(`^[ -]*\t`), "a tab indents this line: use spaces"},
	{nil, regexp.MustCompile("^```"), "this line is a Markdown fence: remove it"},
	{regexp.MustCompile(`escape|hexdecimal`), nil, "in double quotes a backslash starts an escape: use single quotes, or separate folders with /"},
	{nil, regexp.MustCompile(`^[^#]*[“”‘，：]`), "this line has curly quotes, or a full-width comma or colon, which YAML takes for letters: use the plain ones"},
	{nil, regexp.MustCompile(`^(?:[^#"']|"[^"]*"|'[^']*')*?(?:^|[:-] |[\[{,]) *[*!@%` + "`" + `]`), "a value that starts with a sign such as * or ! needs quotes"},
	{regexp.MustCompile(inBrackets), nil, "a comma is missing on this line or the one before, or a value with brackets or braces needs quotes"},
	{nil, regexp.MustCompile(`^ *[\w-]+:[^\s/]`), "a space must follow the colon"},
	{regexp.MustCompile(`expected ':'`), nil, `a key needs a colon after it, an item "- " before it, and a comment "#"`},
	{regexp.MustCompile(`mapping values`), regexp.MustCompile(`: [^#]*:(?:\s|$)`), `a value with ": " in it needs quotes`},
	{regexp.MustCompile(`mapping values|expected key|'-' indicator|sequence entries|document start`), nil, "check that this line is indented like its neighbours, and the quotes and colons on it"},
}

// explain returns the index of the line at fault, and what is wrong with it.
func explain(lines []string, failure error) (at int, cause string) {
	problem := errorPrefix.ReplaceAllString(failure.Error(), "")
	at = firstToFail(lines, failure, "")
	if strings.Contains(problem, inBrackets) {
		// Lines that stop inside brackets fail alike, unless a comma follows.
		opened := at
		if at = firstToFail(lines, failure, "\n,"); at == len(lines) || at > opened && indent(lines[at]) <= indent(lines[opened]) {
			return opened, "a bracket or brace on this line is not closed"
		}
	}
	if strings.Contains(problem, inQuotes) {
		return at, unclosedQuote
	}
	if opened := openQuote(lines[:at+1]); opened >= 0 {
		return opened, unclosedQuote
	}
	if spaced := lastBefore(lines, at+1, oddSpace.MatchString); spaced >= 0 {
		return spaced, "this line has a no-break or full-width space, which YAML takes for a letter: use plain spaces"
	}
	if slipped, cause := misaligned(lines[:at+1]); cause != "" {
		return slipped, cause
	}
	// A key without its colon and space reads as text that goes on in the next line.
	if before := lastBefore(lines, at, func(string) bool { return true }); before >= 0 && strings.Contains(problem, "mapping values") && bareKey.MatchString(lines[before]) {
		return before, "a colon and a space must follow the key"
	}
	for _, c := range causes {
		if (c.problem == nil || c.problem.MatchString(problem)) && (c.line == nil || c.line.MatchString(lines[at])) {
			return at, c.cause + " (" + problem + ")"
		}
	}
	return at, problem
}

func errorIn(lines []string, suffix string) error {
	_, err := parse(strings.Join(lines, "") + suffix)
	return err
}

// firstToFail returns the first line with which the file's start, and a suffix, fail as all of it does.
func firstToFail(lines []string, failure error, suffix string) int {
	return sort.Search(len(lines), func(last int) bool {
		err := errorIn(lines[:last+1], suffix)
		return err != nil && err.Error() == failure.Error()
	})
}

func indent(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// lastBefore returns the index of the last such line before end that is no comment and not blank, or -1.
func lastBefore(lines []string, end int, such func(line string) bool) int {
	for i, line := range slices.Backward(lines[:end]) {
		if text := strings.TrimSpace(line); text != "" && text[0] != '#' && such(line) {
			return i
		}
	}
	return -1
}

// openQuote returns the line of a quote that was left open, or -1. Such a quote ends at the next one,
// and the parser fails on that line or the next.
func openQuote(lines []string) int {
	closed := lastBefore(lines, len(lines), func(line string) bool { return strings.ContainsAny(line, `"'`) })
	for _, end := range []int{closed, closed - 1} {
		if end <= 0 || errorIn(lines[:end+1], "") == nil {
			break
		}
		if err := errorIn(lines[:end], ""); err != nil && strings.Contains(err.Error(), inQuotes) {
			return firstToFail(lines[:end], err, "")
		}
	}
	return -1
}

// misaligned finds a line that mends the file when it moves by one space. The first line of a block
// sets its indentation, so a slip there fails only at a later line.
func misaligned(lines []string) (at int, cause string) {
	at = lastBefore(lines, len(lines), func(line string) bool { return indent(line)%2 == 1 })
	if at < 0 {
		return 0, ""
	}
	for _, moved := range []string{" " + lines[at], lines[at][1:]} {
		if errorIn(slices.Concat(lines[:at], []string{moved}, lines[at+1:]), "") == nil {
			return at, "the indentation of this line is off by one space: align it with its neighbours"
		}
	}
	return 0, ""
}
