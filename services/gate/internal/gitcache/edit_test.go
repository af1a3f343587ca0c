package gitcache

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	pb "forgegate/proto/forgegate/v1"
)

func edited(content, old, replacement string) (string, error) {
	return applyEdits("a", content, []*pb.Edit{{OldText: old, NewText: replacement}})
}

func TestNewLinesEndLikeThoseThatTheyReplace(t *testing.T) {
	const mixed = "a\r\nb\r\nc\r\nd\n"
	for _, c := range [][4]string{
		{mixed, "b", "b\nb2", "a\r\nb\r\nb2\r\nc\r\nd\n"},
		{mixed, "c\n", "c\nc2\n", "a\r\nb\r\nc\r\nc2\r\nd\n"},
		{mixed, "d", "d\r\ne", "a\r\nb\r\nc\r\nd\ne\n"},
		{mixed, "c\nd\n", "x\ny\n", "a\r\nb\r\nx\r\ny\n"},
		{mixed, "c\r\nd\r\n", "new\nc\nd\n", "a\r\nb\r\nnew\r\nc\r\nd\n"},
		{mixed, "b\nc\nd\n", "d\n", "a\r\nd\n"},
		{mixed, "\nb", "", "a\r\nc\r\nd\n"},
		{mixed, "d\n", "d\r\n", "a\r\nb\r\nc\r\nd\r\n"},
		{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"a", "a", "a\r\nb\n", "a\r\nb\n"},
	} {
		got, err := edited(c[0], c[1], c[2])
		require.NoError(t, err, "%q", c)
		assert.Equal(t, c[3], got, "%q", c)
	}
	_, err := edited("a\r\nb\r\na\nb\n", "a\nb", "c")
	assert.ErrorContains(t, err, "occurs 2 times, at lines 1, 3")
}

func TestAnEditIsTheSameWhateverTheLineEnds(t *testing.T) {
	texts := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "é", lf, crlf})), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		before, old, after, replacement := texts.Draw(t, "before"), "<"+texts.Draw(t, "old"), texts.Draw(t, "after"), texts.Draw(t, "new")
		got, err := edited(before+old+after, withLF(old), replacement)
		require.NoError(t, err)
		require.Equal(t, withLF(before+replacement+after), withLF(got))
		require.True(t, strings.HasPrefix(got, before) && strings.HasSuffix(got, after))
	})
}

func TestReplaceAll(t *testing.T) {
	replaceAll := func(content, old, replacement string) (string, error) {
		return applyEdits("a", content, []*pb.Edit{{OldText: old, NewText: replacement, ReplaceAll: true}})
	}
	for _, c := range [][4]string{
		{"aaa a", "aa", "aaa", "aaaa a"},
		{"x x\r\nx\nx", "x", "y\nz", "y\r\nz y\r\nz\r\ny\nz\ny\nz"},
		{"a\r\nb a\nb", "a\nb", "", " "},
		{strings.Repeat("a,", 1<<20), "a", "b\n", strings.Repeat("b\n,", 1<<20)},
	} {
		got, err := replaceAll(c[0], c[1], c[2])
		require.NoError(t, err)
		assert.Zero(t, strings.Compare(c[3], got), "%.50q became %.50q", c[0], got)
	}
	_, err := replaceAll("a", "b", "c")
	assert.ErrorContains(t, err, "occurs 0 times")
	_, err = replaceAll(strings.Repeat("a", 1<<20), "a", strings.Repeat("b", 1<<20))
	assert.ErrorContains(t, err, "which is the limit")
}

func TestEditsDoNotDamageOtherEncodings(t *testing.T) {
	const notUTF8, inside = "not UTF-8, so", "inside a character"
	for _, c := range []struct {
		encoding                        encoding.Encoding
		content, old, replacement, fail string
	}{
		{japanese.ShiftJIS, "// 古い\nx = 1\n", "1", "新しい", notUTF8},
		{japanese.ShiftJIS, "// 古い\nx = 1\n", "古い", "old", notUTF8},
		{japanese.ShiftJIS, "// 古い\nx = 1\n", "x = 1", "x = 2", ""},
		{japanese.ShiftJIS, "新しいabc", "abc", "x", ""},
		{japanese.ShiftJIS, "表n", `\n`, "", inside},
		{japanese.ShiftJIS, "ｱ表n", `\n`, "", inside},
		{japanese.EUCJP, "古いabc", "abc", "x", ""},
		{japanese.ISO2022JP, "古い x", "x", "新", notUTF8},
		{japanese.ISO2022JP, "あ x", `$"`, "", inside},
		{japanese.ISO2022JP, "あ x", "(B", "", inside},
		{japanese.ISO2022JP, "あ x", " x", "y", ""},
		{traditionalchinese.Big5, "功", `\`, "/", inside},
		{simplifiedchinese.GB18030, "ß", "8", "9", inside},
		{charmap.Windows1252, "café = 1", " = 1", " = 2", ""},
		{charmap.Windows1252, "café = 1", "1", "é", notUTF8},
		{unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "x = 1", "1", "2", "is UTF-16"},
		{unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "x = 1", "1", "2", "is binary"},
	} {
		content, err := c.encoding.NewEncoder().String(c.content)
		require.NoError(t, err)
		got, err := edited(content, c.old, c.replacement)
		if c.fail != "" {
			assert.ErrorContains(t, err, c.fail, c)
			continue
		}
		require.NoError(t, err, c)
		got, err = c.encoding.NewDecoder().String(got)
		require.NoError(t, err)
		assert.Equal(t, strings.Replace(c.content, c.old, c.replacement, 1), got)
	}
}

func TestAMissNamesTheLineAndTheCharacterThatDiffers(t *testing.T) {
	for _, c := range [][3]string{
		{"table\r\na\u00a0b\r\n", "a b", "at line 2 the file has a no-break space (U+00A0) where old_text has a space (U+0020)"},
		{"say it\n\nsay “it”\n", "\nsay \"it\"", `at line 3 the file has "“" (U+201C) where old_text has "\"" (U+0022)`},
		{"it’s\n", "it's", `at line 1 the file has "’" (U+2019)`},
		{"x\nif a {\n\tb()\n\tc()\n}\n", "if a {\n    b()\n    c()\n}", "at line 3 the file has a tab (U+0009) where old_text has a space"},
		{"x\n\treturn 1\n", "    return 1", "at line 2 the file has a tab"},
		{"x\nuser\u200bname\n", "username", "at line 2 the file has a zero-width space (U+200B)"},
		{"cafe\u0301 noir\n", "café noir", `(U+0065 U+0301) where old_text has "é" (U+00E9)`},
		{"\n\u1112\u1161\u11ab\u1100\u1173\u11af\n", "한글", "at line 2 the file has \"\u1112\u1161\u11ab\""},
		{"\n\n古い\u3000名前\n", "古い 名前", "at line 3 the file has a full-width space"},
		{"\np\u0430ssword = value\n", "password = value", "at line 2 the file has \"\u0430\" (U+0430)"},
		{"one \ntwo\n", "one\ntwo", "at line 1 the file has a space (U+0020) where old_text has a line end"},
		{"a – b\n", "a - b", "(U+2013)"},
		{"last line", "last line\n", "the file has nothing more where old_text has a line end"},
		{"caf\xe9 noir", "cafe noir", "a byte that is not UTF-8"},
		{"one\n", "nothing alike", "occurs 0 times; read"},
	} {
		_, err := edited(c[0], c[1], "")
		assert.ErrorContains(t, err, c[2])
	}
}
