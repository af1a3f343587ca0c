package rest

import (
	"context"
	"fmt"
	"net/http"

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

// CheckRepo records what the credential can do in the repository. It returns nil if it cannot be read.
func (a *API) CheckRepo(ctx context.Context, r forge.Repo, p *Report) *Repository {
	var found Repository
	switch err := a.Call(ctx, transport.Get(r, "", ""), &found); {
	case transport.HasStatus(err, http.StatusForbidden, "scope"):
		return nil // The check of scopes has already reported this.
	case p.Failed("repository", err):
		return nil
	case found.Archived:
		p.Warn("repository", r.String()+" is archived", "Unarchive it, if agents are to write there.")
	case a.App == nil && found.Permissions != nil && !found.Permissions.Push:
		p.Warn("repository", "the token's account can only read "+r.String(), "Give it write access, if agents are to commit or set labels.")
	default:
		p.OK("repository", "%s can be reached", r)
	}
	return &found
}
