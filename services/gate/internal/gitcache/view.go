package gitcache

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"google.golang.org/grpc/codes"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
)

// View is a repository as the forge showed it to one credential a moment ago. It is for
// one goroutine, but for DefaultBranch, Empty, Head and PullHeads. A push does not change it.
type View struct {
	// Credentials, if set, finds the stretches of a text that reads must mask.
	Credentials func(text string) [][2]int

	cache  *Cache
	repo   *repo
	remote remote
	refs   *refs
	tips   map[string]bool
	store  *store
	// pulls has the pull requests that a read has named. Once a fork is among them, store has its objects too.
	pulls PullHeads
	// inUse keeps the copy from being evicted.
	inUse *flock.Flock
}

// View asks the forge for its refs, which confirms the credential's access, and fetches
// what the copy lacks. key is "forge/owner/name".
func (c *Cache) View(ctx context.Context, key string, from forge.Remote) (*View, error) {
	v := &View{cache: c, repo: c.repo(key)}
	var err error
	if v.remote, err = c.remote(from); err != nil {
		return nil, err
	}
	if v.refs, err = v.remote.refs(ctx, v.repo.seen.Load().format); err != nil {
		return nil, err
	}
	v.tips = v.refs.tips()
	if v.inUse, err = c.lock(ctx, "use-"+v.repo.name, (*flock.Flock).TryRLockContext); err != nil {
		return nil, err
	}
	if err = v.load(ctx); errors.Is(err, errDamaged) {
		err = v.load(ctx)
	}
	if err != nil {
		v.Close()
		return nil, err
	}
	c.tidy(v.store, false)
	return v, nil
}

// healing does the work again on a fresh copy if it finds this one damaged.
func healing[T any](ctx context.Context, v *View, work func() (T, error)) (T, error) {
	result, err := work()
	if errors.Is(err, errDamaged) {
		if err = v.load(ctx); err == nil {
			return work()
		}
	}
	return result, err
}

// Close ends the view. Close its changes first.
func (v *View) Close() { _ = v.inUse.Unlock() }

// DefaultBranch is the branch that the forge's HEAD names. It may not exist yet.
func (v *View) DefaultBranch() string { return v.refs.defaultBranch }

// Empty reports whether the repository has no branch.
func (v *View) Empty() bool { return len(v.refs.heads) == 0 }

// Head returns a branch's commit, or "" if there is no such branch.
func (v *View) Head(branch string) string { return v.refs.heads[branch] }

// BranchesAt returns the branches whose head is a commit, by name.
func (v *View) BranchesAt(commit string) (branches []string) {
	for name, id := range v.refs.heads {
		if id == commit {
			branches = append(branches, name)
		}
	}
	slices.Sort(branches)
	return branches
}

// HeadsBut returns the commits of all branches but one.
func (v *View) HeadsBut(branch string) (ids []string) {
	for name, id := range v.refs.heads {
		if name != branch {
			ids = append(ids, id)
		}
	}
	return ids
}

// HasTag reports whether a tag has that name.
func (v *View) HasTag(name string) bool { return v.refs.tags[name] != "" }

const emptyNote = "the repository is empty: it has no commits yet"

// Resolve returns the commit of a branch, else of a tag, else the commit with that id or
// abbreviation, if a branch or tag reaches it. The empty ref is the default branch.
func (v *View) Resolve(ctx context.Context, ref string) (string, error) {
	return healing(ctx, v, func() (string, error) { return v.resolve(ctx, "ref", ref) })
}

// ResolveForRead is Resolve for a ref that is only looked at.
func (v *View) ResolveForRead(ctx context.Context, ref string) (string, error) {
	return healing(ctx, v, func() (string, error) { return v.resolveForRead(ctx, "ref", ref) })
}

func (v *View) resolve(ctx context.Context, field, ref string) (string, error) {
	if ref == "" && v.Empty() {
		return "", fault.NotFound(emptyNote)
	}
	if ref == "" {
		ref = v.DefaultBranch()
	} else if err := names.Ref(field, ref); err != nil {
		return "", err
	}
	name := ref
	// As in git, a branch or tag cannot stand in for a full id.
	if !names.IsCommit(ref) {
		if head := v.Head(ref); head != "" {
			return head, nil
		}
		name = cmp.Or(v.refs.peeled[ref], v.refs.tags[ref], ref)
	}
	id, err := v.reachable(ctx, name)
	if err == nil && id == "" {
		err = fault.NotFound("%s %q was not found: it is no branch, tag or commit of this repository; list_branches shows the branches", field, ref)
	}
	return id, err
}

// resolveForRead also takes HEAD, a branch's or a tag's full name, and a pull request's head or commits.
// A write takes only the short name, since that is what its rules judge.
func (v *View) resolveForRead(ctx context.Context, field, ref string) (id string, err error) {
	branch, isBranch := strings.CutPrefix(ref, "refs/heads/")
	tag, isTag := strings.CutPrefix(ref, "refs/tags/")
	switch {
	case ref == "HEAD":
		return v.resolve(ctx, field, "")
	case pullNumber(ref) != 0: // As in git, no branch of that name hides it.
		return v.inPull(ctx, ref)
	case isBranch:
		id = v.Head(branch)
	case isTag:
		id, err = v.known(ctx, cmp.Or(v.refs.peeled[tag], v.refs.tags[tag]))
	default:
		if id, err = v.resolve(ctx, field, ref); fault.IsCallers(err) {
			if inPull, pullErr := v.inPull(ctx, ref); inPull != "" || pullErr != nil {
				return inPull, pullErr
			}
		}
		return id, err
	}
	if err == nil && id == "" {
		err = fault.NotFound("%s %.260q was not found: list_branches shows the branches", field, ref)
	}
	return id, err
}

// known returns the full id of a commit that the copy has, or "".
func (v *View) known(ctx context.Context, id string) (string, error) {
	id = strings.ToLower(id)
	if len(id) < 4 || len(id) > v.refs.format.hexSize() || strings.Trim(id, hexDigits) != "" {
		return "", nil
	}
	h, err := v.store.info(ctx, id)
	if err == nil && h.id == "" && v.tips[id] {
		err = v.store.damaged(errors.New("a tip is missing"))
	}
	if err != nil || h.kind != "commit" {
		return "", err
	}
	return h.id, nil
}

// reachable is known for the commits that the forge's branches and tags still reach, or the pull requests that a read has named.
func (v *View) reachable(ctx context.Context, id string) (string, error) {
	id, err := v.known(ctx, id)
	if err != nil || id == "" || v.tips[id] {
		return id, err
	}
	if reached, err := v.store.reaches(ctx, v.visibleTips(), id); !reached {
		return "", err
	}
	return id, nil
}

// onBranch is resolve for what a write builds on. Its files are not judged, so a branch must
// reach it: a tag can be put on any commit, a fork's too.
func (v *View) onBranch(ctx context.Context, field, ref string) (string, error) {
	id, err := v.resolve(ctx, field, ref)
	if err != nil && pullNumber(ref) != 0 {
		err = fault.Invalid("%s %q is a pull request's head, which may be a fork's: use its branch, or fetch it and push from a clone, so that its commits are judged", field, ref)
	}
	if fault.Is(err, codes.NotFound) && commitLike.MatchString(ref) {
		err = fault.NotFound("%s %q was not found on any branch: a commit that only a fork has must be fetched and pushed from a clone, so that it is judged", field, ref)
	}
	if err != nil || id == v.Head(cmp.Or(ref, v.DefaultBranch())) {
		return id, err
	}
	if reached, err := v.store.reaches(ctx, maps.Values(v.refs.heads), id); !reached {
		return "", cmp.Or(err, fault.Invalid("%s %q is on no branch of the forge, only under a tag: use a branch, or push from a clone, so that its commits are judged", field, ref))
	}
	return id, nil
}

// reaches reports whether all the commits are in the history of the tips.
func (s *store) reaches(ctx context.Context, tips iter.Seq[string], ids ...string) (bool, error) {
	first, err := s.output(ctx, beyond(tips, ids...), "rev-list", "--max-count=1", "--stdin")
	return err == nil && first == "", err
}

// beyond is the input that makes git walk what the commits reach and the tips do not.
func beyond(tips iter.Seq[string], ids ...string) io.Reader {
	var revisions strings.Builder
	revisions.WriteString(strings.Join(ids, "\n") + "\n")
	for tip := range tips {
		revisions.WriteString("^" + tip + "\n")
	}
	return strings.NewReader(revisions.String())
}

// Contains reports whether one commit is, or descends from, another. It is false if either is unknown.
func (v *View) Contains(ctx context.Context, descendant, ancestor string) (bool, error) {
	return healing(ctx, v, func() (bool, error) {
		newer, err := v.known(ctx, descendant)
		if err != nil || newer == "" {
			return false, err
		}
		older, err := v.known(ctx, ancestor)
		if err != nil || older == "" {
			return false, err
		}
		return v.store.contains(ctx, newer, older)
	})
}
