package github

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
)

// Protected does not go by GitHub's own flag, which any rule sets: an organisation may forbid force pushes on all branches.
func (g *backEnd) Protected(ctx context.Context, r forge.Repo, branch string, exists bool) (bool, error) {
	if exists {
		flagged, classic, err := g.BranchProtected(ctx, transport.Get(r, "branch "+branch, "/branches/"+transport.Escape(branch)))
		if !flagged || classic {
			return flagged, err
		}
	}
	found, err := g.rules(ctx, r, branch)
	switch {
	case err != nil:
		return false, err
	case found.has("pull_request", "update", "creation", "merge_queue"):
		return true, nil
	case exists && len(found) == 0:
		return true, nil // Something else has set the flag.
	}
	return g.matchesProtection(ctx, r, branch)
}

type rule struct {
	Type string `json:"type"`
	// Parameters are those of a rule on a commit's metadata.
	Parameters struct {
		Operator, Pattern string
		Negate            bool
	}
}

// admits reports whether a text passes a rule on a commit's metadata.
func (r rule) admits(text string) bool {
	pattern := r.Parameters.Pattern
	if form, plain := map[string]string{"starts_with": "^%s", "ends_with": "%s$", "contains": "%s"}[r.Parameters.Operator]; plain {
		pattern = fmt.Sprintf(form, regexp.QuoteMeta(pattern))
	}
	matched, err := regexp.MatchString(pattern, text)
	return err == nil && matched != r.Parameters.Negate
}

// rules is what the rulesets require of a branch, whether or not it exists.
type rules []rule

func (all rules) has(types ...string) bool {
	return slices.ContainsFunc(all, func(r rule) bool { return slices.Contains(types, r.Type) })
}

func (g *backEnd) rules(ctx context.Context, r forge.Repo, branch string) (rules, error) {
	found, err := transport.ListAll[rule](ctx, g.Client, transport.Get(r, "the rules for branch "+branch, "/rules/branches/"+transport.Escape(branch)))
	// A private repository on a free plan has no rulesets.
	if transport.HasStatus(err, http.StatusForbidden, "upgrade to github") {
		return nil, nil
	}
	return found, err
}

const protectionsQuery = `query($owner: String!, $name: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    branchProtectionRules(first: 100, after: $after) { nodes { pattern } pageInfo { hasNextPage endCursor } }
  }
}`

// matchesProtection tries the patterns of classic branch protection, which only GraphQL lists, and only with the permission Administration.
func (g *backEnd) matchesProtection(ctx context.Context, r forge.Repo, branch string) (bool, error) {
	type pattern struct{ Pattern string }
	type data struct {
		Repository struct{ BranchProtectionRules transport.Connection[pattern] }
	}
	patterns, err := transport.ListNodes(ctx, g.Client, r, "the list of branch protections", protectionsQuery, object{}, func(d *data) transport.Connection[pattern] {
		return d.Repository.BranchProtectionRules
	})
	if transport.HasStatus(err, http.StatusForbidden, "") {
		return false, nil
	}
	return slices.ContainsFunc(patterns, func(p pattern) bool {
		return p.Pattern == branch || doublestar.MatchUnvalidated(p.Pattern, branch)
	}), err
}
