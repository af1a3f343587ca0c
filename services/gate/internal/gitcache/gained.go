package gitcache

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/names"
)

// This file is about the commits that a change takes in from the forge's other branches.

// AsNew describes a new branch at a commit that the view has. The change is for judging, and cannot be pushed.
func (v *View) AsNew(commit string) *Change {
	ch := v.change("")
	ch.Update.NewCommit, ch.onForge = commit, true
	return ch
}

// foundations returns the commits on the forge that the change builds on.
func (ch *Change) foundations() (ids []string) {
	if len(ch.commits) == 0 && ch.Update.GetNewCommit() != "" {
		return []string{ch.Update.GetNewCommit()}
	}
	fresh := map[string]bool{}
	for _, c := range ch.commits {
		fresh[c.id] = true
		ids = append(ids, slices.DeleteFunc(slices.Clone(c.parents), func(id string) bool { return fresh[id] })...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// accepted returns the tips whose history needs no judging: those of the default branch and the named ones.
func (ch *Change) accepted(branches []string) []string {
	return ch.view.heads(append([]string{ch.view.DefaultBranch()}, branches...))
}

// present returns the accepted tips, and that of the branch itself unless it is rewritten.
func (ch *Change) present(branches []string) []string {
	if old := ch.Update.GetOldCommit(); old != "" && !ch.Update.GetRewrite() {
		return append(ch.accepted(branches), old)
	}
	return ch.accepted(branches)
}

// maxBuiltOn bounds the branches of BuiltOn that the change does not start at the tip of.
const maxBuiltOn = 30

// BuiltOn returns the branches at whose tips the change starts, and then other Lenders.
func (ch *Change) BuiltOn() (branches []string) {
	foundations := cmp.Or(ch.whole, ch).foundations()
	for branch, head := range ch.view.refs.heads {
		if _, found := slices.BinarySearch(foundations, head); found {
			branches = append(branches, branch)
		}
	}
	slices.Sort(branches)
	lenders := cmp.Or(ch.whole, ch).lenders
	return append(branches, lenders[:min(len(lenders), maxBuiltOn)]...)
}

// heads returns the commits at those of the branches that exist.
func (v *View) heads(branches []string) []string {
	return slices.DeleteFunc(names.Of(branches, v.Head), func(id string) bool { return id == "" })
}

// Gains reports whether the change takes in commits that neither the branch, the default branch nor one of the named has.
func (ch *Change) Gains(ctx context.Context, branches []string) (bool, error) {
	accepted := ch.present(branches)
	foundations := slices.DeleteFunc(ch.foundations(), func(id string) bool { return slices.Contains(accepted, id) })
	if len(foundations) == 0 {
		return false, nil
	}
	known, err := ch.view.store.reaches(ctx, slices.Values(accepted), foundations...)
	return !known, err
}

// Lenders returns the branches that have any of the commits which the change gains.
func (ch *Change) Lenders(ctx context.Context) (branches []string, err error) {
	if gains, err := ch.Gains(ctx, nil); !gains || err != nil {
		return nil, err
	}
	heads, foundations := ch.view.refs.heads, ch.foundations()
	var unmerged [][]string // Each is a commit and its parents. Children come first.
	err = ch.view.store.run(ctx, call{
		args: []string{"rev-list", "--topo-order", "--parents", "--stdin"},
		in:   beyond(slices.Values(ch.present(nil)), slices.AppendSeq(slices.Clone(foundations), maps.Values(heads))...),
		read: records('\n', func(line []byte) error {
			unmerged = append(unmerged, strings.Fields(string(line)))
			return ch.store.room.take(ctx, 4*int64(len(line)))
		}),
		memory: ch.view.refs.gitBytes(),
	})
	if err != nil {
		return nil, err
	}
	reached, lends := map[string]bool{}, map[string]bool{}
	for _, id := range foundations {
		reached[id] = true
	}
	for _, ids := range unmerged {
		for _, parent := range ids[1:] {
			reached[parent] = reached[parent] || reached[ids[0]]
		}
	}
	for _, ids := range slices.Backward(unmerged) {
		lends[ids[0]] = reached[ids[0]] || slices.ContainsFunc(ids[1:], func(parent string) bool { return lends[parent] })
	}
	ch.lenders = slices.DeleteFunc(slices.Sorted(maps.Keys(heads)), func(branch string) bool { return !lends[heads[branch]] })
	return ch.lenders, nil
}

// Trust names the branches, beside the default one, from which a change gains nothing.
type Trust struct {
	// History vouches for every commit that it has.
	History []string
	// Files vouches for the files that it has now, and not for any that came and went.
	Files []string
	// Tip vouches only for a change that starts exactly there.
	Tip []string
}

// Gained returns, as a change of one commit, the files that the gained commits leave on the branch with a
// content that no trusted branch has, nor had where those commits left its history. It is nil if there are none.
// It shares the objects of ch, and cannot be pushed.
func (ch *Change) Gained(ctx context.Context, trust Trust) (*Change, error) {
	var foundations []string
	for _, id := range ch.foundations() {
		known, err := ch.view.store.reaches(ctx, slices.Values(ch.present(trust.History)), id)
		if err != nil {
			return nil, err
		}
		if !known && !slices.Contains(ch.view.heads(slices.Concat(trust.Files, trust.Tip)), id) {
			foundations = append(foundations, id)
		}
	}
	if len(foundations) == 0 {
		return nil, nil //nolint:nilnil // nothing is gained
	}
	result, err := ch.store.snapshotOf(ctx, ch.Update.GetNewCommit())
	if err != nil {
		return nil, err
	}
	net := &netChange{
		Change: &Change{Update: &pb.RefUpdate{}, view: ch.view, store: ch.store, onForge: true, whole: ch},
		result: result, files: map[string]*pb.PlannedFile{},
	}
	for _, foundation := range foundations {
		if err := net.add(ctx, foundation, ch.accepted(trust.History), ch.view.heads(trust.Files)); err != nil {
			return nil, err
		}
	}
	if len(net.files) == 0 {
		return nil, nil //nolint:nilnil // the commits change nothing that counts
	}
	planned := &pb.PlannedCommit{}
	for _, path := range slices.Sorted(maps.Keys(net.files)) {
		planned.Files = append(planned.Files, net.files[path])
	}
	net.Update.Commits, net.commits = []*pb.PlannedCommit{planned}, []*examined{{&commit{tree: result.root}, net.baselines}}
	return net.Change, nil
}

// netChange gathers the files of Gained.
type netChange struct {
	*Change
	// result is the branch's tree after the change.
	result    *snapshot
	files     map[string]*pb.PlannedFile
	baselines []baseline
}

func (n *netChange) add(ctx context.Context, foundation string, accepted, vouching []string) error {
	forks, err := n.view.store.mergeBases(ctx, foundation, accepted)
	if err != nil {
		return err
	}
	if len(forks) == 0 {
		forks = []string{""} // An unrelated history starts from nothing.
	}
	var known []*snapshot
	for _, id := range slices.Concat(forks, accepted, vouching) {
		files, err := n.store.snapshotOf(ctx, id)
		if err != nil {
			return err
		}
		defer files.forget()
		known = append(known, files)
	}
	theirs, err := n.store.treeOf(ctx, foundation)
	if err != nil {
		return err
	}
	base := baseline{tree: known[0].root, only: []string{}}
	err = n.compare(ctx, "", base.tree, theirs, func(path string, before, theirs entry) error {
		if before == theirs || n.files[path] != nil {
			return nil
		}
		after, err := n.result.entry(ctx, path)
		if err != nil {
			return err
		}
		if seen, err := anyHas(ctx, known, path, after.leaf()); seen || err != nil {
			return err
		}
		n.files[path], base.only = plannedFile(path, before, after.leaf()), append(base.only, path)
		n.spent.files++
		return n.spent.check()
	})
	n.baselines = append(n.baselines, base)
	return err
}

// anyHas reports whether one of the trees has that entry at a path.
func anyHas(ctx context.Context, trees []*snapshot, path string, wanted entry) (bool, error) {
	for _, files := range trees {
		if e, err := files.entry(ctx, path); err != nil || e.leaf() == wanted {
			return err == nil, err
		}
	}
	return false, nil
}

// mergeBases returns where a commit left the history of the tips. There is none if they share no history.
func (s *store) mergeBases(ctx context.Context, id string, tips []string) ([]string, error) {
	if len(tips) == 0 {
		return nil, nil
	}
	var out strings.Builder
	err := s.try(ctx, call{args: append([]string{"merge-base", "--all", id}, tips...), read: into(&out)})
	if exited(err, 1) {
		return nil, nil
	}
	return strings.Fields(out.String()), s.suspect(err)
}

// DiffOf shows an approver some of the files of Gained.
func (ch *Change) DiffOf(ctx context.Context, paths []string) (string, error) {
	if err := ch.whole.onDisk(ctx); err != nil {
		return "", err
	}
	var out review
	wanted := map[string]bool{}
	for _, path := range paths {
		wanted[path] = true
	}
	net := ch.commits[0]
	for _, base := range net.baselines {
		base.only = slices.DeleteFunc(slices.Clone(base.only), func(path string) bool { return !wanted[text(path)] })
		if err := ch.showAgainst(ctx, &out, base, net.tree); err != nil {
			return "", err
		}
	}
	return text(out.text.String()), nil
}
