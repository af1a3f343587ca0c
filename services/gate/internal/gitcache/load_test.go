package gitcache

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/proto/pktline"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/fault"
	"forgegate/tests/rig"
)

func errorOf[T any](_ T, err error) error { return err }

func (f *fixture) enter(door *admission.Door, caller string) context.Context {
	ctx, ticket, err := door.Enter(f.Context(), caller, false)
	require.NoError(f, err)
	f.Cleanup(ticket.Leave)
	return ctx
}

func (f *fixture) publishAll() { f.git("push", "--all", f.url) }

func TestWorkThatFindsNoRoomIsRetryableAndHarmsNoCopy(t *testing.T) {
	f := onGit(t, files{"a": "1\n"})
	rig.CommitTexts(t, f.dir, "text", 1, 2*maxSharedBytes)
	rig.CommitMany(t, f.dir, "wide", 4000, 0)
	f.publishAll()
	rig.CommitNoise(t, f.dir, "noise", 1, 1<<20)
	f.git("checkout", "noise")
	pushed, copied := f.must(f.receive("work")), f.view().store.gitDir
	reviewed := f.must(f.plan(request(put("b", rig.LargeText(1, 1<<20)))))
	scanned := f.must(f.plan(request(put("b", strings.Repeat("\n", 1<<20)))))
	tagged := onGit(t, files{"a": "1\n"})
	rig.AddTags(t, tagged.url, 5000)

	noMemory, noChildren := admission.New(16<<20, prometheus.NewRegistry()), admission.New(16<<20, prometheus.NewRegistry())
	require.NoError(t, admission.Need(f.enter(noMemory, "greedy"), 1<<30))
	require.NoError(t, errorOf(admission.Child(f.enter(noChildren, "greedy"), 1<<30)))
	var calls sync.WaitGroup
	refused := func(door *admission.Door, name string, do func(context.Context, *View) error) {
		ctx, v := f.enter(door, name), f.view()
		calls.Go(func() {
			err := do(ctx, v)
			assert.ErrorContains(t, err, "has no room for more", name)
			assert.True(t, fault.MayPass(err), name)
		})
	}
	for _, door := range []*admission.Door{noMemory, noChildren} {
		refused(door, "read", func(ctx context.Context, v *View) error {
			return errorOf(v.ReadFiles(ctx, &pb.ReadFilesRequest{Ref: "text", Paths: []string{"texts/0.txt"}}))
		})
		refused(door, "edit", func(ctx context.Context, v *View) error {
			return errorOf(v.Commit(ctx, &pb.CommitFilesRequest{Branch: "text", Files: []*pb.FileChange{edit("texts/0.txt", "first", "top")}}, agent))
		})
		refused(door, "diff", func(ctx context.Context, v *View) error {
			return errorOf(v.GetDiff(ctx, &pb.GetDiffRequest{Head: "text", PageBytes: 1 << 20}))
		})
	}
	refused(noMemory, "list", func(ctx context.Context, v *View) error {
		return errorOf(v.ListFiles(ctx, &pb.ListFilesRequest{Ref: "wide"}))
	})
	refused(noMemory, "refs", func(ctx context.Context, _ *View) error { return errorOf(f.cache.View(ctx, tagged.key, tagged.remote)) })
	refused(noMemory, "scan", func(ctx context.Context, _ *View) error {
		return scanned.Files(ctx, func(int, *pb.PlannedFile, *pb.FileFacts) error { return nil }, func(string, Run) error { return nil })
	})
	refused(noMemory, "hold", func(ctx context.Context, _ *View) error { return errorOf(pushed.Pack(ctx)) })
	refused(noMemory, "review", func(ctx context.Context, _ *View) error {
		_, _, err := reviewed.Diff(ctx)
		return err
	})
	refused(noChildren, "search", func(ctx context.Context, v *View) error {
		return errorOf(v.SearchCode(ctx, &pb.SearchCodeRequest{Query: "1"}))
	})
	refused(noChildren, "clone", func(ctx context.Context, v *View) error {
		return v.UploadPack(ctx, strings.NewReader(pktline.Flush), io.Discard, "", nil)
	})
	refused(noChildren, "fetch", func(ctx context.Context, _ *View) error { return errorOf(f.cache.View(ctx, "another", f.remote)) })

	small, err := f.view().ReadFiles(f.enter(noMemory, "modest"), &pb.ReadFilesRequest{Paths: []string{"a"}})
	assert.NoError(t, err)
	assert.Len(t, small.GetFiles(), 1)
	calls.Wait()
	require.Equal(t, copied, f.view().store.gitDir)
}

func TestLargeObjectsAreNotTakenForDamage(t *testing.T) {
	large := rig.LargeText(0, gitBytes*3/4) + "needle\n"
	f := onGit(t, files{"a": "needle\n", "large": large, "z": "needle\n"})
	f.git("branch", "start")
	f.write(files{"large": strings.Replace(large, "first", "top", 1), "part": large[:maxSharedBytes*3/4]})
	f.git("checkout", "-b", "side", "start")
	f.write(files{"a": "changed\n", "large": large + "end\n"})
	var listing strings.Builder
	blob := f.git("rev-parse", "start:a")
	for i := range maxSharedBytes / 200 {
		fmt.Fprintf(&listing, "100644 blob %s\t%0200d\n", blob, i)
	}
	f.git("branch", "wide", f.git("commit-tree", "-m", "A large root", strings.TrimSpace(f.pipe(listing.String(), "mktree"))))
	f.publishAll()
	v := f.view()
	copied := v.store.gitDir

	found, err := v.SearchCode(t.Context(), &pb.SearchCodeRequest{Query: "needle"})
	require.NoError(t, err)
	require.Len(t, found.GetMatches(), 3)
	for ref, path := range (files{"main": "part", "side": "large", "wide": strings.Repeat("0", 200)}) {
		read, err := v.ReadFiles(t.Context(), &pb.ReadFilesRequest{Ref: ref, Paths: []string{path}, EndLine: 1})
		require.NoError(t, err)
		require.Contains(t, []string{rig.FirstLine, "needle\n"}, read.GetFiles()[0].GetContent())
	}
	diff, err := v.GetDiff(t.Context(), &pb.GetDiffRequest{Head: "side"})
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(diff.GetDiff(), "+changed\n"))
	require.Contains(t, diff.GetDiff(), "+end\n")
	f.must(v.Commit(t.Context(), &pb.CommitFilesRequest{Branch: "side", Message: "Merge", MergeFrom: "main"}, agent))

	// No file fits if git holds this many copies.
	err = v.store.suspect(v.store.tryWithFiles(t.Context(), MaxGitBytes/maxSharedBytes, func() call { return call{args: []string{"grep", "needle", v.Head("main")}} }))
	require.ErrorIs(t, err, errLargeForGit)
	require.Equal(t, copied, f.view().store.gitDir)
}

func TestACallHoldsOnlyWhatItWorksOn(t *testing.T) {
	f := onGit(t, files{"a": "1\n"})
	rig.CommitMany(t, f.dir, "main", 1000, 0)
	rig.CommitTexts(t, f.dir, "main", 8, 200<<10)
	f.publishAll()
	rig.CommitSeries(t, f.dir, "work", 30, 1000)
	nearlyFull := func() *View {
		v := f.view()
		v.store.room.used = MaxHeldBytes - 1<<20
		return v
	}
	pack := f.pipe("work\n^main\n", "pack-objects", "--revs", "--stdout")
	command := &pb.PushCommand{Ref: "refs/heads/work", NewCommit: f.git("rev-parse", "work")}
	f.must(nearlyFull().Receive(t.Context(), command, StoredPack([]byte(pack))))

	read, edits := &pb.ReadFilesRequest{EndLine: 1}, request()
	for _, number := range "01234567" {
		path := "texts/" + string(number) + ".txt"
		read.Paths, edits.Files = append(read.Paths, path), append(edits.Files, edit(path, "first", "top"))
	}
	require.NoError(t, errorOf(nearlyFull().ReadFiles(t.Context(), read)))
	require.ErrorIs(t, errorOf(nearlyFull().Commit(t.Context(), edits, agent)), errTooMuch)
}

func TestUploadsShareTheDisk(t *testing.T) {
	f := onGit(t, nil)
	const size = 2 * maxSpoolMemory
	f.cache.uploads.share, f.cache.uploads.size = size, 2*size
	var open []*Upload
	send := func(caller string, size int) error {
		u := f.cache.ExpectPack(caller, strings.NewReader(strings.Repeat("x", size)))
		open, u.limit = append(open, u), maxSpoolMemory*3
		return u.Await(t.Context())
	}
	require.NoError(t, send("one", size))
	require.ErrorIs(t, send("one", size), errManyUploads)
	require.NoError(t, send("two", size))
	require.ErrorIs(t, send("three", size), errManyUploads)
	require.NoError(t, send("one", maxSpoolMemory), "a small push needs no disk")
	data, err := io.ReadAll(open[0].Reader())
	require.NoError(t, err)
	require.Len(t, data, size)

	f.cache.uploads.share, f.cache.uploads.size = 1<<30, 1<<30
	require.ErrorIs(t, send("one", maxSpoolMemory*3+1), errLargePack)
	for _, u := range open {
		u.Close()
	}
	require.Empty(t, f.glob("scratch/*"))
	require.Empty(t, f.cache.uploads.bySender)
}

func TestAFetchWaitsForItsPlace(t *testing.T) {
	f := onGit(t, files{"a": "1\n"})
	for range MaxFetches {
		f.cache.fetches <- struct{}{}
	}
	f.cache.fetchWait = time.Second
	require.ErrorIs(t, errorOf(f.cache.View(t.Context(), f.key, f.remote)), errStillFetching)
	<-f.cache.fetches
	f.cache.fetchWait = MaxFetchWait
	f.view()
}

func TestGitRunsAtALowPriority(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only GNU nice prints the priority")
	}
	in, started := io.Pipe()
	err := onGit(t, nil).view().store.try(t.Context(), call{args: []string{"-c", "alias.priority=!cat; nice", "priority"}, in: in, read: func(out *bufio.Reader) error {
		_ = started.Close()
		niceness, err := out.ReadString('\n')
		assert.Regexp(t, `^1\d\n`, niceness)
		return err
	}})
	require.NoError(t, err)
}
