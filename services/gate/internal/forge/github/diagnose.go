package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

// appPermissions are those that some operation needs, but for Workflows.
var appPermissions = [][2]string{
	{"contents", "write"}, {"issues", "write"}, {"pull_requests", "write"}, {"statuses", "read"}, {"checks", "read"}, {"actions", "read"},
}

// grants is what GitHub says that a credential may do. It says nothing of a fine-grained token.
type grants struct {
	known            bool
	pulls, workflows error
}

func (g *backEnd) Diagnose(ctx context.Context, r forge.Repo) []*pb.Finding {
	var p rest.Report
	check := g.checkToken
	if g.app != nil && r.As == "" {
		check = g.checkApp
	}
	has, err := check(ctx, r, &p)
	if p.Failed("forge", err) || r.Name == "" {
		return p
	}
	if found := g.CheckRepo(ctx, r, &p); found != nil {
		g.checkReadingChecks(ctx, r, found.DefaultBranch, &p)
		g.checkWriting(ctx, r, found, has, &p)
		g.checkCommitRules(ctx, r, found.DefaultBranch, &p)
	}
	return p
}

func (g *backEnd) checkToken(ctx context.Context, r forge.Repo, p *rest.Report) (has grants, err error) {
	var user rest.User
	header, err := g.Do(ctx, transport.GetGlobal(r.As, "the token's user", "/user"), &user)
	if transport.HasStatus(err, http.StatusForbidden, "by integration") {
		p.OK("forge", "%s accepts the token, which is an App's", g.APIURL())
		return has, nil
	} else if err != nil {
		return has, err
	}
	p.OK("forge", "%s accepts the token of %s", g.APIURL(), user.Login)
	if _, has.known = header["X-Oauth-Scopes"]; !has.known {
		p.OK("token", "it is fine-grained")
		return has, nil
	}
	scopes := strings.Split(header.Get("X-Oauth-Scopes"), ", ")
	if slices.Contains(scopes, "repo") {
		p.OK("token", "it has the scope repo")
	} else {
		p.Warn("token", "without the scope repo, agents cannot reach private repositories", "Add it under Settings, Developer settings.")
		if !slices.Contains(scopes, "public_repo") {
			has.pulls = errors.New("it lacks the scope repo")
		}
	}
	if !slices.Contains(scopes, "workflow") {
		has.workflows = errors.New("it lacks the scope workflow")
	}
	return has, nil
}

func (g *backEnd) checkApp(ctx context.Context, r forge.Repo, p *rest.Report) (grants, error) {
	slug, err := g.app.slug(ctx)
	if err != nil {
		return grants{}, err
	}
	p.OK("forge", "%s accepts the key of the App %s", g.APIURL(), slug)
	if r.Name == "" {
		return grants{}, nil
	}
	found, err := g.app.installation(ctx, r)
	if err != nil {
		return grants{}, err
	}
	lacks := func(name, level string) error {
		if has := found.Permissions[name]; has == "write" || has == level {
			return nil
		}
		return fmt.Errorf("the App lacks the permission %s: %s", name, level)
	}
	for _, need := range appPermissions {
		if err := lacks(need[0], need[1]); err != nil {
			p.Warn("token", err.Error(), "Add it in the App's settings, and accept it on the installation.")
		}
	}
	return grants{known: true, pulls: lacks("pull_requests", "write"), workflows: lacks("workflows", "write")}, nil
}

func (g *backEnd) checkReadingChecks(ctx context.Context, r forge.Repo, branch string, p *rest.Report) {
	var head pointer
	if err := g.Call(ctx, refRequest(r, "branch "+branch, "heads/"+branch), &head); err != nil {
		p.Warn(rest.ReadChecks, "there is no commit to try it on: "+err.Error(), "Name another repository with --repo.")
		return
	}
	found, err := g.readReport(ctx, r, head.Object.SHA)
	if err = cmp.Or(err, found.noRuns); err == nil && found.noChecks != nil {
		p.OK(rest.ReadChecks, "the credential can read checks in %s: Actions and commit statuses, but not other apps' check runs, nor annotations", r)
		return
	}
	p.Can(rest.ReadChecks, r, err)
}

func (g *backEnd) checkWriting(ctx context.Context, r forge.Repo, found *rest.Repository, has grants, p *rest.Report) {
	pushing := g.PushObstacle(ctx, r, found)
	p.Can(rest.PushBranch, r, pushing)
	if !has.known {
		// GitHub checks the permission first, and then finds that a branch cannot be merged into itself.
		branch := found.DefaultBranch
		_, has.pulls = g.PostPull(ctx, r, &pb.NewPullRequest{Head: branch, Base: branch}, object{"title": "A trial of the token"})
		if transport.HasStatus(has.pulls, http.StatusUnprocessableEntity, "") {
			has.pulls = nil
		}
	}
	p.Can(rest.OpenPull, r, cmp.Or(found.PullObstacle(), has.pulls))
	if has.known || pushing != nil {
		p.Can(rest.ChangeWorkflow, r, cmp.Or(pushing, has.workflows))
	} else {
		p.OK(rest.ChangeWorkflow, "only if the token has the permission Workflows, which GitHub does not tell short of a push")
	}
}

func (g *backEnd) checkCommitRules(ctx context.Context, r forge.Repo, trunk string, p *rest.Report) {
	onTrunk, _ := g.rules(ctx, r, trunk)
	var classic struct{ Enabled bool }
	// This fails if the branch has no classic protection, or the token may not see it.
	_ = g.Call(ctx, transport.Get(r, "branch protection", "/branches/"+transport.Escape(trunk)+"/protection/required_signatures"), &classic)
	if classic.Enabled || onTrunk.has("required_signatures") {
		p.WarnSignedCommits(trunk)
	}
	onBranch, _ := g.rules(ctx, r, rest.TrialBranches[0])
	address, _ := g.Address(ctx, r)
	for _, rule := range onBranch {
		if strings.HasSuffix(rule.Type, "_email_pattern") && !rule.admits(address) {
			p.Warn(rest.AddressRule, fmt.Sprintf("a ruleset refuses commits with the account's address, %s", address),
				"Set `committer` to an address that it takes, unless you have, or put one on the account's public profile.")
		}
	}
	if onTrunk.has("merge_queue") {
		p.OK("merge queue", "%s has one, so the gate merges nothing into it", trunk)
	}
}
