package gitcache

import (
	"context"
	"fmt"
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
	for _, file := range planned.GetFiles() {
		e, err := files.entry(ctx, file.GetPath())
		if e = e.leaf(); err != nil || e.id() != file.GetNewBlob() || e.mode != file.GetNewMode() {
			return false, err
		}
	}
	return true, nil
}
