package gitcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
)

// This file has the heads of pull requests, which may be in forks. A fork's objects stay out
// of the copy, where a write could build on them without their being judged.

// PullHeads has the commit of each pull request, by number.
type PullHeads map[int32]string

const pullPrefix = "refs/pull/"

var (
	pullHead   = regexp.MustCompile(`^(?:refs/)?pull/([1-9]\d{0,8})/head$`)
	commitLike = regexp.MustCompile(`^[0-9a-fA-F]{7,64}$`)
)

// pullNumber returns the pull request whose head a ref is, or 0.
func pullNumber(ref string) int32 {
	if match := pullHead.FindStringSubmatch(ref); match != nil {
		number, _ := strconv.Atoi(match[1]) // The pattern has matched digits.
		return clamp(number)
	}
	return 0
}

func pullRef(number int32) string { return fmt.Sprint(pullPrefix, number, "/head") }

// lines returns "id name" for each head, by name.
func (p PullHeads) lines() (lines []string) {
	for number, id := range p {
		lines = append(lines, id+" "+pullRef(number))
	}
	slices.SortFunc(lines, func(a, b string) int {
		return cmp.Compare(a[strings.IndexByte(a, ' '):], b[strings.IndexByte(b, ' '):])
	})
	return lines
}

// PullHeads asks the forge for those of all pull requests, closed ones too.
func (v *View) PullHeads(ctx context.Context) (PullHeads, error) { return v.listPulls(ctx, pullPrefix) }

func (v *View) listPulls(ctx context.Context, prefixes ...string) (PullHeads, error) {
	ctx, cancel := context.WithTimeout(ctx, refsTimeout)
	defer cancel()
	listed, err := v.remote.listRefs(ctx, v.refs.format, prefixes...)
	if errors.Is(err, errNoListing) {
		err = unreachable(err)
	}
	if err != nil {
		return nil, err
	}
	return listed.pulls, nil
}

// inPull returns the commit that a ref names in a pull request, or "". The view can read that pull request from then on.
func (v *View) inPull(ctx context.Context, ref string) (string, error) {
	if number := pullNumber(ref); number != 0 {
		heads, err := v.listPulls(ctx, pullRef(number))
		if err != nil || heads[number] == "" {
			return "", cmp.Or(err, fault.NotFound("there is no pull request %d", number))
		}
		return heads[number], v.include(ctx, PullHeads{number: heads[number]})
	}
	if !commitLike.MatchString(ref) {
		return "", nil
	}
	heads, err := v.PullHeads(ctx)
	if err != nil {
		return "", err
	}
	id := strings.ToLower(ref)
	number, err := v.pullWith(ctx, heads, id)
	if err == nil && heads[number] != "" {
		err = v.include(ctx, PullHeads{number: heads[number]})
	}
	if err != nil {
		return "", err
	}
	return v.reachable(ctx, id)
}

// include lets the view read pull requests. No write may use it after that.
func (v *View) include(ctx context.Context, heads PullHeads) error {
	s, err := v.storeWith(ctx, heads)
	if err == nil {
		maps.Copy(heads, v.pulls)
		v.store, v.pulls = s, heads
	}
	return err
}

func (v *View) visibleTips() iter.Seq[string] {
	return slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(v.tips)), maps.Values(v.pulls)))
}

// OffBranch reports whether a read has named a pull request whose head no branch has.
func (v *View) OffBranch(ctx context.Context) bool {
	if len(v.pulls) == 0 {
		return false
	}
	onBranch, _ := v.store.reaches(ctx, maps.Values(v.refs.heads), slices.Collect(maps.Values(v.pulls))...) // In doubt it is not.
	return !onBranch
}

// pullStore returns a store that has a pull request's head.
func (v *View) pullStore(ctx context.Context, number int32, head string) (*store, error) {
	if !names.IsCommit(head) {
		return nil, fault.NotFound("pull request %d has no head commit", number)
	}
	return v.storeWith(ctx, PullHeads{number: head})
}

func (v *View) storeWith(ctx context.Context, heads PullHeads) (*store, error) {
	missing, err := v.store.missing(ctx, slices.Collect(maps.Values(heads)))
	if err != nil || len(missing) == 0 {
		return v.store, err
	}
	forks, err := v.forks()
	if err != nil {
		return nil, err
	}
	var sources []string
	notes := map[string]string{}
	slices.Sort(missing)
	for number, head := range heads {
		if _, isMissing := slices.BinarySearch(missing, head); isMissing {
			sources, notes[fmt.Sprint(number, "-", head)] = append(sources, pullRef(number)), ""
		}
	}
	if err := writeFiles(v.fetchedPulls(), notes); err != nil {
		return nil, err
	}
	if err := v.fetch(ctx, forks, missing, func([]string) []string { return sources }); err != nil {
		return nil, err
	}
	if missing, err = forks.missing(ctx, missing); len(missing) > 0 {
		err = fault.Later(2*time.Second, "the head of the pull request is moving")
	}
	return forks, err
}

func (v *View) forks() (*store, error) {
	return v.store.overlay(filepath.Join(v.store.gitDir, "forks"))
}

// fetchedPulls is a folder with an empty file NUMBER-HEAD for each head that was fetched into the forks' objects.
func (v *View) fetchedPulls() string { return filepath.Join(v.store.gitDir, "pulls") }

// pullWith returns a pull request that has a commit as its head, or had it when the gate fetched it, or else 0. The id may be abbreviated.
func (v *View) pullWith(ctx context.Context, heads PullHeads, id string) (int32, error) {
	for number, head := range heads {
		if strings.HasPrefix(head, id) {
			return number, nil
		}
	}
	fetched := map[string][]int32{}
	notes, _ := os.ReadDir(v.fetchedPulls()) // Without the folder there are none.
	for _, note := range notes {
		number, head, _ := strings.Cut(note.Name(), "-")
		fetched[head] = append(fetched[head], pullNumber("pull/"+number+"/head"))
	}
	if len(fetched) == 0 {
		return 0, nil
	}
	forks, err := v.forks()
	if err != nil {
		return 0, err
	}
	pulls, err := v.commitsOffBranches(ctx, forks, fetched)
	for commit, numbers := range pulls {
		if strings.HasPrefix(commit, id) {
			return numbers[0], err
		}
	}
	return 0, err
}

// maxOffBranchCommits bounds the commits that commitsOffBranches returns beside the heads.
const maxOffBranchCommits = 10 * MaxCommits

// commitsOffBranches returns the pull requests that have each commit which no branch has. It starts from their heads. Of
// too many it keeps the oldest, without which no later one can be pushed.
func (v *View) commitsOffBranches(ctx context.Context, s *store, heads map[string][]int32) (map[string][]int32, error) {
	pulls, newestFirst := maps.Clone(heads), []string{}
	err := s.run(ctx, call{
		args: []string{"rev-list", "--ignore-missing", "--topo-order", "--parents", "--stdin"}, memory: v.refs.gitBytes(),
		in: beyond(maps.Values(v.refs.heads), slices.Collect(maps.Keys(heads))...),
		read: records('\n', func(line []byte) error {
			family := strings.Fields(string(line)) // A commit and its parents.
			for _, parent := range family[1:] {
				pulls[parent] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(pulls[parent], pulls[family[0]]))))
			}
			newestFirst = append(newestFirst, family[0])
			return s.room.take(ctx, 4*int64(len(line)+len(pulls[family[0]])))
		}),
	})
	found := map[string][]int32{}
	for i, id := range newestFirst {
		if heads[id] != nil || i >= len(newestFirst)-maxOffBranchCommits {
			found[id] = pulls[id]
		}
	}
	return found, err
}
