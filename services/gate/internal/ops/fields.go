package ops

import (
	"context"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/prose"
)

// This file plans the fields that issues and pull requests share.

func checkTitle(title *string) error {
	if title != nil && (strings.TrimSpace(*title) == "" || strings.ContainsAny(*title, "\r\n\x00")) {
		return fault.Invalid("title must be one line that is not empty")
	}
	return nil
}

// assignable returns the forge's spelling of each login, all of which must be able to take work in the repository.
func assignable(ctx context.Context, w *facts.World, what string, logins []string) (found []string, err error) {
	if len(logins) == 0 {
		return nil, nil
	}
	valid, err := w.Forge.Assignees(ctx, w.Repo)
	if err != nil {
		return nil, err
	}
	for _, login := range logins {
		spelt := names.Spelling(valid, login)
		if spelt == "" {
			return nil, names.Unknown(what, login, valid)
		}
		if !slices.Contains(found, spelt) {
			found = append(found, spelt)
		}
	}
	return found, nil
}

func (w *Write) planReviewers(ctx context.Context, world *facts.World, logins []string) ([]string, error) {
	reviewers, err := assignable(ctx, world, "reviewer", logins)
	w.Facts.Pull.Reviewers = reviewers
	w.sets("reviewers", len(reviewers) > 0)
	return reviewers, err
}

// planMilestone finds an open milestone by its title. The empty title clears.
func (w *Write) planMilestone(ctx context.Context, world *facts.World, title string) (*pb.Milestone, error) {
	w.sets("milestone", true)
	if title == "" {
		return &pb.Milestone{}, nil
	}
	milestone, err := world.Milestone(ctx, title, "open")
	w.Facts.Milestone = milestone.GetTitle()
	return milestone, err
}

// planLabels works out which labels a thing that has `current` really gains and
// loses. Only labels that exist are ever sent: GitHub would create others.
func (w *Write) planLabels(ctx context.Context, world *facts.World, d Draft, current, unwanted []string) (add, remove facts.Labels, err error) {
	wanted := slices.Concat(d.Labels, d.RuleLabels)
	if len(wanted)+len(unwanted) == 0 {
		return nil, nil, nil
	}
	all, err := world.Labels(ctx, slices.Concat(d.Labels, current)...)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range wanted {
		switch label := all.Find(name); {
		case label == nil:
			w.warn("The label %.100q was skipped: it does not exist. %s", name, nearestLabels(name, all))
		case !slices.Contains(current, label.GetName()) && !slices.Contains(add, label):
			add = append(add, label)
		}
	}
	for _, name := range current {
		label := all.Find(name)
		asked := slices.ContainsFunc(unwanted, func(other string) bool { return all.Find(other) == label && strings.EqualFold(other, name) })
		switch {
		case label != nil && (asked || pushesOut(add, name)):
			remove = append(remove, label)
		case pushesOut(add, name):
			// An organisation's label that this token cannot list goes all the same.
			w.Facts.RemovedLabels = append(w.Facts.RemovedLabels, name)
		case asked:
			w.warn("The label %q was not removed: the gate's forge token cannot look it up.", name)
		}
	}
	w.Facts.Labels, w.Facts.RemovedLabels = add.Names(), append(w.Facts.RemovedLabels, remove.Names()...)
	w.sets("labels", len(add)+len(remove) > 0)
	return add, remove, nil
}

// pushesOut reports whether one of the added labels is exclusive within the scope of another.
func pushesOut(added facts.Labels, name string) bool {
	scope := func(name string) string { return name[:strings.LastIndex(name, "/")+1] }
	return scope(name) != "" && slices.ContainsFunc(added, func(l *pb.Label) bool { return l.GetExclusive() && scope(l.GetName()) == scope(name) })
}

func nearestLabels(name string, all facts.Labels) string {
	if nearest := prose.Nearest(name, all.Names(), 3); len(nearest) > 0 {
		return "The nearest: " + names.Quoted(nearest) + "."
	}
	return "list_labels shows those that do."
}
