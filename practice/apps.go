package practice

import (
	"cmp"
	"crypto/rsa"
	"maps"
	"net/http"
	"slices"
	"time"
)

// An App is a GitHub App that every owner has installed.
type App struct {
	ID int64
	// Slug names the App. Its installations act as Slug[bot].
	Slug string
	// Key checks the App's signed tokens.
	Key *rsa.PublicKey
	// Permissions are what its installations have granted.
	Permissions Permissions
	// TokenLife is how long an installation token lasts; an hour unless set.
	TokenLife time.Duration
}

// SetApp installs the forge's one App.
func (f *Forge) SetApp(app App) {
	f.mu.Lock()
	defer f.mu.Unlock()
	app.Permissions = maps.Collect(maps.All(app.Permissions))
	app.Permissions["metadata"] = "read"
	f.app = &app
}

func (c *call) renderApp(id int64, slug string) object {
	home := c.URL + "/apps/" + slug
	return entity(id, home, home, fill(object{
		"slug": slug, "name": slug, "owner": c.renderUser(slug), "description": nil, "external_url": home,
		"permissions": object{}, "events": []string{},
	}, epoch, "created_at updated_at"))
}

func (c *call) getApp() answer { return ok(c.renderApp(c.app.ID, c.app.Slug)) }

func (c *call) listInstallationRepos() answer {
	if c.token.kind != installation {
		return failure(http.StatusForbidden, "You must authenticate with an installation access token")
	}
	repos := c.memberRepos()
	return ok(object{"total_count": len(repos), "repositories": page(c, repos, c.renderRepo)})
}

// renderInstallation gives an owner's installation the owner's own id.
func (c *call) renderInstallation(owner string) object {
	// The API description asks of this account the fields of both a user and an enterprise.
	account := fill(fill(c.renderUser(owner), owner, "name slug"), nil, "created_at updated_at")
	o := object{
		"app_id": c.app.ID, "app_slug": c.app.Slug, "account": account, "events": []string{},
		"target_type": "User", "repository_selection": "all", "html_url": c.URL + "/apps/" + c.app.Slug,
		"permissions": c.app.Permissions,
	}
	fill(o, c.accountID(owner), "id target_id")
	fill(o, nil, "single_file_name suspended_by suspended_at")
	fill(o, epoch, "created_at updated_at")
	return withLinks(o, c.APIURL+"/installation", "access_tokens repositories")
}

func (c *call) getInstallation() answer { return ok(c.renderInstallation(c.repo.seed.Owner)) }

func (c *call) listInstallations() answer {
	owners := each(c.repos, func(r *Repository) string { return r.seed.Owner })
	slices.Sort(owners)
	return ok(page(c, slices.Compact(owners), c.renderInstallation))
}

func (c *call) createInstallationToken() answer {
	var in struct {
		Repositories []string
		Permissions  Permissions
	}
	if len(c.body) > 0 && !c.decode(&in) {
		return malformed()
	}
	owned := where(c.repos, func(r *Repository) bool { return c.accountID(r.seed.Owner) == c.number("id") })
	if owned == nil {
		return notFound()
	}
	names := each(owned, (*Repository).FullName)
	if len(in.Repositories) > 0 {
		names = each(in.Repositories, func(name string) string { return owned[0].seed.Owner + "/" + name })
	}
	if slices.ContainsFunc(names, func(name string) bool { return c.find(name) == nil }) {
		return invalid("There is at least one repository that does not exist or is not accessible to the parent installation.")
	}
	token := Token{Login: c.app.Slug + "[bot]", Repos: names, Permissions: c.app.Permissions, kind: installation}
	token.expires = now().Add(cmp.Or(c.app.TokenLife, time.Hour))
	if in.Permissions != nil {
		token.Permissions = in.Permissions
	}
	return created(object{"token": c.issueToken("ghs_", token), "expires_at": token.expires})
}
