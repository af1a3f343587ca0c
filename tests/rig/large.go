package rig

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// This file makes large inputs. Each function takes the folder of a git repository, bare or not, and touches
// no work tree. Commits go on top of a branch, and a new branch starts from main if there is one.

// FirstLine starts each LargeText, and occurs once in it.
const FirstLine = "The first line.\n"

// LargeText returns so many bytes in lines of 64, which are all different, and different for each seed.
func LargeText(seed, size int) string {
	var text strings.Builder
	text.Grow(size + 64)
	text.WriteString(FirstLine)
	for line := 0; text.Len() < size; line++ {
		fmt.Fprintf(&text, "Line %09d of text %06d, with some plain words to fill it.\n", line, seed)
	}
	return text.String()[:size-1] + "\n"
}

// CommitTexts commits the files texts/0.txt and on, each a LargeText.
func CommitTexts(t testing.TB, dir, branch string, files, size int) {
	t.Helper()
	fastImport(t, dir, branch, func(s stream) {
		s.commit()
		for i := range files {
			s.text(fmt.Sprintf("texts/%d.txt", i), LargeText(i, size))
		}
	})
}

// CommitNoise commits the binary files noise/0.bin and on, which do not compress. A smaller size gives
// the start of the same content, so that git sends a second commit as deltas.
func CommitNoise(t testing.TB, dir, branch string, files, size int) {
	t.Helper()
	fastImport(t, dir, branch, func(s stream) {
		s.commit()
		for i := range files {
			s.file(fmt.Sprintf("noise/%d.bin", i), size, rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)}))
		}
	})
}

// CommitMany commits small files, all different, into the folder many. Each is at the end of
// so many nested folders of its own, which makes files*(nesting+1) objects.
func CommitMany(t testing.TB, dir, branch string, files, nesting int) {
	t.Helper()
	fastImport(t, dir, branch, func(s stream) {
		s.commit()
		for i := range files {
			s.text(fmt.Sprintf("many/%07d%s.txt", i, strings.Repeat("/a", nesting)), fmt.Sprintf("File %d.\n", i))
		}
	})
}

// CommitSeries makes commits that each write one file in the folder many, going round so many files.
func CommitSeries(t testing.TB, dir, branch string, commits, files int) {
	t.Helper()
	fastImport(t, dir, branch, func(s stream) {
		for i := range commits {
			s.commit()
			s.text(fmt.Sprintf("many/%07d.txt", i%files), fmt.Sprintf("Change %d.\n", i))
		}
	})
}

// CommitFile commits one file.
func CommitFile(t testing.TB, dir, branch, path, content string) {
	t.Helper()
	fastImport(t, dir, branch, func(s stream) {
		s.commit()
		s.text(path, content)
	})
}

// AddTags gives a repository the tags t0000000 and on, spread over the commits of main. They go straight
// into its list of refs, so give it the forge's own folder: pushing that many takes minutes.
func AddTags(t testing.TB, dir string, tags int) {
	t.Helper()
	Git(t, dir, "pack-refs", "--all")
	list, commits := filepath.Join(Git(t, dir, "rev-parse", "--absolute-git-dir"), "packed-refs"), strings.Fields(Git(t, dir, "rev-list", "main"))
	var lines strings.Builder
	lines.WriteString(Git(t, dir, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads") + "\n")
	for i := range tags {
		fmt.Fprintf(&lines, "%s refs/tags/t%07d\n", commits[i%len(commits)], i)
	}
	require.NoError(t, os.WriteFile(list, []byte(lines.String()), 0o600))
}

// stream is the input of git fast-import. Its writer keeps any error for Flush.
type stream struct {
	*bufio.Writer
	branch string
	// from has the line that names the first commit's parent, until it is written.
	from *strings.Reader
}

func (s stream) commit() {
	fmt.Fprintf(s, "commit refs/heads/%s\ncommitter Test <test@example.com> 1700000000 +0000\ndata 10\nAdd files\n", s.branch)
	_, _ = s.from.WriteTo(s)
}

func (s stream) file(path string, size int, content io.Reader) {
	fmt.Fprintf(s, "M 100644 inline %s\ndata %d\n", path, size)
	_, _ = io.CopyN(s, content, int64(size))
}

func (s stream) text(path, content string) { s.file(path, len(content), strings.NewReader(content)) }

func fastImport(t testing.TB, dir, branch string, write func(stream)) {
	t.Helper()
	from := ""
	for _, start := range []string{"main", branch} {
		if id, err := output(GitCommand(dir, "rev-parse", "--verify", "refs/heads/"+start)); err == nil {
			from = "from " + id + "\n"
		}
	}
	in, out := io.Pipe()
	defer in.Close()
	go func() {
		s := stream{bufio.NewWriter(out), branch, strings.NewReader(from)}
		write(s)
		out.CloseWithError(s.Flush())
	}()
	cmd := GitCommand(dir, "-c", "pack.compression=0", "fast-import", "--quiet", "--big-file-threshold=1m")
	cmd.Stdin = in
	_, err := output(cmd)
	require.NoError(t, err)
}
