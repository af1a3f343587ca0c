package gitcache

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
)

// Change is an update of one branch that has not been pushed. Its objects are in
// quarantine: in memory, or in a folder that no other call can see.
type Change struct {
	Update   *pb.RefUpdate
	Warnings []string

	view       *View
	store      *store
	quarantine *scratch
	// commits goes with Update.Commits.
	commits   []*examined
	unchanged bool
	// onForge marks commits that are on the forge already, and are taken as they are.
	onForge bool
	spent   spent
	// received describes the pack of a push.
	received packShape
	// lenders is what Lenders has found.
	lenders []string
	// whole is the change of which this is the gained part.
	whole *Change
}

func (v *View) change(branch string) *Change {
	s := *v.store
	s.built = map[string]object{}
	return &Change{Update: &pb.RefUpdate{Branch: branch, OldCommit: v.Head(branch)}, view: v, store: &s}
}

// planning lets plan fill in a change of the branch, and closes the change if that fails.
func (v *View) planning(ctx context.Context, branch string, plan func(*Change) error) (*Change, error) {
	return healing(ctx, v, func() (*Change, error) {
		ch := v.change(branch)
		if err := plan(ch); err != nil {
			ch.Close()
			return nil, err
		}
		return ch, nil
	})
}

// Unchanged reports whether there is nothing to push.
func (ch *Change) Unchanged() bool { return ch.unchanged }

// Close drops the quarantine.
func (ch *Change) Close() {
	if ch.quarantine != nil {
		ch.quarantine.remove()
		ch.quarantine = nil
	}
}

func (ch *Change) warn(format string, args ...any) {
	ch.Warnings = append(ch.Warnings, fmt.Sprintf(format, args...))
}

// onDisk gives the change a folder in which git can read and write its objects.
func (ch *Change) onDisk(ctx context.Context) (err error) {
	if ch.quarantine == nil {
		if ch.quarantine, err = ch.view.cache.scratch(); err != nil {
			return err
		}
		over, err := ch.store.overlay(filepath.Join(ch.quarantine.dir, "objects"))
		if err != nil {
			return err
		}
		*ch.store = *over
	}
	if len(ch.store.built) == 0 {
		return nil
	}
	pack := &spool{cache: ch.view.cache}
	defer pack.remove()
	if err := ch.store.packBuilt(pack); err != nil {
		return err
	}
	if err = ch.store.try(ctx, indexPack(pack.Reader(), packShape{objects: int64(len(ch.store.built))})); err == nil {
		clear(ch.store.built)
	}
	return ch.store.suspect(err)
}

// Branch plans a new branch at base. One that is there already is an unchanged change.
func (v *View) Branch(ctx context.Context, branch, base string) (*Change, error) {
	return v.planning(ctx, branch, func(ch *Change) (err error) {
		if err := ch.checkBranch(); err != nil {
			return err
		}
		if ch.Update.NewCommit, err = v.onBranch(ctx, "base", base); err != nil {
			return err
		}
		head := v.Head(branch)
		ch.unchanged = head == ch.Update.GetNewCommit()
		if head != "" && !ch.unchanged {
			return fault.New(codes.AlreadyExists, "branch %q exists already, at commit %.12s: commit to it, or choose another name", branch, head)
		}
		return nil
	})
}

// Delete plans the removal of a branch.
func (v *View) Delete(_ context.Context, branch string) (*Change, error) {
	if err := names.Branch("branch", branch); err != nil {
		return nil, err
	}
	if v.Head(branch) == "" {
		return nil, fault.NotFound("branch %q was not found: list_branches shows the branches", branch)
	}
	return v.change(branch), nil
}

// checkBranch refuses a name that is not canonical, or a new one that clashes with another branch.
func (ch *Change) checkBranch() error {
	branch, refs := ch.Update.GetBranch(), ch.view.refs
	if err := names.Branch("branch", branch); err != nil || refs.heads[branch] != "" {
		return err
	}
	folded := fold(branch)
	for other := range refs.heads {
		switch theirs := fold(other); {
		case theirs == folded:
			return fault.Invalid("branch %q differs only in letter case from branch %q: use that one, or another name", branch, other)
		case strings.HasPrefix(theirs, folded+"/") || strings.HasPrefix(folded, theirs+"/"):
			return fault.Invalid("branch %q cannot exist beside branch %q, since git keeps them as a file and a folder: choose another name", branch, other)
		}
	}
	return nil
}

// fold gives one spelling to the names that macOS or Windows takes for the same.
func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }
