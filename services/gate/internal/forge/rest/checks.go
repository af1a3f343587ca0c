package rest

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
)

// checkStates lists only the states that are not failures, so that an unknown state counts as a failure.
var checkStates = map[string]string{
	"success": "success", "pending": "pending", "": "pending", "skipped": "skipped", "neutral": "skipped",
}

// CheckState maps a forge's state of a check to the gate's.
func CheckState(state string) string { return cmp.Or(checkStates[state], "failure") }

// Statuses returns the latest commit status of each name.
func (a *API) Statuses(ctx context.Context, r forge.Repo, commit string) ([]*pb.Check, error) {
	statuses, err := transport.ListUntil[combinedStatus](ctx, a.Client, transport.Get(r, "commit "+commit, "/commits/"+transport.Escape(commit)+"/status"), nil)
	return Map(statuses, func(status *commitStatus) *pb.Check {
		return &pb.Check{
			Name: status.Context, State: CheckState(cmp.Or(status.State, status.Status)),
			Description: status.Description, Url: a.absoluteURL(status.URL),
		}
	}), err
}

// absoluteURL completes the links of Forgejo's own jobs, which start at the host's root.
func (a *API) absoluteURL(link string) string {
	web, err := url.Parse(a.WebURL())
	if err != nil || !strings.HasPrefix(link, "/") {
		return link
	}
	return web.Scheme + "://" + web.Host + link
}

// IndexOfCheck returns the index of the check with that name, or -1. Of several it prefers one that failed.
func IndexOfCheck(checks []*pb.Check, name string) int {
	found := -1
	for i, check := range checks {
		if name != "" && strings.EqualFold(check.GetName(), name) && (found < 0 || check.GetState() == "failure") {
			found = i
		}
	}
	return found
}
