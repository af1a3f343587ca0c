package gitcache

import (
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// applyEdits makes the edits in order, each on the result of those before.
func applyEdits(path, content string, edits []*pb.Edit) (_ string, err error) {
	switch {
	case isUTF16(content):
		return "", fault.Invalid("%q is UTF-16, not UTF-8, so edits do not apply: replace it with content_base64", path)
	case strings.Contains(content, "\x00"):
		return "", fault.Invalid("%q is binary, so edits do not apply: replace it with content_base64", path)
	}
	file := editedFile{path: path, content: content, asciiOnly: !isUTF8(content)}
	for i, edit := range edits {
		if file.content, err = file.with(i+1, edit); err != nil {
			return "", err
		}
		if len(file.content) > MaxBuiltBytes {
			return "", fault.Invalid("%q would have more than %d MB, which is the limit", path, MaxBuiltBytes>>20)
		}
	}
	return file.content, nil
}

type editedFile struct {
	path, content string
	// asciiOnly marks a file in an unknown encoding, which shares only ASCII with an edit.
	asciiOnly bool
}

// with returns the content after an edit. LF and CRLF match each other.
func (f editedFile) with(number int, edit *pb.Edit) (string, error) {
	content, old, replacement := withLF(f.content), withLF(edit.GetOldText()), edit.GetNewText()
	at := strings.Index(content, old)
	switch {
	case old == "":
		return "", fault.Invalid("edit %d of %q has no old_text: give the text to replace", number, f.path)
	case f.asciiOnly && (!isASCII(old) || !isASCII(replacement)):
		return "", fault.Invalid("edit %d of %q: the file is not UTF-8, so old_text and new_text can only be ASCII; or replace it with content_base64, in its own encoding", number, f.path)
	case at < 0:
		return "", fault.Conflict("edit %d of %q: old_text occurs 0 times%s; read the file again, and copy the text exactly, with its indentation", number, f.path, nearMiss(content, old))
	case !edit.GetReplaceAll() && strings.Contains(content[at+1:], old):
		count, lines := occurrences(content, old)
		return "", fault.Conflict("edit %d of %q: old_text occurs %d times, at lines %s; add the lines around it until it occurs once, or set replace_all", number, f.path, max(count, 2), lines)
	}
	var edited strings.Builder
	// read is how much of content is done, and copied the same in f.content.
	read, copied := 0, 0
	// lineEnd is that of the line which ends before nextLine.
	lineEnd, nextLine := "", 0
	for ; at >= 0 && edited.Len() <= MaxBuiltBytes; at = strings.Index(content[read:], old) {
		if f.asciiOnly && maySplitCharacter(content, read+at) {
			return "", fault.Conflict("edit %d of %q: the file is not UTF-8, and at line %d old_text may start inside a character of several bytes; start it elsewhere, or replace the file with content_base64", number, f.path, lineAt(content, read+at))
		}
		from := copied + offsetWithCRLF(f.content[copied:], at)
		to := from + offsetWithCRLF(f.content[from:], len(old))
		edited.WriteString(f.content[copied:from])
		if to > nextLine {
			rest, _, _ := strings.Cut(f.content[to-1:], lf)
			lineEnd, nextLine = lineEndAt(f.content, to-1), to+len(rest)
		}
		// An edit that changes nothing but line ends means them as they are typed.
		if replacement == edit.GetOldText() || withLF(replacement) != old {
			edited.WriteString(endLinesLike(replacement, f.content[from:to], lineEnd))
		} else {
			edited.WriteString(replacement)
		}
		read, copied = read+at+len(old), to
	}
	edited.WriteString(f.content[copied:])
	return edited.String(), nil
}
