package rest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
)

const logTailBytes = 8 << 10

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

// NoteNoLog sets the note that says why a check has no log.
func NoteNoLog(check *pb.Check, why string) {
	check.Note = "no log: " + why
	if check.GetUrl() != "" {
		check.Note += "; see " + check.GetUrl()
	}
}

// AddLog gives a check the end of a job's log, or a note that says why not.
func (a *API) AddLog(ctx context.Context, r forge.Repo, job int64, check *pb.Check) {
	var end tail
	if err := a.Download(ctx, transport.Get(r, "the log of "+check.GetName(), "/actions/jobs/"+fmt.Sprint(job)+"/logs"), &end); err != nil {
		NoteNoLog(check, err.Error())
		return
	}
	check.LogTail = end.String()
}

// tail keeps the end of what is written to it.
type tail struct {
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if over := len(t.kept) - logTailBytes; over > 0 {
		t.kept, t.cut = append(t.kept[:0], t.kept[over:]...), true
	}
	return len(p), nil
}

// logNoise is the time at the start of each line, and colours.
var logNoise = regexp.MustCompile(`(?m)^\x{FEFF}?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*[A-Za-z]`)

// String starts at a whole line, because a secret that is cut in half would not be masked.
func (t *tail) String() string {
	kept := t.kept
	if t.cut {
		_, kept, _ = bytes.Cut(kept, []byte("\n"))
	}
	return strings.ToValidUTF8(string(logNoise.ReplaceAll(kept, nil)), "\uFFFD")
}
