package practice

import (
	"crypto/rand"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

type tokenKind int

const (
	personal tokenKind = iota
	appItself
	installation
)

// A Token says who acts on the forge, and where.
type Token struct {
	Login string
	// Repos lists, as owner/name, where the user has push access. Nil means everywhere. Elsewhere a
	// private repository is not found, and a public one silently drops labels and assignees.
	Repos []string
	// Teams lists the user's teams, as organisation/slug.
	Teams []string
	// ReadOnly refuses every write.
	ReadOnly bool
	// Concealed makes the user a private member, whose texts look like an outsider's.
	Concealed bool
	// Scopes are those of a classic token; "repo, workflow" unless set.
	Scopes string
	// Permissions make it a fine-grained token.
	Permissions Permissions
	// Email is the address on the user's public profile.
	Email string

	kind    tokenKind
	expires time.Time
}

func (t *Token) member(r *Repository) bool {
	return t.Repos == nil || slices.ContainsFunc(t.Repos, r.isCalled)
}
func (t *Token) reads(r *Repository) bool  { return !r.seed.Private || t.member(r) }
func (t *Token) pushes(r *Repository) bool { return !t.ReadOnly && t.member(r) }

// AddUser makes a user with push access everywhere, and returns a token.
func (f *Forge) AddUser(login string) string { return f.AddToken(Token{Login: login}) }

// AddToken makes a personal token, and its user if new, and returns the secret.
func (f *Forge) AddToken(token Token) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if token.Permissions != nil {
		return f.issueToken("github_pat_", token)
	}
	return f.issueToken("ghp_", token)
}

// Revoke makes a token worthless, as expiry does.
func (f *Forge) Revoke(secret string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.tokens, secret)
}

func (f *Forge) issueToken(prefix string, token Token) string {
	secret := prefix + (rand.Text() + rand.Text())[:36]
	f.tokens[secret] = &token
	return secret
}

func (f *Forge) authenticate(secret string) *Token {
	if token := f.tokens[secret]; token != nil && (token.expires.IsZero() || time.Now().Before(token.expires)) {
		return token
	}
	if f.app == nil {
		return nil
	}
	var claims jwt.RegisteredClaims
	key := func(*jwt.Token) (any, error) { return f.app.Key, nil }
	if _, err := jwt.ParseWithClaims(secret, &claims, key); err != nil || claims.Issuer != strconv.FormatInt(f.app.ID, 10) {
		return nil
	}
	return &Token{kind: appItself}
}

// users lists the logins that have a personal token with push access to a repository.
func (f *Forge) users(r *Repository) []string {
	var logins []string
	for _, token := range f.tokens {
		if token.kind == personal && token.member(r) {
			logins = append(logins, token.Login)
		}
	}
	slices.Sort(logins)
	return slices.Compact(logins)
}

func (f *Forge) conceals(login string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(f.tokens)), func(t *Token) bool { return t.Concealed && t.Login == login })
}

func (f *Forge) accountID(login string) int64 {
	if f.accounts[login] == 0 {
		f.accounts[login] = f.nextID()
	}
	return f.accounts[login]
}

func (f *Forge) renderUser(login string) object {
	self := f.APIURL + "/users/" + url.PathEscape(login)
	user := object{"login": login, "type": "User", "site_admin": false, "gravatar_id": ""}
	if strings.HasSuffix(login, "[bot]") {
		user["type"] = "Bot"
	}
	withLinks(user, self, "avatar events followers following gists organizations received_events repos starred subscriptions")
	return entity(f.accountID(login), self, f.URL+"/"+url.PathEscape(login), user)
}

func (c *call) getUser() answer {
	if c.token.kind != personal {
		return failure(http.StatusForbidden, "Resource not accessible by integration")
	}
	return ok(fill(c.renderProfile(c.token.Login), orNull(c.token.Email), "email"))
}

func (c *call) getProfile() answer { return ok(c.renderProfile(c.value("name"))) }

func (c *call) renderProfile(login string) object {
	user := fill(c.renderUser(login), nil, "bio blog company email hireable location name")
	fill(user, 0, "followers following public_gists public_repos")
	return fill(user, epoch, "created_at updated_at")
}

func (c *call) getPermission() answer {
	login, permission := c.value("name"), "read"
	for _, token := range c.tokens {
		if token.Login == login && token.pushes(c.repo) {
			permission = "write"
		}
	}
	if login == c.repo.seed.Owner {
		permission = "admin"
	}
	return ok(object{"permission": permission, "role_name": permission, "user": fill(c.renderUser(login), permission, "role_name")})
}

func (c *call) memberRepos() []*Repository { return where(c.repos, c.token.member) }

func (c *call) listUserRepos() answer {
	if c.token.kind != personal {
		return failure(http.StatusForbidden, "Resource not accessible by integration")
	}
	return ok(page(c, c.memberRepos(), c.renderRepo))
}

func (c *call) listOrganisations() answer {
	names := each(c.token.Teams, path.Dir)
	slices.Sort(names)
	return ok(page(c, slices.Compact(names), c.renderOrganisation))
}

func (c *call) renderOrganisation(login string) object {
	o := fill(c.renderUser(login), nil, "description archived_at")
	o["type"] = "Organization"
	fill(o, 0, "followers following public_gists public_repos")
	fill(o, false, "has_organization_projects has_repository_projects")
	fill(o, epoch, "created_at updated_at")
	return withLinks(o, c.APIURL+"/orgs/"+login, "hooks issues members public_members")
}

func (c *call) listTeams() answer {
	return ok(page(c, c.token.Teams, func(name string) object {
		self := c.APIURL + "/orgs/" + path.Dir(name) + "/teams/" + path.Base(name)
		o := object{"organization": c.renderOrganisation(path.Dir(name)), "description": nil, "permission": "pull", "type": "organization"}
		fill(o, path.Base(name), "name slug")
		fill(o, 0, "members_count repos_count")
		fill(o, epoch, "created_at updated_at")
		return entity(c.accountID(name), self, self, withLinks(o, self, "members repositories"))
	}))
}
