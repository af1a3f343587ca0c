package gitcache

import (
	"bufio"
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/proto/pktline"
)

func reading(data string) *bufio.Reader { return bufio.NewReader(strings.NewReader(data)) }

func FuzzPack(f *testing.F) {
	packOf := func(blob []byte) []byte {
		s := &store{room: &room{}, format: sha1Format, built: map[string]object{}}
		s.add("blob", string(blob))
		var pack bytes.Buffer
		_ = s.packBuilt(&pack)
		return pack.Bytes()
	}
	f.Add(packOf([]byte("text")))
	f.Add([]byte(packMagic + "\x00\x00\x00\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if shape, err := measurePack(reading(string(data)), sha1Format); err == nil {
			require.Less(t, int(shape.objects), len(data))
		}
		r := reading(string(packOf(data)) + "after")
		shape, err := measurePack(r, sha1Format)
		require.NoError(t, err)
		require.EqualValues(t, 1, shape.objects)
		rest, _ := r.ReadString(0)
		require.Equal(t, "after", rest)
	})
}

func FuzzTree(f *testing.F) {
	id := strings.Repeat("\x01", 20)
	f.Add([]byte("100644 a b\x00" + id + "040000 a\x00" + id))
	f.Add([]byte("100644 short\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, ok := parseTree(string(data), sha1Format)
		if !ok {
			return
		}
		for name, e := range parsed {
			require.Contains(t, string(data), e.mode+" "+name+"\x00"+e.hash)
		}
	})
}

func FuzzCommit(f *testing.F) {
	f.Add([]byte("tree a\nparent b\nauthor A <a@b> 1 +0000\nparent c\ngpgsig x\n y\n\nTitle\n\nBody \xff\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		c := parseCommit("id", string(data))
		require.True(t, utf8.ValidString(c.author+c.message))
		// What is neither a link nor the message goes to the secret scan as a header.
		headers, _, _ := strings.Cut(string(data), "\n\n")
		for line := range strings.Lines(headers) {
			if !strings.HasPrefix(line, "tree") && !strings.HasPrefix(line, "parent") {
				require.Contains(t, string(c.headers), line)
			}
		}
	})
}

func FuzzAttributes(f *testing.F) {
	f.Add("*.psd filter=lfs -text\r\n\"a b\" -filter\n[attr]big filter=lfs\n/art/** big\n#x filter=lfs\n", "art/a.psd")
	f.Fuzz(func(t *testing.T, attributes, path string) {
		s := &store{room: &room{}, format: sha1Format, built: map[string]object{}}
		root := tree{".gitattributes": newEntry(modeFile, s.add("blob", attributes))}
		tracked, err := newTracking(s.snapshot(s.add("tree", root.encode()))).tracks(t.Context(), path)
		if err == nil && tracked {
			require.Contains(t, attributes, "filter=lfs")
		}
	})
}

func FuzzOnlyOldLinesAreKept(f *testing.F) {
	f.Add("a\nb\nc\nb\n", "c\nb\nx\na\n")
	f.Add("-----END PRIVATE KEY\n", "-----BEGIN PRIVATE KEY\nnew\n-----END PRIVATE KEY")
	f.Add("a\n", "a\n\x00")
	f.Fuzz(func(t *testing.T, before, after string) {
		s := &store{room: &room{}, format: sha1Format, built: map[string]object{}}
		file := &pb.PlannedFile{Path: "a", OldMode: modeFile, OldBlob: s.add("blob", before), NewMode: modeFile, NewBlob: s.add("blob", after)}
		ch := &Change{store: s, commits: []*examined{{commit: &commit{}}}, Update: &pb.RefUpdate{Commits: []*pb.PlannedCommit{{Files: []*pb.PlannedFile{file}}}}}
		_, added := (&fixture{T: t}).inspect(ch)
		lines := strings.SplitAfter(after, "\n")
		for _, r := range added["a"] {
			at := r.line - 1
			for line := range strings.Lines(r.text) {
				require.Equal(t, lines[at], line)
				lines[at] = ""
				at++
			}
		}
		// The lines that were not shown are in the old file, in that order.
		for old := range strings.Lines(before) {
			for len(lines) > 0 && lines[0] == "" {
				lines = lines[1:]
			}
			if len(lines) > 0 && lines[0] == old {
				lines = lines[1:]
			}
		}
		require.Empty(t, strings.Join(lines, ""))
	})
}

func FuzzHunks(f *testing.F) {
	f.Add("+++ \"b/a\\tb\"\t\n@@ -1 +1,2 @@\n>x\n@@ -9,0 +99999999999999999999,3 @@\n")
	f.Fuzz(func(t *testing.T, diff string) {
		ranges := map[string][]Hunk{}
		require.NoError(t, hunksInto(ranges)(reading(diff)))
		for _, ofFile := range ranges {
			for _, hunk := range ofFile {
				require.GreaterOrEqual(t, min(hunk.Old.First, hunk.Old.Count, hunk.New.First, hunk.New.Count), int32(0))
			}
		}
	})
}

func FuzzEdits(f *testing.F) {
	f.Add("a\r\nb\r\n", "a\nb", "c\nd")
	f.Add("aaa", "aa", "")
	f.Fuzz(func(t *testing.T, content, old, replacement string) {
		edited, err := applyEdits("a", content, []*pb.Edit{{OldText: old, NewText: replacement}})
		if err == nil && !strings.Contains(content+old+replacement, "\r") {
			require.Equal(t, 1, strings.Count(content, old))
			require.Equal(t, strings.Replace(content, old, replacement, 1), edited)
		}
	})
}

func FuzzPageToken(f *testing.F) {
	f.Add(cursor{commit: strings.Repeat("a", 40), item: 3, offset: 300}.token())
	f.Fuzz(func(t *testing.T, token string) {
		if c, err := parseCursor(token); err == nil {
			require.Equal(t, token, c.token())
			require.GreaterOrEqual(t, min(c.item, c.offset), 0)
		}
	})
}

func FuzzForgeAnswers(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add([]byte(pktline.Line(id+" HEAD symref-target:refs/heads/main\n") + pktline.Line(id+" refs/tags/v1 peeled:"+id) + pktline.Flush))
	f.Add([]byte(pktline.Line(pktline.BandData+pktline.Line("unpack ok\n")+pktline.Line("ok refs/heads/a\n")+pktline.Flush) + pktline.Flush))
	f.Fuzz(func(t *testing.T, answer []byte) {
		listed := &refs{format: sha1Format, heads: map[string]string{}, tags: map[string]string{}, peeled: map[string]string{}}
		_ = pktline.Section(bytes.NewReader(answer), listed.add)
		for tip := range listed.tips() {
			require.Regexp(t, "^[0-9a-fA-F]{40,64}$", tip)
		}
		if readReport(reading(string(answer)), "refs/heads/a") == nil {
			require.Error(t, readReport(reading(string(answer)), "refs/heads/never\nasked"))
		}
	})
}
