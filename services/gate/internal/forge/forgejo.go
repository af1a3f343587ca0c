package forge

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
)

const (
	// writersLife is for how long somebody who has lost write access may still count as trusted.
	writersLife = 30 * time.Second
	// crowd is the number of repositories above which a forge is taken to be a public one.
	crowd = 2000
)

// forgejo is the back end for Forgejo and Gitea.
type forgejo struct {
	*shared
	writers *memo[map[string]bool]
	heads   *memo[*headIndex]
	crowded *memo[bool]
}

// openForgejo returns the back end for cfg. It makes no request.
func openForgejo(cfg Config) (Forge, error) {
	address, err := parseAddress(cfg.URL)
	if err != nil {
		return nil, err
	}
	if cfg.AppID != 0 || cfg.AppKey != "" {
		return nil, fault.Invalid("only GitHub has Apps: give Forgejo or Gitea a token")
	}
	web := strings.TrimSuffix(address.String(), "/api/v1")
	c, err := newClient(cfg, Options{
		APIURL:            web + "/api/v1",
		WebURL:            web,
		URLHint:           "the address of its home page, with the sub-path if it has one",
		AuthScheme:        "token",
		PageSizeParameter: "limit",
	})
	if err != nil {
		return nil, err
	}
	f := &forgejo{writers: newMemo[map[string]bool](), heads: newMemo[*headIndex](), crowded: newMemo[bool]()}
	f.shared = newShared(c, f)
	return f, nil
}

func (f *forgejo) trusts(ctx context.Context, r Repo, t *text) bool {
	if t.OriginalAuthor != "" {
		return false
	}
	if strings.EqualFold(t.User.Login, r.Owner) {
		return true
	}
	// A failure is kept too: a token with only read:issue would otherwise ask on every read.
	writers, _ := f.writers.get(ctx, r, func(ctx context.Context) (map[string]bool, time.Duration, error) {
		logins, err := f.Assignees(ctx, r)
		writers := make(map[string]bool, len(logins))
		for _, login := range logins {
			writers[login] = true
		}
		return writers, writersLife, err
	})
	return writers[t.User.Login]
}

func (*forgejo) labelRefs(labels []*pb.Label) any {
	return convert(labels, func(l **pb.Label) int64 { return (*l).GetId() })
}

type repoSearch struct {
	Data []repository `json:"data"`
}

func (s repoSearch) List() []repository { return s.Data }

// Repos searches, because /user/repos needs the scope read:user. A search also finds every
// stranger's public repository, so on a crowded forge that scope is used if the token has it.
func (f *forgejo) Repos(ctx context.Context, as Credential, page int) (Page[*pb.Repo], error) {
	const what = "the list of repositories"
	search := get(as, what, "/repos/search")
	crowded, _ := f.crowded.get(ctx, Repo{As: as}, func(ctx context.Context) (bool, time.Duration, error) {
		header, err := f.do(ctx, search.with("limit", "1"), nil)
		total, _ := strconv.Atoi(header.Get("X-Total-Count"))
		return total > crowd, time.Minute, err
	})
	if crowded {
		own, err := onePage[repository](ctx, f.client, get(as, what, "/user/repos"), page)
		if !answered(err, http.StatusForbidden, "") {
			return repos(own), err
		}
	}
	found, err := fetch[repoSearch](ctx, f.client, search, page, -1)
	return repos(found), err
}

func (f *forgejo) Labels(ctx context.Context, r Repo) ([]*pb.Label, error) {
	labels, err := f.shared.Labels(ctx, r)
	if err != nil {
		return nil, err
	}
	// 404 if the owner is a person, and 403 without the scope read:organization.
	common, err := all[label](ctx, f.client, get(r.As, "the list of labels of "+r.Owner, "/orgs/"+segment(r.Owner)+"/labels"))
	if err != nil && !answered(err, http.StatusNotFound, "") && !answered(err, http.StatusForbidden, "") {
		return nil, err
	}
	return append(labels, convert(common, (*label).proto)...), nil
}

func (f *forgejo) Issues(ctx context.Context, r Repo, filter IssueFilter, page int) (Page[*pb.Issue], error) {
	q := repoGet(r, "the list of issues", "/issues").with("type", "issues", "state", cmp.Or(filter.State, "open"),
		"q", filter.Query, "labels", labelList(filter.Labels), "assigned_by", filter.Assignee, "since", timeParameter(filter.Since))
	if filter.Assignee != "" {
		q.what = "assignee " + filter.Assignee // An unknown one is a 404.
	}
	found, err := onePage[issue](ctx, f.client, q, page)
	return f.issues(ctx, r, found, filter.Labels), err
}

// Comments cuts the pages itself, because the forge sends them all at once.
func (f *forgejo) Comments(ctx context.Context, r Repo, number int32, page int) (Page[*pb.Comment], error) {
	comments, err := all[text](ctx, f.client, issueRequest(r, number, "/comments"))
	// Older versions answer 500 if there is no such issue.
	if answered(err, http.StatusInternalServerError, "") {
		if _, missing := f.Issue(ctx, r, number); fault.Is(missing, codes.NotFound) {
			err = missing
		}
	}
	return f.comments(ctx, r, cut(comments, page)), err
}

func (f *forgejo) Protected(ctx context.Context, r Repo, branch string, exists bool) (bool, error) {
	if exists {
		return f.branchProtected(ctx, repoGet(r, "branch "+branch, "/branches/"+segments(branch)))
	}
	rules, err := f.protections(ctx, r)
	if answered(err, http.StatusForbidden, "") {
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

func (f *forgejo) protections(ctx context.Context, r Repo) ([]protection, error) {
	return all[protection](ctx, f.client, repoGet(r, "the list of branch protections", "/branch_protections"))
}

// segments escapes a name whose slashes the forge wants to see.
func segments(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = segment(part)
	}
	return strings.Join(parts, "/")
}
