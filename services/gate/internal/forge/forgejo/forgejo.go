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

const (
	// writersLifetime is how long a user who has lost write access may still count as trusted.
	writersLifetime = 30 * time.Second
	// largeForgeRepos is the number of repositories above which a forge is assumed to be public.
	largeForgeRepos = 2000
)

// object is a JSON object to send.
type object = map[string]any

// backEnd implements forge.Forge and rest.Dialect.
type backEnd struct {
	*rest.API
	writers *memo.Cache[map[string]bool]
	heads   *memo.Cache[*headIndex]
	large   *memo.Cache[bool]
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
	f := &backEnd{writers: memo.New[map[string]bool](), heads: memo.New[*headIndex](), large: memo.New[bool]()}
	f.API = rest.New(c, f)
	return f, nil
}

func (f *backEnd) IsTrusted(ctx context.Context, r forge.Repo, t *rest.Text) bool {
	if t.OriginalAuthor != "" {
		return false
	}
	if strings.EqualFold(t.User.Login, r.Owner) {
		return true
	}
	writers, _ := f.writersOf(ctx, r) // With no answer, nobody is trusted.
	return writers[t.User.Login]
}

// writersOf returns the logins with write access. A refusal is cached too: a token with only read:issue would otherwise ask on every read.
func (f *backEnd) writersOf(ctx context.Context, r forge.Repo) (map[string]bool, error) {
	return f.writers.Get(ctx, r, func(ctx context.Context) (map[string]bool, time.Duration, error) {
		start := time.Now()
		logins, err := f.Assignees(ctx, r)
		if err != nil && !transport.IsClientError(err) {
			return nil, time.Since(start) + time.Second, err
		}
		writers := make(map[string]bool, len(logins))
		for _, login := range logins {
			writers[login] = true
		}
		return writers, writersLifetime, err
	})
}

func (*backEnd) LabelRefs(labels []*pb.Label) any {
	return rest.Map(labels, func(l **pb.Label) int64 { return (*l).GetId() })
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
	large, _ := f.large.Get(ctx, forge.Repo{As: as}, func(ctx context.Context) (bool, time.Duration, error) {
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
	q := transport.Get(r, "the list of issues", "/issues").WithQuery("type", "issues", "state", cmp.Or(filter.State, "open"),
		"q", filter.Query, "labels", rest.LabelFilter(filter.Labels), "assigned_by", filter.Assignee, "since", rest.FormatTime(filter.Since))
	if filter.Assignee != "" {
		q.What = "assignee " + filter.Assignee // An unknown one is a 404.
	}
	found, err := transport.ListPage[rest.Issue](ctx, f.Client, q, page)
	return f.IssuePage(ctx, r, found, filter.Labels), err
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
		return f.BranchProtected(ctx, transport.Get(r, "branch "+branch, "/branches/"+escapePath(branch)))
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
