package facts

import (
	"cmp"
	"context"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/names"
)

// Labels is a set of labels. Those of a repository are shared between calls: do not change them.
type Labels []*pb.Label

// Find prefers the exact spelling, and otherwise ignores letter case.
func (s Labels) Find(name string) (found *pb.Label) {
	for _, label := range s {
		if label.GetName() == name {
			return label
		}
		if found == nil && strings.EqualFold(label.GetName(), name) {
			found = label
		}
	}
	return found
}

// Names returns the labels' names.
func (s Labels) Names() []string { return names.Of(s, (*pb.Label).GetName) }

// Labels returns the repository's labels. It asks the forge again if a wanted one is not among those cached.
func (w *World) Labels(ctx context.Context, wanted ...string) (Labels, error) {
	known, ok := w.sources.labels.GetIfPresent(w.cacheKey())
	if ok && !slices.ContainsFunc(wanted, func(name string) bool { return Labels(known).Find(name) == nil }) {
		return known, nil
	}
	if ok {
		w.sources.labels.Invalidate(w.cacheKey())
	}
	return cached(ctx, w.sources.labels, w.cacheKey(), func(ctx context.Context) ([]*pb.Label, error) { return w.Forge.Labels(ctx, w.Repo) })
}

// FreshLabels is Labels without the cached ones.
func (w *World) FreshLabels(ctx context.Context) (Labels, error) {
	w.sources.labels.Invalidate(w.cacheKey())
	return w.Labels(ctx)
}

// Milestone finds one by its title, among those in a state: "open" or "all".
func (w *World) Milestone(ctx context.Context, title, state string) (*pb.Milestone, error) {
	all, err := w.Forge.Milestones(ctx, w.Repo, state)
	if err != nil {
		return nil, err
	}
	titles := names.Of(all, (*pb.Milestone).GetTitle)
	if !slices.Contains(titles, title) {
		title = cmp.Or(names.Spelling(titles, title), title)
	}
	if at := slices.Index(titles, title); at >= 0 {
		return all[at], nil
	}
	return nil, names.Unknown(strings.TrimPrefix(state+" milestone", "all "), title, titles)
}
