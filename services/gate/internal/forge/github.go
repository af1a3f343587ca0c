package forge

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	pb "forgegate/proto/forgegate/v1"
)

// github is the back end for github.com and GitHub Enterprise.
type github struct {
	*shared
	// app is nil if the gate has a token.
	app *app
}

// openGitHub returns the back end for cfg. It makes no request.
func openGitHub(cfg Config) (Forge, error) {
	address, err := parseAddress(cmp.Or(strings.TrimSpace(cfg.URL), "https://api.github.com"))
	if err != nil {
		return nil, err
	}
	opts := Options{
		APIURL:            address.String(),
		WebURL:            strings.TrimSuffix(address.String(), "/api/v3"),
		URLHint:           "https://api.github.com, or end in /api/v3 for Enterprise Server",
		AuthScheme:        "Bearer",
		Headers:           map[string]string{"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"},
		PageSizeParameter: "per_page",
		ETags:             true,
	}
	// Enterprise Server has the API below /api/v3. GitHub's own sites have it on a separate host.
	if site := strings.TrimPrefix(address.Host, "api."); site == "github.com" || strings.HasSuffix(site, ".ghe.com") {
		opts.APIURL, opts.WebURL = "https://api."+site, "https://"+site
	}
	c, err := newClient(cfg, opts)
	if err != nil {
		return nil, err
	}
	g := &github{}
	g.shared = newShared(c, g)
	if cfg.AppID != 0 || cfg.AppKey != "" {
		g.app, err = newApp(c, cfg)
		if err != nil {
			return nil, err
		}
		c.app = g.app
	}
	return g, nil
}

func (*github) trusts(_ context.Context, _ Repo, t *text) bool {
	return t.Association == "OWNER" || t.Association == "MEMBER" || t.Association == "COLLABORATOR"
}

func (*github) labelRefs(labels []*pb.Label) any { return labelNames(labels) }

func (g *github) Repos(ctx context.Context, as Credential, page int) (Page[*pb.Repo], error) {
	if as == "" && g.app != nil {
		found, err := g.app.repos(ctx, page)
		return repos(found), err
	}
	found, err := onePage[repository](ctx, g.client, get(as, "the list of repositories", "/user/repos"), page)
	// The token of an App's installation, as in GitHub Actions, belongs to no user.
	if answered(err, http.StatusForbidden, "by integration") {
		found, err = fetch[installed](ctx, g.client, installedRequest(as), page, -1)
	}
	return repos(found), err
}

func (g *github) Issues(ctx context.Context, r Repo, filter IssueFilter, page int) (Page[*pb.Issue], error) {
	var found Page[issue]
	var err error
	if strings.TrimSpace(filter.Query) != "" {
		found, err = g.search(ctx, r, filter, page)
	} else {
		found, err = onePage[issue](ctx, g.client, repoGet(r, "the list of issues", "/issues").with("state", cmp.Or(filter.State, "open"),
			"labels", labelList(filter.Labels), "assignee", filter.Assignee, "since", timeParameter(filter.Since)), page)
	}
	return g.issues(ctx, r, found, filter.Labels), err
}

type searchHit struct {
	issue
	Repository string `json:"repository_url"`
}

type searchResult struct {
	Items []searchHit `json:"items"`
}

func (s searchResult) List() []searchHit { return s.Items }

// search quotes all that the caller typed, or else "repo:" in a query would reach outside the scope.
func (g *github) search(ctx context.Context, r Repo, filter IssueFilter, page int) (Page[issue], error) {
	unsafe := strings.NewReplacer(`"`, " ", `\`, " ")
	terms := []string{"repo:" + r.String(), "is:issue", "in:title,body"}
	for word := range strings.FieldsSeq(unsafe.Replace(filter.Query)) {
		terms = append(terms, `"`+word+`"`)
	}
	if state := cmp.Or(filter.State, "open"); state != "all" {
		terms = append(terms, "state:"+state)
	}
	for _, name := range labelNames(filter.Labels) {
		if unsafe.Replace(name) == name {
			terms = append(terms, `label:"`+name+`"`)
		}
	}
	if filter.Assignee != "" {
		terms = append(terms, `assignee:"`+unsafe.Replace(filter.Assignee)+`"`)
	}
	if !filter.Since.IsZero() {
		terms = append(terms, "updated:>="+timeParameter(filter.Since))
	}
	q := request{repo: r, method: http.MethodGet, path: "/search/issues", what: "the search of issues"}
	hits, err := fetch[searchResult](ctx, g.client, q.with("q", strings.Join(terms, " "), "sort", "created", "order", "desc"), page, -1)
	hits.Items = slices.DeleteFunc(hits.Items, func(hit searchHit) bool { return !ends(hit.Repository, r) })
	return convertPage(hits, func(hit *searchHit) issue { return hit.issue }), err
}

func (g *github) Comments(ctx context.Context, r Repo, number int32, page int) (Page[*pb.Comment], error) {
	comments, err := onePage[text](ctx, g.client, issueRequest(r, number, "/comments"), page)
	return g.comments(ctx, r, comments), err
}

func (g *github) Protected(ctx context.Context, r Repo, branch string, exists bool) (bool, error) {
	if exists {
		return g.branchProtected(ctx, repoGet(r, "branch "+branch, "/branches/"+segment(branch)))
	}
	if rules, err := g.rules(ctx, r, branch); err != nil || len(rules) > 0 {
		return len(rules) > 0, err
	}
	return g.matchesProtection(ctx, r, branch)
}

type rule struct {
	Type string `json:"type"`
}

// rules has what the rulesets ask of a branch, whether or not it exists.
func (g *github) rules(ctx context.Context, r Repo, branch string) ([]rule, error) {
	rules, err := all[rule](ctx, g.client, repoGet(r, "the rules for branch "+branch, "/rules/branches/"+segment(branch)))
	// A private repository on a free plan has no rulesets.
	if answered(err, http.StatusForbidden, "upgrade to github") {
		return nil, nil
	}
	return rules, err
}

const protectionsQuery = `query($owner: String!, $name: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    branchProtectionRules(first: 100, after: $after) { nodes { pattern } pageInfo { hasNextPage endCursor } }
  }
}`

// matchesProtection tries the patterns of classic branch protection, which only GraphQL lists.
func (g *github) matchesProtection(ctx context.Context, r Repo, branch string) (bool, error) {
	type pattern struct{ Pattern string }
	type data struct {
		Repository struct{ BranchProtectionRules connection[pattern] }
	}
	patterns, err := allNodes(ctx, g.client, r, "the list of branch protections", protectionsQuery, object{}, func(d *data) connection[pattern] {
		return d.Repository.BranchProtectionRules
	})
	if answered(err, http.StatusForbidden, "") {
		return false, nil
	}
	return slices.ContainsFunc(patterns, func(p pattern) bool {
		return p.Pattern == branch || doublestar.MatchUnvalidated(p.Pattern, branch)
	}), err
}
