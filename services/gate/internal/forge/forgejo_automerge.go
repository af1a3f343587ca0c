package forge

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// headIndexLife bounds what the index can miss: a branch renamed under its pull request,
	// or a pull request that slipped between two pages as another closed.
	headIndexLife = 5 * time.Minute
	// recentPulls is how many pull requests a warm look-up reads.
	recentPulls = 5
)

// headIndex knows the branch of each open pull request. The forge cannot filter by branch and
// takes long over each one that it lists, so a warm look-up reads only those that changed last.
type headIndex struct {
	mu sync.Mutex
	// heads may still hold pull requests that have been closed.
	heads map[int32]string
	// complete is the time, by the forge's clock, up to which heads has every change.
	complete time.Time
}

// pullsFrom returns every open pull request from the branch, and perhaps some that were closed.
func (f *forgejo) pullsFrom(ctx context.Context, r Repo, branch string) ([]int32, error) {
	index, err := f.heads.get(ctx, r, func(context.Context) (*headIndex, time.Duration, error) {
		return &headIndex{heads: map[int32]string{}}, headIndexLife, nil
	})
	if err != nil {
		return nil, f.gaveUp(err)
	}
	index.mu.Lock()
	complete := index.complete
	index.mu.Unlock()
	pulls, err := f.pullsChangedSince(ctx, r, complete)
	if err != nil {
		return nil, err
	}
	index.mu.Lock()
	defer index.mu.Unlock()
	for _, p := range pulls {
		index.heads[p.Number] = f.head(&p)
	}
	if len(pulls) > 0 && pulls[0].Updated.After(index.complete) {
		index.complete = pulls[0].Updated
	}
	numbers := slices.Sorted(maps.Keys(index.heads))
	return slices.DeleteFunc(numbers, func(n int32) bool { return index.heads[n] != branch }), nil
}

// pullsChangedSince has at least the open pull requests changed at or after since, latest first.
func (f *forgejo) pullsChangedSince(ctx context.Context, r Repo, since time.Time) ([]pull, error) {
	q := pullsRequest(r, "open").with("sort", "recentupdate")
	reaches := func(page []pull) bool { return len(page) > 0 && page[len(page)-1].Updated.Before(since) }
	if !since.IsZero() {
		var recent []pull
		header, err := f.do(ctx, q.with("page", "1", "limit", fmt.Sprint(recentPulls)), &recent)
		if err != nil || !linksNext(header) || reaches(recent) {
			return recent, err
		}
	}
	return allUntil[bare[pull]](ctx, f.client, q, reaches)
}

// AutoMerges reads timelines, the only place where the API shows that a merge is scheduled.
func (f *forgejo) AutoMerges(ctx context.Context, r Repo, branch string) (bool, error) {
	numbers, err := f.pullsFrom(ctx, r, branch)
	if answered(err, http.StatusNotFound, "") && f.lacksPulls(ctx, r) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	for _, number := range numbers {
		events, err := f.timeline(ctx, r, number)
		if err != nil {
			return false, err
		}
		if awaitsMerge(events) {
			return true, nil
		}
	}
	return false, nil
}

// lacksPulls reports whether the forge says that the repository can have no pull request.
func (f *forgejo) lacksPulls(ctx context.Context, r Repo) bool {
	repo := struct {
		Empty    bool `json:"empty"`
		HasPulls bool `json:"has_pull_requests"`
	}{HasPulls: true}
	return f.call(ctx, repoGet(r, "", ""), &repo) == nil && (repo.Empty || !repo.HasPulls)
}

type event struct {
	ID      int64     `json:"id"`
	Type    string    `json:"type"`
	Created time.Time `json:"created_at"`
}

func awaitsMerge(events []event) bool {
	scheduled, open := false, true
	for _, e := range events {
		switch e.Type {
		case "pull_scheduled_merge", "pull_cancel_scheduled_merge":
			scheduled = e.Type == "pull_scheduled_merge"
		case "close", "merge_pull", "reopen":
			open = e.Type == "reopen"
		}
	}
	return scheduled && open
}

// timeline asks for no page, which brings all events. Its total count is only that of the
// answer, so a long one is followed up, in case a version pages it unasked.
func (f *forgejo) timeline(ctx context.Context, r Repo, number int32) ([]event, error) {
	const long = 20
	var events []event
	for q := issueRequest(r, number, "/timeline").with("limit", fmt.Sprint(pageSize)); ; {
		var batch []event
		if err := f.call(ctx, q, &batch); err != nil {
			return nil, err
		}
		size := len(batch)
		batch = slices.DeleteFunc(batch, func(e event) bool { return len(events) > 0 && e.ID <= events[len(events)-1].ID })
		events = append(events, batch...)
		if size < long || len(batch) == 0 {
			return events, nil
		}
		q = q.with("since", timeParameter(batch[len(batch)-1].Created))
	}
}
