package forge

import (
	"context"
	"net/http"
	"strings"

	pb "forgegate/proto/forgegate/v1"
)

// forgejoScopes are tried on number 0, which never exists: the forge checks the scope first.
var forgejoScopes = []struct{ name, method, path, needed string }{
	{"read:issue", http.MethodGet, "/issues/0", "read issues"},
	{"write:issue", http.MethodPatch, "/issues/0", "write issues and comments"},
	{"read:repository", http.MethodGet, "/pulls/0", "list repositories, or read files and pull requests"},
	{"write:repository", http.MethodPatch, "/pulls/0", "commit or open pull requests"},
}

func (f *forgejo) Diagnose(ctx context.Context, r Repo) []*pb.Finding {
	var p report
	var server struct{ Version string }
	if p.failed("forge", f.call(ctx, get(r.As, "the forge's version", "/version"), &server)) {
		return p
	}
	p.ok("forge", "%s answers, with version %s", f.WebURL(), f.Sanitize(server.Version))
	probed := r
	if r.Name == "" {
		probed.Owner, probed.Name = "-", "-"
	}
	var has []string
	for _, scope := range forgejoScopes {
		q := repoGet(probed, "the check of "+scope.name, scope.path)
		q.method = scope.method
		switch err := f.call(ctx, q, nil); {
		case answered(err, http.StatusUnauthorized, ""):
			p.failed("token", err)
			return p
		case answered(err, http.StatusForbidden, "scope"):
			p.warn("token", "without the scope "+scope.name+", agents cannot "+scope.needed, "Make a token that has it, under Settings, Applications.")
		case err == nil || wasRefused(err):
			has = append(has, scope.name)
		case p.failed("token", err):
			return p
		}
	}
	if len(has) > 0 {
		p.ok("token", "it has %s", strings.Join(has, ", "))
	}
	if r.Name != "" && f.checkRepo(ctx, r, &p) != nil {
		rules, err := f.protections(ctx, r)
		if err != nil {
			p.ok("branch protection", "the token cannot list the rules, so the forge alone guards a branch that does not exist yet")
		}
		for _, rule := range rules {
			if rule.RequireSigned {
				p.needsSignatures(rule.Pattern)
			}
		}
	}
	return p
}
