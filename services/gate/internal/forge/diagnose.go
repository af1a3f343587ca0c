package forge

import (
	"context"
	"fmt"
	"net/http"

	pb "forgegate/proto/forgegate/v1"
)

// report gathers what Diagnose finds.
type report []*pb.Finding

func (p *report) ok(subject, format string, args ...any) {
	*p = append(*p, &pb.Finding{Subject: subject, State: "ok", Message: fmt.Sprintf(format, args...)})
}

func (p *report) warn(subject, message, fix string) {
	*p = append(*p, &pb.Finding{Subject: subject, State: "warning", Message: message, Fix: fix})
}

// failed records err, whose words say how to mend it, and reports whether there was one.
func (p *report) failed(subject string, err error) bool {
	if err != nil {
		*p = append(*p, &pb.Finding{Subject: subject, State: "failed", Message: err.Error()})
	}
	return err != nil
}

func (p *report) needsSignatures(branch string) {
	p.warn("signed commits", branch+" takes only signed commits", "Give the gate an SSH signing key and a committer, unless it has them.")
}

// checkRepo returns the repository, or nil if it cannot be read.
func (s *shared) checkRepo(ctx context.Context, r Repo, p *report) *repository {
	var found repository
	switch err := s.call(ctx, repoGet(r, "", ""), &found); {
	case answered(err, http.StatusForbidden, "scope"):
		return nil // The check of scopes has said so.
	case p.failed("repository", err):
		return nil
	case found.Archived:
		p.warn("repository", r.String()+" is archived", "Unarchive it, if agents are to write there.")
	case s.client.app == nil && found.Permissions != nil && !found.Permissions.Push:
		p.warn("repository", "the token's account can only read "+r.String(), "Give it write access, if agents are to commit or set labels.")
	default:
		p.ok("repository", "%s can be reached", r)
	}
	return &found
}
