package prose

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// firstWords takes in enough of a path, such as /deploy/app.yaml, to tell it from a command.
	firstWords = lazy(`^([/.]?[\w-]+(?:/|\.\w)?)(?:[: \t]+([\w+=-]+))?`)
	// handle starts at "@", and has the account, the rest of it where logins have dots, a team or package, and the next word.
	handle    = lazy(`^@([A-Za-z0-9][\w-]*)((?:\.[\w-]+)*)(/[\w.-]*[\w-])?(?:\[bot\])?(?:[\s:,]+([\w+=-]+))?`)
	reference = lazy(`(?:\b([\w.-]+/[\w.-]+))?[#!](\d+)\b|/([\w.-]+/[\w.-]+)/(?:issues|pulls?)/(\d+)\b`)
)

// Commands returns what a bot could take for a command, outside code, and that isCommand
// knows: the first word or two of a line, and "@bot" with the word after it.
func Commands(text string, isCommand func(string) bool) []string {
	found := commandsIn(text, isCommand)
	if len(found) > 0 {
		return commandsIn(WithoutCode(text), isCommand)
	}
	return found
}

func commandsIn(text string, isCommand func(string) bool) (found []string) {
	for line := range strings.Lines(text) {
		words := firstWords().FindStringSubmatch(strings.TrimSpace(line))
		switch {
		case words == nil:
		case strings.ContainsAny(words[1][:1], "/.") && isCommand(words[1]):
			found = append(found, words[1])
		case words[2] != "" && isCommand(words[1]+" "+words[2]):
			found = append(found, words[1]+" "+words[2])
		}
	}
	for _, parts := range handles(text) {
		if command := strings.TrimSpace("@" + parts[1] + " " + parts[4]); parts[3] == "" && isCommand(command) {
			found = append(found, command)
		}
	}
	return found
}

// handles returns the groups of handle at each "@" that is not part of an address.
func handles(text string) (all [][]string) {
	for at := 0; ; at++ {
		next := strings.IndexByte(text[at:], '@')
		if next < 0 {
			return all
		}
		at += next
		before, _ := utf8.DecodeLastRuneInString(text[:at])
		if before < utf8.RuneSelf && (unicode.IsLetter(before) || unicode.IsDigit(before)) {
			continue
		}
		if parts := handle().FindStringSubmatch(text[at:]); parts != nil {
			all = append(all, parts)
		}
	}
}

// Mentions returns the accounts and teams that a text notifies, in lower case and once each.
func Mentions(text string) (accounts []string) {
	if strings.Contains(text, "@") {
		text = WithoutCode(text)
	}
	for _, parts := range handles(text) {
		accounts = append(accounts, strings.ToLower(parts[1]+parts[2]+parts[3]))
	}
	slices.Sort(accounts)
	return slices.Compact(accounts)
}

// References returns the issues and pull requests that a text refers to. The forge leaves a note on each.
func References(text string) map[Reference]bool {
	if !mayRefer(text) {
		return nil
	}
	found := map[Reference]bool{}
	for word := range strings.FieldsSeq(text) {
		if !mayRefer(word) {
			continue
		}
		for _, groups := range reference().FindAllStringSubmatch(word, -1) {
			if number, err := strconv.ParseInt(groups[2]+groups[4], 10, 32); err == nil && number > 0 {
				found[Reference{Repo: strings.ToLower(groups[1] + groups[3]), Number: int32(number)}] = true
			}
		}
	}
	return found
}

// Imports returns the paths that an agent's instructions import with "@", outside code.
func Imports(text string) (paths []string) {
	if strings.Contains(text, "@") {
		text = WithoutCode(text)
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), `\ `, "\x00")) {
		if path, ok := strings.CutPrefix(strings.TrimLeft(word, `*_([<"'`), "@"); ok {
			path, _, _ = strings.Cut(strings.ReplaceAll(path, "\x00", " "), "#")
			paths = append(paths, path, strings.TrimRight(path, `*_)]>"'.,;:!?。、）`))
		}
	}
	return slices.Compact(paths)
}

func mayRefer(text string) bool { return containsAny(text, "#", "!", "/issues/", "/pull") }

// WithoutCode returns Markdown less its code.
func WithoutCode(text string) string {
	if !mayHaveCode(text) {
		return text
	}
	return withoutCode(text)
}

func mayHaveCode(text string) bool { return containsAny(text, "`", "~~~", "    ", "\t") }
