package gitcache

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/fault"
)

// Receive plans one update from `git push`. The pack has arrived whole, and its objects go to quarantine on disk.
func (v *View) Receive(ctx context.Context, cmd *pb.PushCommand, pack *Pack) (*Change, error) {
	branch, ok := strings.CutPrefix(cmd.GetRef(), "refs/heads/")
	if !ok {
		return nil, fault.Invalid("ref %.260q is not a branch: only refs/heads/ can be pushed through the gate", cmd.GetRef())
	}
	ch := v.change(branch)
	ch.Update.NewCommit, ch.Update.Pushed = cmd.GetNewCommit(), true
	if err := ch.receive(ctx, cmd.GetOldCommit(), pack); err != nil {
		ch.Close()
		return nil, err
	}
	return ch, nil
}

func (ch *Change) receive(ctx context.Context, expected string, pack *Pack) error {
	if err := ch.checkBranch(); err != nil {
		return err
	}
	old, tip := ch.Update.GetOldCommit(), ch.Update.GetNewCommit()
	switch {
	case tip != "" && (len(tip) != ch.store.format.hexSize() || strings.Trim(tip, hexDigits) != ""):
		return fault.Invalid("%.70q is not a %s commit id, as this repository needs", tip, ch.store.format)
	case tip == old:
		ch.unchanged = true
		return nil
	case expected != old:
		return fault.Conflict("branch %q has moved on the forge since the push began: fetch, rebase or merge, and push again", ch.Update.GetBranch())
	case tip == "":
		return nil
	}
	if err := ch.unpack(ctx, pack); err != nil {
		return err
	}
	if h, err := ch.store.info(ctx, tip); err != nil || h.kind != "commit" {
		return cmp.Or(err, fault.Invalid("the push does not hold %s as a commit: fetch, and push again", tip))
	}
	if err := ch.addCommits(ctx, beyond(maps.Values(ch.view.refs.heads), tip)); err != nil {
		return err
	}
	if err := ch.checkSent(ctx, cmp.Or(pack.unpacked, ch).store); err != nil {
		return err
	}
	if old == "" || slices.ContainsFunc(ch.commits, func(c *examined) bool { return slices.Contains(c.parents, old) }) {
		return nil
	}
	forward, err := ch.store.contains(ctx, tip, old)
	ch.Update.Rewrite = !forward
	return err
}

// checkSent refuses a push that only names a commit which the forge has dropped and the copy
// still has. It would bring back what the pusher may never have seen.
func (ch *Change) checkSent(ctx context.Context, sent *store) error {
	cached := map[string]bool{}
	for _, c := range ch.commits {
		h, err := ch.view.store.info(ctx, c.id)
		if err != nil {
			return err
		}
		if h.id != "" {
			cached[c.id] = true
		}
	}
	if len(cached) == 0 {
		return nil
	}
	packs := filepath.Join(sent.objects, "pack")
	for _, file := range oldestFirst(packs) {
		if filepath.Ext(file.Name()) != ".idx" {
			continue
		}
		index, err := os.Open(filepath.Join(packs, file.Name()))
		if err != nil {
			return err
		}
		err = ch.store.run(ctx, call{args: []string{"show-index"}, in: index, read: records(' ', func(field []byte) error {
			delete(cached, string(field))
			return nil
		})})
		if err := cmp.Or(err, index.Close()); err != nil {
			return err
		}
	}
	if len(cached) == 0 {
		return nil
	}
	if kept, err := ch.store.reaches(ctx, maps.Keys(ch.view.tips), slices.Collect(maps.Keys(cached))...); !kept {
		return cmp.Or(err, fault.Invalid("the push builds on a commit that it does not hold, and that the forge no longer has: fetch with --prune, and push again"))
	}
	return nil
}

func (ch *Change) unpack(ctx context.Context, sent *Pack) (err error) {
	if shared := sent.unpacked; shared != nil {
		ch.store.objects, ch.received = shared.store.objects, shared.received
		return ch.onDisk(ctx)
	}
	pack := sent.data
	if err := ch.onDisk(ctx); err != nil {
		return err
	}
	broken := func(reason string) error {
		return fault.Invalid("the pushed objects are broken or incomplete (%s): check the clone with git fsck, fetch, and push again", reason)
	}
	// Measuring inflates every object, which is as much work as a run of git.
	giveBack, err := admission.Child(ctx, gitBytes)
	if err != nil {
		return err
	}
	ch.received, err = measurePack(bufio.NewReaderSize(io.NewSectionReader(pack, 0, pack.Size()), 64<<10), ch.store.format)
	giveBack()
	switch _, onDisk := errors.AsType[*fs.PathError](err); {
	case onDisk || fault.Is(err, codes.InvalidArgument):
		return err
	case err != nil:
		return broken(err.Error())
	case ch.received.objects == 0:
		return nil
	}
	// Strictly: each object is well formed, and all that it names is in the pack or the copy.
	return ch.store.blame(ctx, ch.store.try(ctx, indexPack(pack, ch.received, "--strict")), broken)
}

// Pull describes the commits of a pull request from base, a branch, to head, a commit. The
// change is for judging: it names no branch and cannot be pushed.
func (v *View) Pull(ctx context.Context, number int32, base, head string) (*Change, error) {
	return v.planning(ctx, "", func(ch *Change) error {
		s, _, err := v.diffStart(ctx, &pb.GetDiffRequest{PullNumber: number, Base: base, Head: head})
		if err != nil {
			return err
		}
		ch.store.objects, ch.onForge = s.store.objects, true
		ch.Update.OldCommit, ch.Update.NewCommit, ch.Update.Pushed = s.base, s.head, true
		return ch.addCommits(ctx, strings.NewReader(s.head+"\n^"+s.base+"\n"))
	})
}
