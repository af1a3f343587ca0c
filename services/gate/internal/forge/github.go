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
	*API
	// app is nil if the gate has a token.
	app *app
}

// openGitHub returns the back end for cfg. It makes no request.
func openGitHub(cfg Config) (Forge, error) {
	address, err := ParseURL(cmp.Or(strings.TrimSpace(cfg.URL), "https://api.github.com"))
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
	g.API = newShared(c, g)
	if cfg.AppID != 0 || cfg.AppKey != "" {
		g.app, err = newApp(c, cfg)
		if err != nil {
			return nil, err
		}
		c.App = g.app
	}
	return g, nil
}

func (*github) IsTrusted(_ context.Context, _ Repo, t *Text) bool {
	return t.Association == "OWNER" || t.Association == "MEMBER" || t.Association == "COLLABORATOR"
}

func (*github) LabelRefs(labels []*pb.Label) any { return LabelNames(labels) }

func (g *github) Repos(ctx context.Context, as Credential, page int) (Page[*pb.Repo], error) {
	if as == "" && g.app != nil {
		found, err := g.app.repos(ctx, page)
		return RepoPage(found), err
	}
	found, err := ListPage[Repository](ctx, g.Client, GetGlobal(as, "the list of repositories", "/user/repos"), page)
	// The token of an App's installation, as in GitHub Actions, belongs to no user.
	if HasStatus(err, http.StatusForbidden, "by integration") {
		found, err = FetchPage[installationRepos](ctx, g.Client, installationReposRequest(as), page, -1)
	}
	return RepoPage(found), err
}

func (g *github) Issues(ctx context.Context, r Repo, filter IssueFilter, page int) (Page[*pb.Issue], error) {
	var found Page[Issue]
	var err error
	if strings.TrimSpace(filter.Query) != "" {
		found, err = g.search(ctx, r, filter, page)
	} else {
		found, err = ListPage[Issue](ctx, g.Client, Get(r, "the list of issues", "/issues").WithQuery("state", cmp.Or(filter.State, "open"),
			"labels", LabelFilter(filter.Labels), "assignee", filter.Assignee, "since", FormatTime(filter.Since)), page)
	}
	return g.IssuePage(ctx, r, found, filter.Labels), err
}

type searchHit struct {
	Issue
	Repository string `json:"repository_url"`
}

type searchResult struct {
	Items []searchHit `json:"items"`
}

func (s searchResult) List() []searchHit { return s.Items }

// search quotes every word of the query. Otherwise "repo:" in it could reach outside the caller's scope.
func (g *github) search(ctx context.Context, r Repo, filter IssueFilter, page int) (Page[Issue], error) {
	unsafe := strings.NewReplacer(`"`, " ", `\`, " ")
	terms := []string{"repo:" + r.String(), "is:issue", "in:title,body"}
	for word := range strings.FieldsSeq(unsafe.Replace(filter.Query)) {
		terms = append(terms, `"`+word+`"`)
	}
	if state := cmp.Or(filter.State, "open"); state != "all" {
		terms = append(terms, "state:"+state)
	}
	for _, name := range LabelNames(filter.Labels) {
		if unsafe.Replace(name) == name {
			terms = append(terms, `label:"`+name+`"`)
		}
	}
	if filter.Assignee != "" {
		terms = append(terms, `assignee:"`+unsafe.Replace(filter.Assignee)+`"`)
	}
	if !filter.Since.IsZero() {
		terms = append(terms, "updated:>="+FormatTime(filter.Since))
	}
	q := Request{Repo: r, Method: http.MethodGet, Path: "/search/issues", What: "the search of issues"}
	hits, err := FetchPage[searchResult](ctx, g.Client, q.WithQuery("q", strings.Join(terms, " "), "sort", "created", "order", "desc"), page, -1)
	hits.Items = slices.DeleteFunc(hits.Items, func(hit searchHit) bool { return !EndsInRepo(hit.Repository, r) })
	return MapPage(hits, func(hit *searchHit) Issue { return hit.Issue }), err
}

func (g *github) Comments(ctx context.Context, r Repo, number int32, page int) (Page[*pb.Comment], error) {
	comments, err := ListPage[Text](ctx, g.Client, IssueRequest(r, number, "/comments"), page)
	return g.CommentPage(ctx, r, comments), err
}

func (g *github) Protected(ctx context.Context, r Repo, branch string, exists bool) (bool, error) {
	if exists {
		return g.BranchProtected(ctx, Get(r, "branch "+branch, "/branches/"+Escape(branch)))
	}
	if rules, err := g.rules(ctx, r, branch); err != nil || len(rules) > 0 {
		return len(rules) > 0, err
	}
	return g.matchesProtection(ctx, r, branch)
}

type rule struct {
	Type string `json:"type"`
}

// rules returns what the rulesets require of a branch, whether or not it exists.
func (g *github) rules(ctx context.Context, r Repo, branch string) ([]rule, error) {
	rules, err := ListAll[rule](ctx, g.Client, Get(r, "the rules for branch "+branch, "/rules/branches/"+Escape(branch)))
	// A private repository on a free plan has no rulesets.
	if HasStatus(err, http.StatusForbidden, "upgrade to github") {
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
		Repository struct{ BranchProtectionRules Connection[pattern] }
	}
	patterns, err := ListNodes(ctx, g.Client, r, "the list of branch protections", protectionsQuery, object{}, func(d *data) Connection[pattern] {
		return d.Repository.BranchProtectionRules
	})
	if HasStatus(err, http.StatusForbidden, "") {
		return false, nil
	}
	return slices.ContainsFunc(patterns, func(p pattern) bool {
		return p.Pattern == branch || doublestar.MatchUnvalidated(p.Pattern, branch)
	}), err
}
