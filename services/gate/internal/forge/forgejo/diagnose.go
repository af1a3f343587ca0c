package forgejo

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

// scopeProbes use number 0, which never exists, so they change nothing. The forge checks the scope before the number.
var scopeProbes = []struct{ name, method, path, needed string }{
	{"read:issue", http.MethodGet, "/issues/0", "read issues"},
	{"write:issue", http.MethodPatch, "/issues/0", "write issues and comments"},
	{"read:repository", http.MethodGet, "/pulls/0", "list repositories, or read files and pull requests"},
	{"write:repository", http.MethodPatch, "/pulls/0", "commit or open pull requests"},
}

func (f *backEnd) Diagnose(ctx context.Context, r forge.Repo) []*pb.Finding {
	var p rest.Report
	v, err := f.askVersion(ctx, r)
	if p.Failed("forge", err) {
		return p
	}
	p.OK("forge", "%s answers, with version %s", f.WebURL(), f.Sanitize(string(v)))
	probed := r
	if r.Name == "" {
		probed.Owner, probed.Name = "-", "-"
	}
	var has []string
	for _, scope := range scopeProbes {
		q := transport.Get(probed, "the check of "+scope.name, scope.path)
		q.Method = scope.method
		switch err := f.Call(ctx, q, nil); {
		case transport.HasStatus(err, http.StatusUnauthorized, ""), transport.HasStatus(err, http.StatusForbidden, "limited to public"):
			p.Failed("token", err)
			return p
		case transport.HasStatus(err, http.StatusForbidden, "scope"):
			p.Warn("token", "without the scope "+scope.name+", agents cannot "+scope.needed, "Make a token that has it, under Settings, Applications.")
		case err == nil || transport.IsClientError(err):
			has = append(has, scope.name)
		case p.Failed("token", err):
			return p
		}
	}
	if len(has) > 0 {
		p.OK("token", "it has %s", strings.Join(has, ", "))
	}
	if r.Name == "" {
		return p
	}
	if found := f.CheckRepo(ctx, r, &p); found != nil {
		f.checkWork(ctx, r, found, slices.Contains(has, "write:repository"), &p)
	}
	return p
}

func (f *backEnd) checkWork(ctx context.Context, r forge.Repo, found *rest.Repository, mayWrite bool, p *rest.Report) {
	var lacksScope error
	if !mayWrite {
		lacksScope = errors.New("it lacks the scope write:repository")
	}
	_, reading := f.Statuses(ctx, r, found.DefaultBranch)
	if transport.HasStatus(reading, http.StatusNotFound, "") || transport.HasStatus(reading, http.StatusBadRequest, "") {
		reading = nil // The repository is empty.
	}
	pushing := cmp.Or(lacksScope, f.PushObstacle(ctx, r, found))
	p.Can(rest.ReadChecks, r, reading)
	p.Can(rest.PushBranch, r, pushing)
	p.Can(rest.OpenPull, r, cmp.Or(lacksScope, found.PullObstacle()))
	p.Can(rest.ChangeWorkflow, r, pushing) // The forge has no permission for workflows.

	rules, err := f.protections(ctx, r)
	if err != nil {
		p.OK("branch protection", "the token cannot list the rules, so the forge alone guards a branch that does not exist yet")
	}
	for _, rule := range rules {
		if rule.RequireSigned {
			p.WarnSignedCommits(rule.Pattern)
		}
	}
}
