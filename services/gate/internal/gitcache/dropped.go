package gitcache

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// Dropped returns the commits, newest first, that the branch loses and that are in the history of neither the
// default branch nor one of kept. It stops at one more than MaxCommits.
func (ch *Change) Dropped(ctx context.Context, kept []string) ([]string, error) {
	kept = slices.DeleteFunc(slices.Concat(kept, ch.accepted(nil), []string{ch.Update.GetNewCommit()}), func(id string) bool { return id == "" })
	var out strings.Builder
	err := ch.store.run(ctx, call{
		args: []string{"rev-list", "--ignore-missing", fmt.Sprint("--max-count=", MaxCommits+1), "--stdin"},
		in:   beyond(slices.Values(kept), ch.Update.GetOldCommit()), read: into(&out), memory: ch.view.refs.gitBytes(),
	})
	return strings.Fields(out.String()), err
}

// NotInPulls returns those of the commits that none of the pull requests has.
func (v *View) NotInPulls(ctx context.Context, ids []string, pulls PullHeads) ([]string, error) {
	if len(pulls) == 0 {
		return ids, nil
	}
	s, err := v.storeWith(ctx, pulls)
	if err != nil {
		return nil, err
	}
	kept := append(v.heads([]string{v.DefaultBranch()}), slices.Collect(maps.Values(pulls))...)
	outside := map[string]bool{}
	err = s.run(ctx, call{args: []string{"rev-list", "--stdin"}, in: beyond(slices.Values(kept), ids...), read: records('\n', func(id []byte) error {
		outside[string(id)] = true
		return s.room.take(ctx, 4*int64(len(id)))
	})})
	return slices.DeleteFunc(ids, func(id string) bool { return !outside[id] }), err
}

// SameChange reports whether two commits add and remove exactly the same lines in the same files, wherever those have moved to.
func (ch *Change) SameChange(ctx context.Context, a, b string) (bool, error) {
	var sums [2]string
	for i, id := range []string{a, b} {
		err := ch.store.patch(ctx, slices.Concat(reviewArgs, []string{"--unified=0", "--binary", "--no-commit-id", id, "--"}), func(out *bufio.Reader) error {
			sums[i] = ""
			return records('\n', func(line []byte) error {
				if len(line) == MaxCommitBytes { // It is cut short, so nothing is known to be like it.
					line = []byte(id)
				}
				if !bytes.HasPrefix(line, []byte("@@")) && !bytes.HasPrefix(line, []byte("index ")) {
					sums[i] = digest(sums[i] + string(line))
				}
				return nil
			})(out)
		})
		if err != nil {
			return false, err
		}
	}
	return sums[0] != "" && sums[0] == sums[1], nil
}

// Had reports whether the branch has a file's new content before the change.
func (ch *Change) Had(ctx context.Context, file *pb.PlannedFile) (bool, error) {
	return ch.view.HasWork(ctx, ch.Update.GetOldCommit(), &pb.PlannedCommit{Files: []*pb.PlannedFile{file}})
}

// Copies maps commits that the branch gains to those among the dropped ones that they are rewritten from.
// A rewritten commit keeps its author, its time of writing and, as a rule, its subject.
func (ch *Change) Copies(ctx context.Context, dropped []string) (map[string]string, error) {
	copies, originals := map[string]string{}, map[string]string{}
	if ch.Update.GetNewCommit() == "" {
		return copies, nil
	}
	each := func(revisions io.Reader, option string, visit func(id, origin string)) error {
		return ch.store.run(ctx, call{args: []string{"log", "-z", "--no-mailmap", "--format=%H %at %ae %<(200,trunc)%s", option, "--stdin"}, in: revisions, read: records(0, func(record []byte) error {
			id, origin, _ := strings.Cut(string(record), " ")
			visit(strings.Clone(id), digest(origin))
			return nil
		})})
	}
	if err := each(strings.NewReader(strings.Join(dropped, "\n")+"\n"), "--no-walk", func(id, origin string) { originals[origin] = id }); err != nil {
		return nil, err
	}
	gained := beyond(slices.Values([]string{ch.Update.GetOldCommit()}), ch.Update.GetNewCommit())
	return copies, each(gained, fmt.Sprint("--max-count=", 2*MaxCommits), func(id, origin string) {
		if original := originals[origin]; original != "" {
			copies[id] = original
		}
	})
}

// maxDescribed is more than a message lists.
const maxDescribed = 100

// DescribeWork returns the short id and the subject of each commit, but for the merges that git would make by itself.
func (v *View) DescribeWork(ctx context.Context, ids []string) (described []string, err error) {
	ch := v.AsNew("")
	defer ch.Close()
	for _, id := range ids {
		c, err := ch.store.commit(ctx, id)
		if err != nil {
			return nil, err
		}
		if len(c.parents) == 2 {
			// A merge that is past a limit counts as work.
			if err := ch.addCommit(ctx, id, nil); err != nil && !fault.IsCallers(err) {
				return nil, err
			} else if err == nil && len(ch.Update.GetCommits()[len(ch.commits)-1].GetFiles()) == 0 {
				continue
			}
		}
		subject, _, _ := strings.Cut(c.message, "\n")
		if described = append(described, fmt.Sprintf("%.10s %s", id, subject)); len(described) == maxDescribed {
			break
		}
	}
	return described, nil
}

// HasWork reports whether a head has all that a planned commit merges in, and each of its files as that leaves it.
func (v *View) HasWork(ctx context.Context, head string, planned *pb.PlannedCommit) (bool, error) {
	if head == "" {
		return false, nil
	}
	for _, merged := range planned.GetMerged() {
		if has, err := v.Contains(ctx, head, merged); !has {
			return false, err
		}
	}
	files, err := v.store.snapshotOf(ctx, head)
	if err != nil {
		return false, err
	}
	defer files.forget()
	for _, file := range planned.GetFiles() {
		e, err := files.entry(ctx, file.GetPath())
		if e = e.leaf(); err != nil || e.id() != file.GetNewBlob() || e.mode != file.GetNewMode() {
			return false, err
		}
	}
	return true, nil
}
