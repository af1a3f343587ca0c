package gitcache

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
)

// requireLikeGit commits the changes through the gate, and what the clone's folder has with `git add`.
func (f *fixture) requireLikeGit(contents files, more ...*pb.FileChange) {
	f.Helper()
	req := request(more...)
	req.Branch, req.BasedOn = "main", f.view().Head("main")
	for path, content := range contents {
		req.Files = append(req.Files, put(path, content))
	}
	f.land(req)
	f.write(contents)
	require.Equal(f, f.pipe("", "ls-tree", "-r", "HEAD"), f.onForge("main", "ls-tree", "-r", "FETCH_HEAD"))
}

func TestLineEndsAreStoredAsGitAddStoresThem(t *testing.T) {
	contents := files{
		".gitattributes": strings.Join([]string{
			"[attr]dos text eol=crlf", "[attr]nested dos", "[attr]loop loop", "* text=auto", "*.bat text eol=crlf", "*.raw -text", "*.png binary",
			"*.eol !text eol=lf", "*.none !text", "*.old !text crlf", "*.nocrlf !text -crlf eol=lf", "*.input text=input", "*.odd text=odd",
			"*.macro nested loop", "*.last text binary", "*.first binary text", "*.undone binary", "*.undone -binary", "*.autoeol text=auto eol=crlf",
			"/top.txt -text", "deep/**/x.txt -text", "all/** -text", "file.txt/** -text", "folder/ -text", `"a b.txt" -text`, "{a,b}.txt -text",
			"v[[:digit:]].txt -text", "!negated.txt -text", "# comment.txt -text", "*.[Cc][Mm][Dd] -text",
		}, crlf),
		"sub/.gitattributes": "*.bat -text\n*.raw dos\n[attr]local -text\n*.txt local\n/here.md -text\n",
	}
	for name := range strings.SplitSeq("a.txt,a.bat,A.BAT,a.raw,a.png,a.eol,a.none,a.old,a.nocrlf,a.input,a.odd,a.macro,a.last,a.first,a.undone,a.autoeol,"+
		"top.txt,deep/x.txt,deep/a/b/x.txt,all/a/b,file.txt,folder/a.txt,a b.txt,v1.txt,!negated.txt,comment.txt,a.Cmd,here.md", ",") {
		for _, dir := range []string{"", "sub/", "sub/more/"} {
			contents[dir+name] = "a\r\nb\nc\r\n"
		}
	}
	long := strings.Repeat("x", 128) + crlf
	for i, content := range []string{"a\r\n\x00", "a\rb\r\n", "a\r\r\n", "a\r\n\x1a", "\x01a\r\n", "\x01" + long, "\x01" + long[1:], "\x1b\t\f\b\r\n", "\x7f\r\n"} {
		contents[fmt.Sprint(i, ".txt")], contents[fmt.Sprint(i, ".bat")] = content, content
	}
	onGit(t, files{"README": "1"}).requireLikeGit(contents)
}

func TestLineEndsFollowTheAttributesOfTheNewCommit(t *testing.T) {
	const before, after = "a\r\nb\r\n", "a\r\nchanged\r\n"
	f := onGit(t, files{"kept.txt": before, "lf.txt": "a\n", "edited.bat": before, "gone/.gitattributes": "* -text\n", "from/.gitattributes": "* -text\n", ".gitattributes": "# none\n"})
	f.git("rm", "gone/.gitattributes")
	require.NoError(t, writeFiles(f.dir, files{"to/": "", "edited.bat": after, ".gitattributes": "* text=auto\n*.bat text\n"}))
	f.git("mv", "from/.gitattributes", "to/.gitattributes")
	f.requireLikeGit(files{"kept.txt": after, "lf.txt": after, "gone/a": after, "from/a": after, "to/a": after},
		edit("edited.bat", "b", "changed"), edit(".gitattributes", "# none", "* text=auto\n*.bat text"),
		&pb.FileChange{Path: "gone/.gitattributes", Delete: true}, &pb.FileChange{Path: "to/.gitattributes", MoveFrom: "from/.gitattributes"})

	same := request(put("lf.txt", after))
	require.True(t, f.land(same).Unchanged())
	f.land(request(&pb.FileChange{Path: "raw.bat", ContentBase64: new(base64.StdEncoding.EncodeToString([]byte(before)))}))
	require.Equal(t, before, f.onForge("work", "show", "FETCH_HEAD:raw.bat"))
}

func TestAMacroAtTheTopTracksFilesBelow(t *testing.T) {
	f := onGit(t, files{".gitattributes": "[attr]large filter=lfs -text\n", "art/.gitattributes": "*.psd large\n"})
	_, err := f.plan(request(put("art/a.psd", "raw")))
	require.ErrorContains(t, err, "Git LFS tracks")
}
