package github

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

// outsiderLifetime is how long a user who has gained write access may still count as untrusted.
// It is long, because a public repository has many authors and GitHub rations requests.
const outsiderLifetime = 5 * time.Minute

// Vet asks about each author whom GitHub does not call one of the repository's own: a private member looks like an outsider.
func (g *backEnd) Vet(ctx context.Context, r forge.Repo, texts ...*rest.Text) {
	var lookups errgroup.Group
	lookups.SetLimit(10)
	for _, t := range texts {
		t.Trusted = slices.Contains([]string{"OWNER", "MEMBER", "COLLABORATOR"}, t.Association)
		if !t.Trusted && t.User.Login != "" {
			lookups.Go(func() error {
				t.Trusted = g.isWriter(ctx, collaborator{r, t.User.Login})
				return nil
			})
		}
	}
	_ = lookups.Wait() // They never fail.
}

type collaborator struct {
	repo  forge.Repo
	login string
}

// isWriter is false if GitHub gives no answer. Of the Apps, only the gate's own is known.
func (g *backEnd) isWriter(ctx context.Context, c collaborator) bool {
	if strings.HasSuffix(c.login, botSuffix) {
		if g.app == nil {
			return false
		}
		own, _ := g.app.login(ctx)
		return c.login == own
	}
	writer, _ := g.writers.Get(ctx, c, func(ctx context.Context) (bool, time.Duration, error) {
		switch has, err := g.permission(ctx, c); {
		case err != nil:
			return false, 0, err
		case has.writes():
			return true, rest.TrustLifetime, nil
		}
		return false, outsiderLifetime, nil
	})
	return writer
}

func (g *backEnd) Writes(ctx context.Context, r forge.Repo, login string) (bool, error) {
	if strings.HasSuffix(login, botSuffix) {
		return g.isWriter(ctx, collaborator{r, login}), nil
	}
	has, err := g.permission(ctx, collaborator{r, login})
	return has.writes(), err
}

// A permission is "admin", "write", "read" or "none", or empty if GitHub does not tell.
type permission string

func (p permission) writes() bool { return p == "write" || p == "admin" }

func (g *backEnd) permission(ctx context.Context, c collaborator) (permission, error) {
	var access struct{ Permission permission }
	err := g.Call(ctx, transport.Get(c.repo, "an author's permission", "/collaborators/"+transport.Escape(c.login)+"/permission"), &access)
	if transport.IsClientError(err) {
		return "", nil
	}
	return access.Permission, err
}

// Address is the one on the account's public profile, or else GitHub's no-reply address for it.
func (g *backEnd) Address(ctx context.Context, r forge.Repo) (string, error) {
	return g.addresses.Get(ctx, r.As, rest.ForAWhile(func(ctx context.Context) (string, error) {
		q := transport.GetGlobal(r.As, "the token's user", "/user")
		if r.As == "" && g.app != nil {
			login, err := g.app.login(ctx)
			if err != nil {
				return "", err
			}
			q.Repo, q.Path = r, "/users/"+transport.Escape(login)
		}
		var user struct {
			forge.Account
			Email string
		}
		if err := g.Call(ctx, q, &user); err != nil {
			return "", err
		}
		site, err := url.Parse(g.WebURL())
		if err != nil {
			return "", err
		}
		return cmp.Or(user.Email, fmt.Sprintf("%d+%s@users.noreply.%s", user.ID, user.Login, site.Hostname())), nil
	}))
}
