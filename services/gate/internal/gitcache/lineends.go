package gitcache

import (
	"cmp"
	"context"
	"strings"
)

const (
	lf, crlf = "\n", "\r\n"
	// maxMatchedLines bounds the memory of endLinesLike.
	maxMatchedLines = 10_000
)

func withLF(s string) string { return strings.ReplaceAll(s, crlf, lf) }

// lineAt returns the number of the line that has an offset.
func lineAt(content string, at int) int { return strings.Count(content[:at], lf) + 1 }

// offsetWithCRLF turns an offset in withLF(content) into one in content.
func offsetWithCRLF(content string, offset int) (at int) {
	for {
		pair := strings.Index(content[at:min(at+offset+1, len(content))], crlf)
		if pair < 0 || pair >= offset {
			return at + offset
		}
		at, offset = at+pair+len(crlf), offset-pair-len(lf)
	}
}

// firstLine returns the text of the first line, and its end if it has one.
func firstLine(s string) (text, end string) {
	text, _, ended := strings.Cut(s, lf)
	switch {
	case !ended:
		return text, ""
	case strings.HasSuffix(text, "\r"):
		return text[:len(text)-1], crlf
	}
	return text, lf
}

// lineEndAt returns the end of the line that has an offset, or else that of the line before, or else "".
func lineEndAt(content string, at int) string {
	last := strings.LastIndex(content[:at], lf)
	if next := strings.Index(content[at:], lf); next >= 0 {
		last = at + next
	}
	_, end := firstLine(content[strings.LastIndex(content[:max(last, 0)], lf)+1:])
	return end
}

// endLinesLike ends each line of replacement like the same line of old, or else like the one
// in whose place it stands. last is the end of old's last line, or "" in a file that has no line ends.
func endLinesLike(replacement, old, last string) string {
	if last == "" {
		return replacement
	}
	// from has, by the text of a line, old from that line on. Past the limit, lines go by their place alone.
	from := map[string]string{}
	for rest := old; rest != "" && len(from) < maxMatchedLines; {
		text, end := firstLine(rest)
		from[text], rest = rest, rest[len(text)+len(end):]
	}
	var out strings.Builder
	for line := range strings.Lines(replacement) {
		text, typed := firstLine(line)
		if next, _ := firstLine(old); next != text || old == "" {
			old = cmp.Or(from[text], old)
		}
		replaced, end := firstLine(old)
		old = old[len(replaced)+len(end):]
		out.WriteString(text)
		if typed != "" {
			out.WriteString(cmp.Or(end, last))
		}
	}
	return out.String()
}

// asGitAdds returns a file's content with the line ends that `git add` would store. old is what it replaces.
func (d *draft) asGitAdds(ctx context.Context, path, content string, old entry) (string, error) {
	if !strings.Contains(content, crlf) {
		return content, nil
	}
	set, err := d.attributes.of(ctx, path)
	if err != nil {
		return "", err
	}
	switch textSetting(set) {
	case attributeOff:
		return content, nil
	case "auto":
		if looksBinary(content) {
			return content, nil
		}
		if kept, err := d.storedWithCRLF(ctx, path, old); err != nil || kept {
			return content, err
		}
	}
	return withLF(content), d.files.store.room.take(ctx, int64(len(content)))
}

// lineEndAttributes are those that textSetting reads. crlf is the old name of text.
var lineEndAttributes = []string{"text", "crlf", "eol"}

// textSetting says whether git takes a file for text: attributeOn, attributeOff or "auto".
func textSetting(set map[string]string) string {
	for _, value := range []string{set["text"], set["crlf"]} {
		switch value {
		case attributeOn, attributeOff, "auto":
			return value
		case "input":
			return attributeOn
		}
	}
	if set["eol"] == "lf" || set["eol"] == "crlf" {
		return attributeOn
	}
	return attributeOff
}

// storedWithCRLF reports whether a file is text with a CRLF, which text=auto then leaves alone.
func (d *draft) storedWithCRLF(ctx context.Context, path string, e entry) (bool, error) {
	if e.kind() != "file" {
		return false, nil
	}
	defer d.files.store.room.scope()()
	data, err := d.files.store.read(ctx, e.id(), path, MaxReadBytes)
	return strings.Contains(data, crlf) && !looksBinary(data), err
}

// looksBinary is the guess of text=auto: a NUL, a CR without LF, or over one control character to 128 others.
func looksBinary(content string) bool {
	if strings.Contains(content, "\x00") || strings.Count(content, "\r") > strings.Count(content, crlf) {
		return true
	}
	var controls, others int
	for _, b := range []byte(strings.TrimSuffix(content, "\x1a")) { // DOS ends a text with Ctrl-Z.
		switch {
		case b == '\r' || b == '\n':
		case b == 0x7f || b < ' ' && strings.IndexByte("\b\t\f\x1b", b) < 0:
			controls++
		default:
			others++
		}
	}
	return controls > others/128
}
