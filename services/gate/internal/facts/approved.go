package facts

import (
	"context"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/store"
)

// approvedChanges compares a write with the changes that people have lately let the caller make to its branch.
type approvedChanges struct {
	// from has them by the content that each starts from.
	from    map[string][]store.ApprovedChange
	objects *gitcache.Change
	// last has the write's last change to each path.
	last       map[string]*pb.PlannedFile
	soleWriter bool
}

func (w *World) approvedChanges(ctx context.Context, content Content, branch *pb.BranchFacts) (approvedChanges, error) {
	all, err := w.sources.Store.ApprovedChanges(ctx, w.Call.Caller.GetId(), w.Key.Branch(content.Branch), w.Call.Operation)
	if len(all) == 0 {
		return approvedChanges{}, err
	}
	a := approvedChanges{map[string][]store.ApprovedChange{}, content.Objects, LastChanges(content.Objects.Update), branch.GetSoleWriter()}
	for _, change := range all {
		a.from[change.From] = append(a.from[change.From], change)
	}
	return a, err
}

// under returns the rules under which a file's change is approved. The last change to a path must end as an approved
// write did, and not at a content that only came and went, or that someone has since taken off the branch.
func (a approvedChanges) under(ctx context.Context, file *pb.PlannedFile) (rules []string, err error) {
	for _, end := range a.leadingTo(file) {
		counts := a.last[file.GetPath()] != file || end.Last && (!end.Landed || a.soleWriter)
		if !counts && end.Last {
			if counts, err = a.objects.Had(ctx, file); err != nil {
				return nil, err
			}
		}
		if counts && !slices.Contains(rules, end.Rule) {
			rules = append(rules, end.Rule)
		}
	}
	slices.Sort(rules)
	return rules, nil
}

// leadingTo returns the last of each row of approved changes that leads from a file's old content to its new.
func (a approvedChanges) leadingTo(file *pb.PlannedFile) (ends []store.ApprovedChange) {
	if a.from == nil {
		return nil
	}
	from, to := Contents(file)
	seen := map[store.ApprovedChange]bool{}
	for next := slices.Clone(a.from[from]); len(next) > 0; next = next[1:] {
		change := next[0]
		if seen[change] {
			continue
		}
		if seen[change] = true; change.To == to {
			ends = append(ends, change)
		}
		next = append(next, slices.DeleteFunc(slices.Clone(a.from[change.To]), func(other store.ApprovedChange) bool { return other.Rule != change.Rule })...)
	}
	return ends
}
