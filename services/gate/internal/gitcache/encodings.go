package gitcache

import (
	"strings"
	"unicode/utf8"
)

// This file keeps edits from damaging a file that is not UTF-8. Nothing says which encoding such a file has.

// toKanji is how ISO-2022-JP, whose bytes are all ASCII, starts a run of two-byte characters.
const toKanji = "\x1b$B"

func isUTF8(content string) bool {
	return utf8.ValidString(content) && !strings.Contains(content, toKanji)
}

func isUTF16(content string) bool {
	return strings.HasPrefix(content, "\xff\xfe") || strings.HasPrefix(content, "\xfe\xff")
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// maySplitCharacter reports whether the ASCII byte at an offset is part of another character in some common encoding.
func maySplitCharacter(content string, at int) bool {
	before := content[strings.LastIndexByte(content[:at], '\n')+1 : at]
	if escape := strings.LastIndexByte(before, '\x1b'); escape >= 0 && (len(before)-escape < len(toKanji) || strings.HasPrefix(before[escape:], toKanji)) {
		return true
	}
	// Only GB18030 has digits as later bytes, and none has other signs below "@".
	if b := content[at]; b < '@' && (b < '0' || b > '9') {
		return false
	}
	return endsInLeadByte(before, leadsInShiftJIS) || endsInLeadByte(before, leadsInGBK)
}

func leadsInShiftJIS(b byte) bool { return b > 0x80 && b < 0xa0 || b >= 0xe0 }

// leadsInGBK holds for GB18030, Big5 and Windows' Korean too.
func leadsInGBK(b byte) bool { return b > 0x80 }

// endsInLeadByte reads a line as characters of one byte or two, and reports whether the last lacks its second.
func endsInLeadByte(line string, leads func(byte) bool) (open bool) {
	for i := range len(line) {
		open = !open && leads(line[i])
	}
	return open
}
