package forge

import (
	"context"
	"crypto/rsa"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"forgegate/services/gate/internal/fault"
)

// tokenMargin is how long before its end an installation's token is replaced: enough for a long clone.
const tokenMargin = 10 * time.Minute

// app makes the gate a GitHub App. Each of its tokens opens one repository only.
type app struct {
	*client
	id     int64
	key    *rsa.PrivateKey
	tokens *memo[Credential]
}

func newApp(c *client, cfg Config) (*app, error) {
	if cfg.AppID <= 0 || cfg.AppKey == "" {
		return nil, fault.Invalid("a GitHub App needs both its id and its private key")
	}
	// A key in an environment variable often has \n in place of line ends.
	text := strings.ReplaceAll(strings.TrimPrefix(string(cfg.AppKey), "\ufeff"), `\n`, "\n")
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(text))
	if err != nil {
		return nil, fault.Invalid("the GitHub App's key is not an RSA private key in PEM form: use the .pem file that GitHub gave you")
	}
	return &app{client: c, id: cfg.AppID, key: key, tokens: newMemo[Credential]()}, nil
}

// signed makes q a request by the App itself.
func (a *app) signed(q request) (request, error) {
	// GitHub allows ten minutes, and advises starting one early in case the clocks differ.
	start := time.Now().Add(-time.Minute)
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: fmt.Sprint(a.id), IssuedAt: jwt.NewNumericDate(start), ExpiresAt: jwt.NewNumericDate(start.Add(9 * time.Minute)),
	}).SignedString(a.key)
	if err != nil {
		return q, fmt.Errorf("sign as the GitHub App: %w", err)
	}
	q.token = Credential(token)
	return q, nil
}

func (a *app) ask(ctx context.Context, q request, out any) error {
	q, err := a.signed(q)
	if err != nil {
		return err
	}
	return a.call(ctx, q, out)
}

type installation struct {
	ID          int64             `json:"id"`
	Account     account           `json:"account"`
	Permissions map[string]string `json:"permissions"`
	SuspendedAt *time.Time        `json:"suspended_at"`
}

func (a *app) installation(ctx context.Context, r Repo) (found installation, err error) {
	err = a.ask(ctx, repoGet(r, "the App's installation", "/installation"), &found)
	if answered(err, http.StatusNotFound, "") {
		err = fault.NotFound("repository %s was not found, or the GitHub App is not installed on it", r)
	}
	return found, err
}

// Forget implements transport.AppTokens.
func (a *app) Forget(r Repo) { a.tokens.forget(r) }

// Token implements transport.AppTokens.
func (a *app) Token(ctx context.Context, r Repo) (Credential, error) {
	if r.Name == "" {
		return "", fault.Conflict("the gate is a GitHub App, which is no user: sign in as yourself for this")
	}
	return a.cached(ctx, r, func(ctx context.Context) (Credential, time.Duration, error) {
		found, err := a.installation(ctx, r)
		if err != nil {
			return "", 0, err
		}
		return a.mint(ctx, r, found.ID, object{"repositories": []string{r.Name}})
	})
}

func (a *app) cached(ctx context.Context, r Repo, mint func(context.Context) (Credential, time.Duration, error)) (Credential, error) {
	token, err := a.tokens.get(ctx, r, mint)
	if err != nil && ctx.Err() != nil {
		return "", a.gaveUp(ctx.Err())
	}
	return token, err
}

// mint makes a token and says for how long to use it. A spare token does no harm, so this is no write.
func (a *app) mint(ctx context.Context, r Repo, installation int64, limits object) (Credential, time.Duration, error) {
	q, err := a.signed(request{
		repo: r, method: http.MethodPost, path: "/app/installations/" + fmt.Sprint(installation) + "/access_tokens", body: limits, what: "a token for the App",
	})
	if err != nil {
		return "", 0, err
	}
	var made struct {
		Token   Credential `json:"token"`
		Expires time.Time  `json:"expires_at"`
	}
	header, err := a.do(ctx, q, &made)
	if err != nil {
		return "", 0, err
	}
	return made.Token, made.Expires.Sub(forgeTime(header)) - tokenMargin, nil
}

type installed struct {
	Repositories []repository `json:"repositories"`
}

func (i installed) List() []repository { return i.Repositories }

func installedRequest(as Credential) request {
	return get(as, "the list of repositories", "/installation/repositories")
}

// repos lists the repositories of all installations, with tokens that can read nothing else.
func (a *app) repos(ctx context.Context, page int) (Page[repository], error) {
	q, err := a.signed(get("", "the list of the App's installations", "/app/installations"))
	if err != nil {
		return Page[repository]{}, err
	}
	installations, err := all[installation](ctx, a.client, q)
	if err != nil {
		return Page[repository]{}, err
	}
	var found []repository
	for _, i := range installations {
		if i.SuspendedAt != nil {
			continue
		}
		q := installedRequest("")
		q.repo.Owner = strings.ToLower(i.Account.Login)
		q.token, err = a.cached(ctx, q.repo, func(ctx context.Context) (Credential, time.Duration, error) {
			return a.mint(ctx, q.repo, i.ID, object{"permissions": object{"metadata": "read"}})
		})
		if err != nil {
			return Page[repository]{}, err
		}
		more, err := allUntil[installed](ctx, a.client, q, nil)
		if err != nil {
			return Page[repository]{}, err
		}
		found = append(found, more...)
	}
	return cut(found, page), nil
}
