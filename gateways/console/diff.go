package console

import (
	"cmp"
	"strconv"
	"strings"
)

// A long diff is shown in parts of about this size, so that a phone can draw each.
const (
	partLines = 3000
	partBytes = 512 << 10
	// A file's heading takes as much drawing as this many lines.
	headingLines = 6
)

// diff is a unified diff, cut into parts.
type diff struct {
	Files          []*diffFile
	Parts          [][]*piece
	Added, Removed int

	lines, bytes int // in the last part
}

// diffFile is the change to one path in one commit.
type diffFile struct {
	// Number and Part, both from 1, say where it starts.
	Number, Part   int
	Path, Status   string
	Notes          []string
	Added, Removed int

	binary bool
}

// Unshown counts the files that would bring in content which the diff does not have.
func (d *diff) Unshown() (n int) {
	for _, f := range d.Files {
		if f.binary && f.Status != "deleted" {
			n++
		}
	}
	return n
}

// piece is what one part shows of a file, or, without a file, the text between files.
type piece struct {
	File      *diffFile
	Continued bool
	Text      string
	// from is the position of Text's first line.
	from position
}

// position holds the next line's number in the old and the new file.
type position struct{ before, after int }

// pass moves past one line of a hunk.
func (p *position) pass(line string) {
	switch line[0] {
	case '@':
		before, after, _ := strings.Cut(strings.TrimPrefix(line, "@@ -"), " +")
		p.before, p.after = leadingNumber(before), leadingNumber(after)
	case '-':
		p.before++
	case '+':
		p.after++
	case ' ':
		p.before++
		p.after++
	}
}

func leadingNumber(text string) int {
	n, _ := strconv.Atoi(text[:len(text)-len(strings.TrimLeft(text, "0123456789"))])
	return n
}

// parseDiff drops only the header lines that it understands. Whatever else it meets is shown as text.
func parseDiff(text string) *diff {
	d := &diff{}
	var (
		file      *diffFile
		open      *piece
		at        position
		inHunk    bool
		start, to int
	)
	for line := range strings.Lines(text) {
		from := to
		to += len(line)
		switch {
		case strings.HasPrefix(line, "diff "):
			file, inHunk = &diffFile{Number: len(d.Files) + 1, Path: headerPath(line), Status: "changed"}, false
			open, start = d.add(&piece{File: file}), to
			file.Part, d.Files = len(d.Parts), append(d.Files, file)
		case file != nil && !inHunk && file.header(strings.TrimSuffix(line, "\n")):
			start = to
		case file != nil && (strings.HasPrefix(line, "@@ -") || inHunk && strings.ContainsRune(`+- \`, rune(line[0]))):
			// A part runs over, by up to half, rather than cut a short file.
			if inHunk && d.filled(1.5) {
				open, start = d.add(&piece{File: file, Continued: true, from: at}), from
			}
			inHunk = true
			at.pass(line)
			d.count(file, line[0])
		case open == nil || file != nil || d.filled(1):
			file, open, start = nil, d.add(&piece{}), from
		}
		open.Text = text[start:to]
		if start < to {
			d.lines, d.bytes = d.lines+1, d.bytes+len(line)
		}
	}
	return d
}

func (d *diff) filled(share float64) bool {
	return float64(d.lines) >= share*partLines || float64(d.bytes) >= share*partBytes
}

func (d *diff) add(p *piece) *piece {
	if len(d.Parts) == 0 || d.filled(1) {
		d.Parts, d.lines, d.bytes = append(d.Parts, nil), 0, 0
	}
	last := len(d.Parts) - 1
	d.Parts[last], d.lines = append(d.Parts[last], p), d.lines+headingLines
	return p
}

func (d *diff) count(file *diffFile, sign byte) {
	switch sign {
	case '+':
		file.Added++
		d.Added++
	case '-':
		file.Removed++
		d.Removed++
	}
}

// headerPath reads "diff --git a/PATH b/PATH". Only in a move do the two differ, and a later line then names the path.
func headerPath(line string) string {
	both := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSuffix(line, "\n"), "diff "), "--git ")
	return strings.TrimPrefix(unquote(both[:len(both)/2]), "a/")
}

// unquote undoes git's quoting of unusual paths.
func unquote(path string) string {
	if plain, err := strconv.Unquote(path); err == nil && path[0] == '"' {
		return strings.ToValidUTF8(plain, "\ufffd")
	}
	return path
}

var modes = map[string]string{"100644": "an ordinary file", "100755": "a program that can be run", "120000": "a link to another file", "160000": "a submodule"}

// header takes in a line between a file's first line and its first hunk, and reports whether it was one.
func (f *diffFile) header(line string) bool {
	var value string
	is := func(prefix string) (ok bool) {
		value, ok = strings.CutPrefix(line, prefix)
		return ok
	}
	noteMode := func(verb, mode string) {
		f.Notes = append(f.Notes, verb+" "+cmp.Or(modes[mode], "of mode "+mode)+".")
	}
	switch {
	case is("new file mode "):
		f.Status = "new"
		if value != "100644" {
			noteMode("It is", value)
		}
	case is("deleted file mode "):
		f.Status = "deleted"
	case is("old mode "):
		noteMode("It was", value)
	case is("new mode "):
		noteMode("It becomes", value)
	case is("rename from "):
		f.Status, f.Notes = "moved", append(f.Notes, "Moved from "+unquote(value))
	case is("rename to "):
		f.Path = unquote(value)
	case is("Binary files "):
		f.binary, f.Notes = true, append(f.Notes, "This is not a text file, so its content cannot be shown here.")
	case is("index "):
		if _, mode, ok := strings.Cut(value, " "); ok && mode != "100644" {
			noteMode("It is", mode)
		}
	case is("--- "), is("+++ "), is("similarity index "):
	default:
		return false
	}
	return true
}
