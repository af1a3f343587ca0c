package github

import (
	"context"
	"crypto/rsa"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/memo"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

// tokenMargin is how long before its expiry an installation's token is replaced: enough for a long clone.
const tokenMargin = 10 * time.Minute

// app makes the gate a GitHub App. Each of its tokens gives access to one repository only.
type app struct {
	*transport.Client
	id     int64
	key    *rsa.PrivateKey
	tokens *memo.Cache[forge.Repo, forge.Credential]
	slugs  *memo.Cache[int64, string]
}

func newApp(c *transport.Client, cfg forge.Config) (*app, error) {
	if cfg.AppID <= 0 || cfg.AppKey == "" {
		return nil, fault.Invalid("a GitHub App needs both its id and its private key")
	}
	// A key in an environment variable often has \n in place of line ends.
	text := strings.ReplaceAll(strings.TrimPrefix(string(cfg.AppKey), "\ufeff"), `\n`, "\n")
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(text))
	if err != nil {
		return nil, fault.Invalid("the GitHub App's key is not an RSA private key in PEM form: use the .pem file that GitHub gave you")
	}
	return &app{Client: c, id: cfg.AppID, key: key, tokens: memo.New[forge.Repo, forge.Credential](), slugs: memo.New[int64, string]()}, nil
}

// withJWT authenticates q as the App itself, rather than as an installation.
func (a *app) withJWT(q transport.Request) (transport.Request, error) {
	// GitHub allows ten minutes, and advises starting one early in case the clocks differ.
	start := time.Now().Add(-time.Minute)
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: fmt.Sprint(a.id), IssuedAt: jwt.NewNumericDate(start), ExpiresAt: jwt.NewNumericDate(start.Add(9 * time.Minute)),
	}).SignedString(a.key)
	if err != nil {
		return q, fmt.Errorf("sign as the GitHub App: %w", err)
	}
	q.Token = forge.Credential(token)
	return q, nil
}

func (a *app) callAsApp(ctx context.Context, q transport.Request, out any) error {
	q, err := a.withJWT(q)
	if err != nil {
		return err
	}
	return a.Call(ctx, q, out)
}

// slug returns the App's name in addresses and logins.
func (a *app) slug(ctx context.Context) (string, error) {
	var self struct{ Slug string }
	err := a.callAsApp(ctx, transport.GetGlobal("", "the App", "/app"), &self)
	return self.Slug, err
}

// login is the account that the App's installations act as.
func (a *app) login(ctx context.Context) (string, error) {
	slug, err := a.slugs.Get(ctx, a.id, rest.ForAWhile(a.slug))
	return slug + botSuffix, err
}

const botSuffix = "[bot]"

type installation struct {
	ID          int64             `json:"id"`
	Account     rest.User         `json:"account"`
	Permissions map[string]string `json:"permissions"`
	SuspendedAt *time.Time        `json:"suspended_at"`
}

func (a *app) installation(ctx context.Context, r forge.Repo) (found installation, err error) {
	err = a.callAsApp(ctx, transport.Get(r, "the App's installation", "/installation"), &found)
	if transport.HasStatus(err, http.StatusNotFound, "") {
		err = fault.NotFound("repository %s was not found, or the GitHub App is not installed on it", r)
	}
	return found, err
}

// Forget implements transport.AppTokens.
func (a *app) Forget(r forge.Repo) { a.tokens.Forget(r) }

// Token implements transport.AppTokens.
func (a *app) Token(ctx context.Context, r forge.Repo) (forge.Credential, error) {
	if r.Name == "" {
		return "", fault.Conflict("the gate is a GitHub App, which is no user: sign in as yourself for this")
	}
	return a.cachedToken(ctx, r, func(ctx context.Context) (forge.Credential, time.Duration, error) {
		found, err := a.installation(ctx, r)
		if err != nil {
			return "", 0, err
		}
		return a.mint(ctx, r, found.ID, object{"repositories": []string{r.Name}})
	})
}

func (a *app) cachedToken(ctx context.Context, r forge.Repo, mint func(context.Context) (forge.Credential, time.Duration, error)) (forge.Credential, error) {
	token, err := a.tokens.Get(ctx, r, mint)
	if err != nil && ctx.Err() != nil {
		return "", a.ContextError(ctx.Err())
	}
	return token, err
}

// mint creates a token and returns how long to use it. A spare token does no harm, so the request may be retried like a read.
func (a *app) mint(ctx context.Context, r forge.Repo, installation int64, limits object) (forge.Credential, time.Duration, error) {
	q, err := a.withJWT(transport.Request{
		Repo: r, Method: http.MethodPost, Path: "/app/installations/" + fmt.Sprint(installation) + "/access_tokens", Body: limits, What: "a token for the App",
	})
	if err != nil {
		return "", 0, err
	}
	var made struct {
		Token   forge.Credential `json:"token"`
		Expires time.Time        `json:"expires_at"`
	}
	header, err := a.Do(ctx, q, &made)
	if err != nil {
		return "", 0, err
	}
	return made.Token, made.Expires.Sub(transport.ServerTime(header)) - tokenMargin, nil
}

type installationRepos struct {
	Repositories []rest.Repository `json:"repositories"`
}

func (i installationRepos) List() []rest.Repository { return i.Repositories }

func installationReposRequest(as forge.Credential) transport.Request {
	return transport.GetGlobal(as, "the list of repositories", "/installation/repositories")
}

// repos lists the repositories of all installations, with tokens that can read nothing else.
func (a *app) repos(ctx context.Context, page int) (forge.Page[rest.Repository], error) {
	q, err := a.withJWT(transport.GetGlobal("", "the list of the App's installations", "/app/installations"))
	if err != nil {
		return forge.Page[rest.Repository]{}, err
	}
	installations, err := transport.ListAll[installation](ctx, a.Client, q)
	if err != nil {
		return forge.Page[rest.Repository]{}, err
	}
	var found []rest.Repository
	for _, i := range installations {
		if i.SuspendedAt != nil {
			continue
		}
		q := installationReposRequest("")
		q.Repo.Owner = strings.ToLower(i.Account.Login)
		q.Token, err = a.cachedToken(ctx, q.Repo, func(ctx context.Context) (forge.Credential, time.Duration, error) {
			return a.mint(ctx, q.Repo, i.ID, object{"permissions": object{"metadata": "read"}})
		})
		if err != nil {
			return forge.Page[rest.Repository]{}, err
		}
		more, err := transport.ListUntil[installationRepos](ctx, a.Client, q, nil)
		if err != nil {
			return forge.Page[rest.Repository]{}, err
		}
		found = append(found, more...)
	}
	return transport.Paginate(found, page), nil
}
