package reads

import (
	"cmp"
	"context"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
)

// ListRepos lists the repositories that the caller may use.
func ListRepos(ctx context.Context, w *facts.World, req *pb.ListReposRequest) (*pb.ListReposResponse, error) {
	usable, err := w.Repos(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(usable, func(a, b *pb.Repo) int { return cmp.Compare(a.GetName(), b.GetName()) })
	repos, next, err := paginateAll(req.GetPageToken(), usable)
	return &pb.ListReposResponse{Repos: repos, NextPageToken: next}, err
}

// ListLabels asks the forge afresh for the first page.
func ListLabels(ctx context.Context, w *facts.World, req *pb.ListLabelsRequest) (_ *pb.ListLabelsResponse, err error) {
	var all facts.Labels
	if req.GetPageToken() == "" {
		all, err = w.FreshLabels(ctx)
	} else {
		all, err = w.Labels(ctx)
	}
	if err != nil {
		return nil, err
	}
	shown := make([]*pb.Label, len(all))
	for i, label := range all {
		shown[i] = &pb.Label{Name: label.GetName(), Description: label.GetDescription(), Exclusive: label.GetExclusive()}
	}
	labels, next, err := paginateAll(req.GetPageToken(), shown)
	return &pb.ListLabelsResponse{Labels: labels, NextPageToken: next}, err
}
