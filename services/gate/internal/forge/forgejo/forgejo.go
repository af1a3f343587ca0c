// Package forgejo is the back end for Forgejo and Gitea.
package forgejo

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gobwas/glob"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/memo"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

// largeForgeRepos is the number of repositories above which a forge is assumed to be public.
const largeForgeRepos = 2000

// object is a JSON object to send.
type object = map[string]any

// backEnd implements forge.Forge and rest.Dialect.
type backEnd struct {
	*rest.API
	writers   *memo.Cache[forge.Repo, map[string]bool]
	heads     *memo.Cache[forge.Repo, *headIndex]
	large     *memo.Cache[forge.Credential, bool]
	addresses *memo.Cache[forge.Credential, string]
	versions  *memo.Cache[forge.Credential, version]
}

// Open returns the back end for cfg. It makes no request.
func Open(cfg forge.Config) (forge.Forge, error) {
	address, err := transport.ParseURL(cfg.URL)
	if err != nil {
		return nil, err
	}
	if cfg.AppID != 0 || cfg.AppKey != "" {
		return nil, fault.Invalid("only GitHub has Apps: give Forgejo or Gitea a token")
	}
	web := strings.TrimSuffix(address.String(), "/api/v1")
	c, err := transport.New(cfg, transport.Options{
		APIURL:            web + "/api/v1",
		WebURL:            web,
		URLHint:           "the address of its home page, with the sub-path if it has one",
		AuthScheme:        "token",
		PageSizeParameter: "limit",
	})
	if err != nil {
		return nil, err
	}
	f := &backEnd{
		writers: memo.New[forge.Repo, map[string]bool](), heads: memo.New[forge.Repo, *headIndex](), large: memo.New[forge.Credential, bool](),
		addresses: memo.New[forge.Credential, string](), versions: memo.New[forge.Credential, version](),
	}
	f.API = rest.New(c, f)
	return f, nil
}

func (*backEnd) LabelRefs(labels []*pb.Label) any {
	return rest.Map(labels, func(l **pb.Label) int64 { return (*l).GetId() })
}

func (*backEnd) Attachments(t *rest.Text) []*pb.Attachment {
	return rest.Map(t.Assets, func(a *rest.Asset) *pb.Attachment { return &pb.Attachment{Name: a.Name, Url: a.URL} })
}

type repoSearch struct {
	Data []rest.Repository `json:"data"`
}

func (s repoSearch) List() []rest.Repository { return s.Data }

// Repos uses the search, because /user/repos needs the scope read:user. The search also finds
// everyone's public repositories, so on a large forge /user/repos is used if the token allows it.
func (f *backEnd) Repos(ctx context.Context, as forge.Credential, page int) (forge.Page[*pb.Repo], error) {
	const what = "the list of repositories"
	search := transport.GetGlobal(as, what, "/repos/search")
	large, _ := f.large.Get(ctx, as, func(ctx context.Context) (bool, time.Duration, error) {
		header, err := f.Do(ctx, search.WithQuery("limit", "1"), nil)
		total, _ := strconv.Atoi(header.Get("X-Total-Count"))
		return total > largeForgeRepos, time.Minute, err
	})
	if large {
		own, err := transport.ListPage[rest.Repository](ctx, f.Client, transport.GetGlobal(as, what, "/user/repos"), page)
		if !transport.HasStatus(err, http.StatusForbidden, "") {
			return rest.RepoPage(own), err
		}
	}
	found, err := transport.FetchPage[repoSearch](ctx, f.Client, search, page, -1)
	return rest.RepoPage(found), err
}

func (f *backEnd) Labels(ctx context.Context, r forge.Repo) ([]*pb.Label, error) {
	labels, err := f.API.Labels(ctx, r)
	if err != nil {
		return nil, err
	}
	// 404 if the owner is a person, and 403 without the scope read:organization.
	q := transport.GetGlobal(r.As, "the list of labels of "+r.Owner, "/orgs/"+transport.Escape(r.Owner)+"/labels")
	ofOrganisation, err := transport.ListAll[rest.Label](ctx, f.Client, q)
	if err != nil && !transport.HasStatus(err, http.StatusNotFound, "") && !transport.HasStatus(err, http.StatusForbidden, "") {
		return nil, err
	}
	return append(labels, rest.Map(ofOrganisation, (*rest.Label).Proto)...), nil
}

func (f *backEnd) Issues(ctx context.Context, r forge.Repo, filter forge.IssueFilter, page int) (forge.Page[*pb.Issue], error) {
	words, err := f.searchFor(ctx, r, filter.Query)
	if err != nil {
		return forge.Page[*pb.Issue]{}, err
	}
	q := transport.Get(r, "the list of issues", "/issues").WithQuery("type", "issues", "state", cmp.Or(filter.State, "open"),
		"q", words, "labels", rest.LabelFilter(filter.Labels), "assigned_by", filter.Assignee, "since", rest.FormatTime(filter.Since),
		"created_by", filter.Author, "mentioned_by", filter.Mentions, "milestones", rest.MilestoneFilter(filter.Milestone))
	if logins := strings.Fields(filter.Assignee + " " + filter.Author + " " + filter.Mentions); len(logins) > 0 {
		q.What = "user " + strings.Join(logins, " or ") // An unknown one is a 404.
	}
	found, err := transport.ListPage[rest.Issue](ctx, f.Client, q, page)
	return f.IssuePage(ctx, r, found, filter), err
}

// searchFor asks for all the words, as plain text. Left to itself, Forgejo finds any of them, and obeys is:open or -word.
func (f *backEnd) searchFor(ctx context.Context, r forge.Repo, query string) (string, error) {
	if query == "" {
		return "", nil
	}
	if v, err := f.version(ctx, r); err != nil || !v.parsesSearches() {
		return query, err
	}
	words := strings.Fields(strings.NewReplacer(`"`, " ", `\`, " ").Replace(query))
	return strings.Join(rest.Map(words, func(word *string) string { return `+"` + *word + `"` }), " "), nil
}

// Comments paginates in memory, because the forge sends all comments at once.
func (f *backEnd) Comments(ctx context.Context, r forge.Repo, number int32, page int) (forge.Page[*pb.Comment], error) {
	comments, err := transport.ListAll[rest.Text](ctx, f.Client, rest.IssueRequest(r, number, "/comments"))
	// Older versions answer 500 if there is no such issue.
	if transport.HasStatus(err, http.StatusInternalServerError, "") {
		if _, missing := f.Issue(ctx, r, number); fault.Is(missing, codes.NotFound) {
			err = missing
		}
	}
	return f.CommentPage(ctx, r, transport.Paginate(comments, page)), err
}

func (f *backEnd) Protected(ctx context.Context, r forge.Repo, branch string, exists bool) (bool, error) {
	if exists {
		protected, _, err := f.BranchProtected(ctx, transport.Get(r, "branch "+branch, "/branches/"+escapePath(branch)))
		return protected, err
	}
	rules, err := f.protections(ctx, r)
	if transport.HasStatus(err, http.StatusForbidden, "") {
		return false, nil // Only the repository's administrators may list them.
	}
	for _, rule := range rules {
		if rule.matches(branch) {
			return true, nil
		}
	}
	return false, err
}

type protection struct {
	Pattern       string `json:"rule_name"`
	RequireSigned bool   `json:"require_signed_commits"`
}

// matches uses the glob library that the forge uses. A pattern that it cannot compile is a plain name there too.
func (p protection) matches(branch string) bool {
	pattern, err := glob.Compile(p.Pattern, '/')
	return strings.EqualFold(p.Pattern, branch) || err == nil && pattern.Match(branch)
}

func (f *backEnd) protections(ctx context.Context, r forge.Repo) ([]protection, error) {
	return transport.ListAll[protection](ctx, f.Client, transport.Get(r, "the list of branch protections", "/branch_protections"))
}

// escapePath escapes a name but keeps its slashes, which the forge needs unescaped.
func escapePath(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = transport.Escape(part)
	}
	return strings.Join(parts, "/")
}
