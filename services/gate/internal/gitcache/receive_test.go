package gitcache

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"forgegate/tests/rig"
)

func TestPushListsEveryCommitAndForwardsOnlyThose(t *testing.T) {
	f, _ := onGitea(t, files{"a": "one\n", ".gitattributes": "* -diff\n"})
	base := f.git("rev-parse", "HEAD")
	f.write(files{"a": "one\nSECRET\n"})
	tip := f.write(files{"a": "one\n", "b": "text\x00SECRET"})
	stowaway := strings.TrimSpace(f.pipe("not in any commit", "hash-object", "-w", "--stdin"))
	objects := f.pipe("", "rev-list", "--objects", tip, "^"+base) + stowaway + "\n"
	ch := f.must(f.receivePack("work", tip, f.pipe(objects, "pack-objects", "--stdout")))
	require.Len(t, ch.Update.GetCommits(), 2)
	_, added := f.inspect(ch)
	require.Equal(t, []run{{2, "SECRET\n"}}, added["a"])
	require.Equal(t, []run{{1, "text\x00SECRET"}}, added["b"])
	_, err := f.view().Resolve(t.Context(), tip)
	require.ErrorContains(t, err, "not found")

	// As a hold does it.
	pack, err := ch.Pack(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, strings.Count(objects, "\n")-1, binary.BigEndian.Uint32(pack[8:]))
	ch.Close()
	again := f.must(f.receivePack("work", tip, string(pack)))
	require.EqualExportedValues(t, ch.Update, again.Update)
	require.NoError(t, again.Push(t.Context()))
	missing, err := again.view.store.missing(t.Context(), []string{tip, stowaway})
	require.NoError(t, err)
	require.Equal(t, []string{stowaway}, missing)
	require.Equal(t, tip+"\n", f.onForge("work", "rev-parse", "FETCH_HEAD"))

	f.commit()
	require.False(t, f.must(f.receive("work")).Update.GetRewrite())
	f.git("reset", "--hard", base)
	rewind := f.must(f.receive("work"))
	require.True(t, rewind.Update.GetRewrite())
	diff, _, err := rewind.Diff(t.Context())
	require.NoError(t, err)
	require.Contains(t, diff, "loses:\n  "+tip[:7])
}

func TestMergesShowOnlyTheirOwnChanges(t *testing.T) {
	f := onGit(t, files{"ci.yml": "old\n", "doomed": "1\n"})
	f.git("branch", "start")
	f.git("rm", "doomed")
	f.write(files{"ci.yml": "new\n"})
	f.publish("main")
	f.git("checkout", "-b", "side", "start")
	f.write(files{"side": "1"})
	f.publish("side")
	merging := func(own files, resolve files, args ...string) []string {
		f.git("checkout", "-B", "work", "start")
		f.write(own)
		_ = rig.GitCommand(f.dir, append([]string{"merge", "--no-commit"}, args...)...).Run()
		f.write(resolve)
		ch := f.must(f.receive("work"))
		require.Len(t, ch.Update.GetCommits(), 2)
		paths := changedPaths(ch.Update.GetCommits()[1])
		diff, _, err := ch.Diff(t.Context())
		require.NoError(t, err)
		_, diff, _ = strings.Cut(diff, "Merge:")
		for _, path := range paths {
			require.Contains(t, diff, "b/"+path)
		}
		return paths
	}
	mine := files{"mine": "1"}
	require.Empty(t, merging(mine, nil, "main"))
	require.Equal(t, []string{"extra"}, merging(mine, files{"extra": "1"}, "main"))
	require.Equal(t, []string{"ci.yml", "doomed"}, merging(mine, nil, "-s", "ours", "main"), "the older side's version")
	require.Equal(t, []string{"doomed"}, merging(files{"doomed": "2\n"}, nil, "main"), "a conflict left as git left it")
	require.Equal(t, []string{"ci.yml", "doomed", "mine", "side"}, merging(mine, nil, "main", "side"), "an octopus")
	f.git("checkout", "--orphan", "foreign")
	f.git("rm", "-rf", ".")
	f.write(files{"foreign.yml": "1"})
	f.publish("foreign")
	require.Contains(t, merging(mine, nil, "--allow-unrelated-histories", "foreign"), "foreign.yml")
}

func TestPushRefusals(t *testing.T) {
	f := onGit(t, files{"a": "1", ".gitattributes": "[attr]big filter=lfs\n/art/** big\n"})
	base, blob := f.git("rev-parse", "HEAD"), f.git("rev-parse", "HEAD:a")
	tree := func(entries tree) entry {
		return newEntry(modeFolder, strings.TrimSpace(f.pipe(entries.encode(), "hash-object", "-w", "-t", "tree", "--literally", "--stdin")))
	}
	push := func(root entry) error {
		tip := f.git("commit-tree", "-p", base, "-m", "Odd", root.id())
		_, err := f.receivePack("work", tip, f.pipe(tip+"\n^"+base+"\n", "pack-objects", "--revs", "--stdout"))
		return err
	}
	file := newEntry(modeFile, blob)
	require.NoError(t, push(tree(map[string]entry{"fine": file})))
	for _, name := range []string{".git", ".GIT", "..", "a/b", `a\b`, "a\nb", "\xff"} {
		require.Regexp(t, "broken or incomplete|not a valid path", push(tree(map[string]entry{name: file})), name)
	}
	require.NoError(t, push(tree(map[string]entry{"a": file, "A": file})))
	require.ErrorContains(t, push(tree(map[string]entry{"hollow": tree(nil)})), "is empty")
	bomb := file
	for range 30 {
		bomb = tree(map[string]entry{"x": bomb, "y": bomb, "z": bomb})
	}
	require.ErrorContains(t, push(bomb), "more than 100000 files")

	tip := f.write(files{"art/big.bin": "raw"})
	_, err := f.receive("work")
	require.ErrorContains(t, err, "Git LFS tracks")
	whole := f.pipe(tip+"\n", "pack-objects", "--revs", "--stdout")
	for _, pack := range []string{"", "nonsense, and more of it", whole[:len(whole)-30], whole[:len(whole)-4] + "sum!", f.pipe(tip+"\n", "pack-objects", "--stdout")} {
		_, err = f.receivePack("work", tip, pack)
		require.ErrorContains(t, err, "broken or incomplete")
	}
	_, err = f.receivePack("work", blob, whole)
	require.ErrorContains(t, err, "as a commit")
}

func TestPackLimitsHoldBeforeGitUnpacks(t *testing.T) {
	f := onGit(t, files{"a": "1"})
	deltas := func(count uint32, result uint64) string {
		pack := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte(packMagic), count))
		delta := binary.AppendUvarint([]byte{1}, result)
		for range min(count, 20) {
			fmt.Fprintf(pack, "%c%020d", packedRefDelta<<4|len(delta), 0)
			w := zlib.NewWriter(pack)
			_, _ = w.Write(delta)
			_ = w.Close()
		}
		return pack.String()
	}
	for wanted, pack := range (files{
		"and the limit is 500000": deltas(MaxPackObjects+1, 1),
		"file of more than 256":   deltas(1, MaxFileBytes+1),
		"unpacks to more than 4":  deltas(20, MaxFileBytes),
	}) {
		_, err := f.receivePack("work", strings.Repeat("a", 40), pack)
		require.ErrorContains(t, err, wanted)
	}
	f.cache.working.Wait()
	left, err := os.ReadDir(filepath.Join(f.cache.dir, "scratch"))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestLargeFilesComeInOverlappingChunks(t *testing.T) {
	f := onGit(t, files{"a": "1"})
	var numbered strings.Builder
	for i := 1; numbered.Len() < 3*chunkBytes; i++ {
		fmt.Fprintf(&numbered, "%07d\n", i)
	}
	oneLine := strings.Repeat("x", chunkBytes-3) + "SECRET" + strings.Repeat("y", chunkBytes)
	_, added := f.inspect(f.must(f.plan(request(put("lines", numbered.String()), put("line", oneLine)))))
	require.Greater(t, len(added["lines"]), 2)
	for _, chunk := range added["lines"] {
		require.Less(t, len(chunk.text), chunkBytes+100<<10)
		require.Equal(t, fmt.Sprintf("%07d\n", chunk.line), chunk.text[:8])
	}
	require.True(t, strings.HasSuffix(numbered.String(), added["lines"][len(added["lines"])-1].text))
	require.Contains(t, added["line"][1].text, "SECRET")
}
