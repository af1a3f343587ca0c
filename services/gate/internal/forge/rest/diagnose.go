package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
)

// Report gathers what Diagnose finds.
type Report []*pb.Finding

// OK records a check that passed.
func (p *Report) OK(subject, format string, args ...any) {
	*p = append(*p, &pb.Finding{Subject: subject, State: "ok", Message: fmt.Sprintf(format, args...)})
}

// Warn records a problem that does not stop the gate.
func (p *Report) Warn(subject, message, fix string) {
	*p = append(*p, &pb.Finding{Subject: subject, State: "warning", Message: message, Fix: fix})
}

// Failed records err, if any, and reports whether there was one. The error's message includes the fix.
func (p *Report) Failed(subject string, err error) bool {
	if err != nil {
		*p = append(*p, &pb.Finding{Subject: subject, State: "failed", Message: err.Error()})
	}
	return err != nil
}

// WarnSignedCommits records that a branch takes only signed commits.
func (p *Report) WarnSignedCommits(branch string) {
	p.Warn("signed commits", branch+" takes only signed commits", "Give the gate an SSH signing key and a committer, unless it has them.")
}

// What doctor says that the credential can or cannot do in a repository.
const (
	ReadChecks     = "read checks"
	PushBranch     = "push a new branch"
	OpenPull       = "open a pull request"
	ChangeWorkflow = "change a workflow"
)

// Can records whether the credential can do something in a repository: it can if there is no obstacle.
func (p *Report) Can(do string, r forge.Repo, obstacle error) {
	if obstacle == nil {
		p.OK(do, "the credential can %s in %s", do, r)
		return
	}
	p.Warn(do, fmt.Sprintf("the credential cannot %s in %s: %v", do, r, obstacle), "Mend that, if agents are to do it.")
}

// CheckRepo reads the repository. It returns nil if it cannot be read.
func (a *API) CheckRepo(ctx context.Context, r forge.Repo, p *Report) *Repository {
	var found Repository
	switch err := a.Call(ctx, transport.Get(r, "", ""), &found); {
	case transport.HasStatus(err, http.StatusForbidden, "scope"):
		// The check of scopes has reported that. The issues still tell whether it exists.
		if err := a.Call(ctx, transport.Get(r, "", "/labels"), nil); transport.HasStatus(err, http.StatusNotFound, "") {
			p.Failed("repository", err)
		}
		return nil
	case p.Failed("repository", err):
		return nil
	case found.Archived:
		p.Warn("repository", r.String()+" is archived", "Unarchive it, if agents are to write there.")
	default:
		p.OK("repository", "%s can be reached", r)
	}
	return &found
}

// AddressRule is the subject of a rule that refuses the gate's commits for their address.
const AddressRule = "address rule"

// TrialBranches stand for any new branch of an agent's: a pattern's * stops at a slash. They are never made.
var TrialBranches = []string{"forgegate-trial", "forgegate/trial"}

// PushObstacle returns what stops a push of a new branch, if anything. It takes only the first step of a push, which lists the refs.
func (a *API) PushObstacle(ctx context.Context, r forge.Repo, found *Repository) error {
	switch {
	case found.Archived:
		return errors.New("it is archived")
	case a.App == nil && found.Permissions != nil && !found.Permissions.Push:
		return errors.New("its account can only read there")
	}
	remote, err := a.Remote(ctx, r)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, remote.URL+"/info/refs?service=git-receive-pack", nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", string(remote.Authorization))
	answer, err := a.HTTPClient(20 * time.Second).Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("git is answered with HTTP %d: it needs write access to the contents", answer.StatusCode)
	}
	var closed []string
	for _, branch := range TrialBranches {
		if protected, err := a.dialect.Protected(ctx, r, branch, false); err != nil {
			return err
		} else if protected {
			closed = append(closed, branch)
		}
	}
	if closed != nil {
		return fmt.Errorf("the forge's rules restrict pushes to any name like %s", strings.Join(closed, " or "))
	}
	return nil
}

// PullObstacle returns what in the repository's own settings stops a new pull request, if anything.
func (r *Repository) PullObstacle() error {
	switch {
	case r.Archived:
		return errors.New("it is archived")
	case r.HasPulls != nil && !*r.HasPulls:
		return errors.New("its pull requests are switched off")
	}
	return nil
}
