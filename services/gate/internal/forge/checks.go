package forge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	pb "forgegate/proto/forgegate/v1"
)

const logTailBytes = 8 << 10

// checkStates has the states that are not failures, so that one the gate does not know is a failure.
var checkStates = map[string]string{
	"success": "success", "pending": "pending", "": "pending", "skipped": "skipped", "neutral": "skipped",
}

func checkState(state string) string { return cmp.Or(checkStates[state], "failure") }

// statuses has the latest commit status of each name.
func (s *shared) statuses(ctx context.Context, r Repo, commit string) ([]*pb.Check, error) {
	statuses, err := allUntil[combinedStatus](ctx, s.client, repoGet(r, "commit "+commit, "/commits/"+segment(commit)+"/status"), nil)
	return convert(statuses, func(status *commitStatus) *pb.Check {
		return &pb.Check{
			Name: status.Context, State: checkState(cmp.Or(status.State, status.Status)),
			Description: status.Description, Url: s.absolute(status.URL),
		}
	}), err
}

// absolute completes the links of Forgejo's own jobs, which start at the host's root.
func (s *shared) absolute(link string) string {
	web, err := url.Parse(s.WebURL())
	if err != nil || !strings.HasPrefix(link, "/") {
		return link
	}
	return web.Scheme + "://" + web.Host + link
}

// named returns the place of the check with that name, or -1. Of namesakes it prefers one that failed.
func named(checks []*pb.Check, name string) int {
	place := -1
	for i, check := range checks {
		if name != "" && strings.EqualFold(check.GetName(), name) && (place < 0 || check.GetState() == "failure") {
			place = i
		}
	}
	return place
}

func noLog(check *pb.Check, why string) {
	check.Note = "no log: " + why
	if check.GetUrl() != "" {
		check.Note += "; see " + check.GetUrl()
	}
}

// addLog gives a check the end of a job's log, or a note that says why not.
func (s *shared) addLog(ctx context.Context, r Repo, job int64, check *pb.Check) {
	var end tail
	if err := s.download(ctx, repoGet(r, "the log of "+check.GetName(), "/actions/jobs/"+fmt.Sprint(job)+"/logs"), &end); err != nil {
		noLog(check, err.Error())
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

// String starts at a whole line, because half a secret would get past the mask.
func (t *tail) String() string {
	kept := t.kept
	if t.cut {
		_, kept, _ = bytes.Cut(kept, []byte("\n"))
	}
	return strings.ToValidUTF8(string(logNoise.ReplaceAll(kept, nil)), "\uFFFD")
}
