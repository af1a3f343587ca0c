// Package github is the back end for github.com and GitHub Enterprise.
package github

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/memo"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

// object is a JSON object to send.
type object = map[string]any

// backEnd implements forge.Forge and rest.Dialect.
type backEnd struct {
	*rest.API
	// app is nil if the gate has a token.
	app       *app
	writers   *memo.Cache[collaborator, bool]
	addresses *memo.Cache[forge.Credential, string]
}

// Open returns the back end for cfg. It makes no request.
func Open(cfg forge.Config) (forge.Forge, error) {
	address, err := transport.ParseURL(cmp.Or(strings.TrimSpace(cfg.URL), "https://api.github.com"))
	if err != nil {
		return nil, err
	}
	opts := transport.Options{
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
	c, err := transport.New(cfg, opts)
	if err != nil {
		return nil, err
	}
	g := &backEnd{writers: memo.New[collaborator, bool](), addresses: memo.New[forge.Credential, string]()}
	g.API = rest.New(c, g)
	if cfg.AppID != 0 || cfg.AppKey != "" {
		g.app, err = newApp(c, cfg)
		if err != nil {
			return nil, err
		}
		c.App = g.app
	}
	return g, nil
}

func (*backEnd) LabelRefs(labels []*pb.Label) any { return rest.LabelNames(labels) }

// attachment matches the link to an uploaded file, and the name that Markdown or an img tag gives it.
var attachment = regexp.MustCompile(`(?:\[([^\[\]\n]{0,255})\]\(|alt="([^"\n]{0,255})"\s+src=")?(https?://[\w.:-]+/user-attachments/(?:assets|files)/[^\s"<>()]+)`)

// Attachments are only links in the text on GitHub.
func (g *backEnd) Attachments(t *rest.Text) (all []*pb.Attachment) {
	if !strings.Contains(t.Body, "/user-attachments/") {
		return nil
	}
	for _, match := range attachment.FindAllStringSubmatch(t.Body, 100) {
		if strings.HasPrefix(match[3], g.WebURL()+"/") {
			all = append(all, &pb.Attachment{Name: cmp.Or(match[1], match[2], path.Base(match[3])), Url: match[3]})
		}
	}
	return all
}

func (g *backEnd) Repos(ctx context.Context, as forge.Credential, page int) (forge.Page[*pb.Repo], error) {
	if as == "" && g.app != nil {
		found, err := g.app.repos(ctx, page)
		return rest.RepoPage(found), err
	}
	found, err := transport.ListPage[rest.Repository](ctx, g.Client, transport.GetGlobal(as, "the list of repositories", "/user/repos"), page)
	// The token of an App's installation, as in GitHub Actions, belongs to no user.
	if transport.HasStatus(err, http.StatusForbidden, "by integration") {
		found, err = transport.FetchPage[installationRepos](ctx, g.Client, installationReposRequest(as), page, -1)
	}
	return rest.RepoPage(found), err
}

func (g *backEnd) Issues(ctx context.Context, r forge.Repo, filter forge.IssueFilter, page int) (forge.Page[*pb.Issue], error) {
	var found forge.Page[rest.Issue]
	var err error
	if strings.TrimSpace(filter.Query) != "" {
		found, err = g.search(ctx, r, filter, page)
	} else {
		found, err = transport.ListPage[rest.Issue](ctx, g.Client, transport.Get(r, "the list of issues", "/issues").WithQuery("state", cmp.Or(filter.State, "open"),
			"labels", rest.LabelFilter(filter.Labels), "assignee", filter.Assignee, "since", rest.FormatTime(filter.Since),
			"creator", filter.Author, "mentioned", filter.Mentions, "milestone", rest.MilestoneFilter(filter.Milestone)), page)
	}
	return g.IssuePage(ctx, r, found, filter), err
}

type searchHit struct {
	rest.Issue
	Repository string `json:"repository_url"`
}

type searchResult struct {
	Items []searchHit `json:"items"`
}

func (s searchResult) List() []searchHit { return s.Items }

// search quotes every word of the query. Otherwise "repo:" in it could reach outside the caller's scope.
func (g *backEnd) search(ctx context.Context, r forge.Repo, filter forge.IssueFilter, page int) (forge.Page[rest.Issue], error) {
	unsafe := strings.NewReplacer(`"`, " ", `\`, " ")
	terms := []string{"repo:" + r.String(), "is:issue", "in:title,body"}
	for word := range strings.FieldsSeq(unsafe.Replace(filter.Query)) {
		terms = append(terms, `"`+word+`"`)
	}
	if state := cmp.Or(filter.State, "open"); state != "all" {
		terms = append(terms, "state:"+state)
	}
	for _, name := range rest.LabelNames(filter.Labels) {
		if unsafe.Replace(name) == name {
			terms = append(terms, `label:"`+name+`"`)
		}
	}
	for _, term := range [][2]string{{"assignee", filter.Assignee}, {"author", filter.Author}, {"mentions", filter.Mentions}} {
		if term[1] != "" {
			terms = append(terms, term[0]+`:"`+unsafe.Replace(term[1])+`"`)
		}
	}
	if title := filter.Milestone.GetTitle(); title != "" && unsafe.Replace(title) == title {
		terms = append(terms, `milestone:"`+title+`"`)
	}
	if !filter.Since.IsZero() {
		terms = append(terms, "updated:>="+rest.FormatTime(filter.Since))
	}
	q := transport.Request{Repo: r, Method: http.MethodGet, Path: "/search/issues", What: "the search of issues"}
	hits, err := transport.FetchPage[searchResult](ctx, g.Client, q.WithQuery("q", strings.Join(terms, " "), "sort", "created", "order", "desc"), page, -1)
	hits.Items = slices.DeleteFunc(hits.Items, func(hit searchHit) bool { return !rest.EndsInRepo(hit.Repository, r) })
	return rest.MapPage(hits, func(hit *searchHit) rest.Issue { return hit.Issue }), err
}

func (g *backEnd) Comments(ctx context.Context, r forge.Repo, number int32, page int) (forge.Page[*pb.Comment], error) {
	comments, err := transport.ListPage[rest.Text](ctx, g.Client, rest.IssueRequest(r, number, "/comments"), page)
	return g.CommentPage(ctx, r, comments), err
}
