package forgejo

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

const (
	// headIndexLifetime bounds what the index can miss: a branch renamed under its pull request,
	// or a pull request that moved to an earlier page during a listing because another was closed.
	headIndexLifetime = 5 * time.Minute
	// recentPulls is how many pull requests a look-up reads once the index is filled.
	recentPulls = 5
)

// headIndex holds the head branch of each open pull request, and of the latest closed ones, whose schedule outlives the closing.
// The forge cannot filter by branch and
// is slow to list pull requests, so after the first look-up only the recently changed ones are read.
type headIndex struct {
	mu    sync.Mutex
	heads map[int32]string
	// syncedTo is the time, by the forge's clock, up to which heads has every change.
	syncedTo time.Time
}

// pullsFrom returns those pull requests from the branch that are in the index.
func (f *backEnd) pullsFrom(ctx context.Context, r forge.Repo, branch string) ([]int32, error) {
	index, err := f.heads.Get(ctx, r, func(context.Context) (*headIndex, time.Duration, error) {
		return &headIndex{heads: map[int32]string{}}, headIndexLifetime, nil
	})
	if err != nil {
		return nil, f.ContextError(err)
	}
	index.mu.Lock()
	syncedTo := index.syncedTo
	index.mu.Unlock()
	pulls, err := f.pullsChangedSince(ctx, r, syncedTo)
	if err != nil {
		return nil, err
	}
	index.mu.Lock()
	defer index.mu.Unlock()
	for _, p := range pulls {
		if index.heads[p.Number] = f.HeadName(&p); p.MergedAt != nil {
			delete(index.heads, p.Number)
		}
	}
	if len(pulls) > 0 && pulls[0].Updated.After(index.syncedTo) {
		index.syncedTo = pulls[0].Updated
	}
	numbers := slices.Sorted(maps.Keys(index.heads))
	return slices.DeleteFunc(numbers, func(n int32) bool { return index.heads[n] != branch }), nil
}

// pullsChangedSince returns at least the pull requests changed at or after since, the latest first.
// Since the beginning, it returns the open ones and one page of any state.
func (f *backEnd) pullsChangedSince(ctx context.Context, r forge.Repo, since time.Time) ([]rest.Pull, error) {
	latest := func(state string) transport.Request {
		return rest.PullsRequest(r, state).WithQuery("sort", "recentupdate")
	}
	isFarEnough := func(page []rest.Pull) bool { return len(page) > 0 && page[len(page)-1].Updated.Before(since) }
	size, state := recentPulls, "all"
	if since.IsZero() {
		size, state = transport.PageSize, "open"
	}
	var recent []rest.Pull
	header, err := f.Do(ctx, latest("all").WithQuery("page", "1", "limit", fmt.Sprint(size)), &recent)
	if err != nil || !transport.HasNextPage(header) || isFarEnough(recent) {
		return recent, err
	}
	more, err := transport.ListUntil[transport.Array[rest.Pull]](ctx, f.Client, latest(state), isFarEnough)
	return append(recent, more...), err
}

// AutoMerges reads timelines, the only place where the API shows that a merge is scheduled.
func (f *backEnd) AutoMerges(ctx context.Context, r forge.Repo, branch string) (bool, error) {
	numbers, err := f.pullsFrom(ctx, r, branch)
	if transport.HasStatus(err, http.StatusNotFound, "") && f.cannotHavePulls(ctx, r) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	for _, number := range numbers {
		if scheduled, err := f.WillMerge(ctx, r, number); scheduled || err != nil {
			return scheduled, err
		}
	}
	return false, nil
}

// BlocksMerge asks which pull requests depend on the issue.
func (f *backEnd) BlocksMerge(ctx context.Context, r forge.Repo, number int32) (bool, error) {
	type dependent struct {
		Number     int32     `json:"number"`
		Pull       *struct{} `json:"pull_request"`
		Repository struct {
			Owner string `json:"owner"`
			Name  string `json:"name"`
		} `json:"repository"`
	}
	var blocked []dependent
	err := f.Call(ctx, rest.IssueRequest(r, number, "/blocks").WithQuery("limit", fmt.Sprint(transport.PageSize)), &blocked)
	if transport.HasStatus(err, http.StatusNotFound, "") {
		return false, nil // The repository has dependencies switched off.
	}
	for _, d := range blocked {
		if there := r; d.Pull != nil {
			there.Owner, there.Name = d.Repository.Owner, d.Repository.Name
			if scheduled, err := f.WillMerge(ctx, there, d.Number); scheduled || err != nil {
				return scheduled, err
			}
		}
	}
	return false, err
}

// cannotHavePulls reports whether the forge says that the repository can have no pull request.
func (f *backEnd) cannotHavePulls(ctx context.Context, r forge.Repo) bool {
	repo := struct {
		Empty    bool `json:"empty"`
		HasPulls bool `json:"has_pull_requests"`
	}{HasPulls: true}
	return f.Call(ctx, transport.Get(r, "", ""), &repo) == nil && (repo.Empty || !repo.HasPulls)
}

type event struct {
	ID      int64     `json:"id"`
	Type    string    `json:"type"`
	Created time.Time `json:"created_at"`
}

// WillMerge heeds no closing, which leaves a merge scheduled.
func (f *backEnd) WillMerge(ctx context.Context, r forge.Repo, number int32) (scheduled bool, err error) {
	events, err := f.timeline(ctx, r, number)
	for _, e := range events {
		switch e.Type {
		case "pull_scheduled_merge", "pull_cancel_scheduled_merge", "merge_pull":
			scheduled = e.Type == "pull_scheduled_merge"
		}
	}
	return scheduled, err
}

// timeline names no page, for which the forge sends all events. In case some version pages anyway,
// a long answer is followed by a request for later events: the total count covers only the one answer.
func (f *backEnd) timeline(ctx context.Context, r forge.Repo, number int32) ([]event, error) {
	const long = 20
	var events []event
	for q := rest.IssueRequest(r, number, "/timeline").WithQuery("limit", fmt.Sprint(transport.PageSize)); ; {
		var batch []event
		if err := f.Call(ctx, q, &batch); err != nil {
			return nil, err
		}
		size := len(batch)
		batch = slices.DeleteFunc(batch, func(e event) bool { return len(events) > 0 && e.ID <= events[len(events)-1].ID })
		events = append(events, batch...)
		if size < long || len(batch) == 0 {
			return events, nil
		}
		q = q.WithQuery("since", rest.FormatTime(batch[len(batch)-1].Created))
	}
}
