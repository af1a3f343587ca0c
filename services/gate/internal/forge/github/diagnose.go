package github

import (
	"context"
	"net/http"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

// appPermissions are those that some operation needs.
var appPermissions = [][2]string{
	{"contents", "write"}, {"issues", "write"}, {"pull_requests", "write"}, {"statuses", "read"}, {"checks", "read"}, {"actions", "read"},
}

func (g *backEnd) Diagnose(ctx context.Context, r forge.Repo) []*pb.Finding {
	var p rest.Report
	check := g.checkToken
	if g.app != nil && r.As == "" {
		check = g.checkApp
	}
	if p.Failed("forge", check(ctx, r, &p)) || r.Name == "" {
		return p
	}
	if found := g.CheckRepo(ctx, r, &p); found != nil {
		rules, _ := g.rules(ctx, r, found.DefaultBranch)
		var classic struct{ Enabled bool }
		// This is a 404 if the branch has no classic protection, or the token may not see it.
		_ = g.Call(ctx, transport.Get(r, "branch protection", "/branches/"+transport.Escape(found.DefaultBranch)+"/protection/required_signatures"), &classic)
		if classic.Enabled || slices.Contains(rules, rule{"required_signatures"}) {
			p.WarnSignedCommits(found.DefaultBranch)
		}
	}
	return p
}

func (g *backEnd) checkToken(ctx context.Context, r forge.Repo, p *rest.Report) error {
	var user rest.User
	header, err := g.Do(ctx, transport.GetGlobal(r.As, "the token's user", "/user"), &user)
	if transport.HasStatus(err, http.StatusForbidden, "by integration") {
		p.OK("forge", "%s accepts the token, which is an App's", g.APIURL())
		return nil
	} else if err != nil {
		return err
	}
	p.OK("forge", "%s accepts the token of %s", g.APIURL(), user.Login)
	_, classic := header["X-Oauth-Scopes"]
	switch scopes := strings.Split(header.Get("X-Oauth-Scopes"), ", "); {
	case !classic:
		p.OK("token", "it is fine-grained, so a missing permission shows only when a call needs it")
	case slices.Contains(scopes, "repo"):
		p.OK("token", "it has the scope repo")
	default:
		p.Warn("token", "without the scope repo, agents cannot reach private repositories", "Add it under Settings, Developer settings.")
	}
	return nil
}

func (g *backEnd) checkApp(ctx context.Context, r forge.Repo, p *rest.Report) error {
	var self struct{ Slug string }
	if err := g.app.callAsApp(ctx, transport.GetGlobal("", "the App", "/app"), &self); err != nil {
		return err
	}
	p.OK("forge", "%s accepts the key of the App %s", g.APIURL(), self.Slug)
	if r.Name == "" {
		return nil
	}
	found, err := g.app.installation(ctx, r)
	if err != nil {
		return err
	}
	for _, need := range appPermissions {
		if has := found.Permissions[need[0]]; has != "write" && has != need[1] {
			p.Warn("token", "the App lacks the permission "+need[0]+": "+need[1], "Add it in the App's settings, and accept it on the installation.")
		}
	}
	return nil
}
