package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/store"
)

const forgeTimeout = 15 * time.Second

// errWithdrawn is a person's token that the forge will not honour again.
var errWithdrawn = fault.Conflict("the forge no longer accepts your sign-in")

// upstream is the forge at which people sign in. There the gate is an OAuth client.
type upstream struct {
	*facts.Forge
	host   string
	app    oauth2.Config
	client *http.Client
}

func newUpstream(cfg Config, f *facts.Forge, own forge.Config, callback string) (*upstream, error) {
	web, err := url.Parse(f.WebURL())
	if err != nil {
		return nil, err
	}
	u := &upstream{Forge: f, host: web.Host, client: f.HTTPClient(forgeTimeout), app: oauth2.Config{
		ClientID: strings.TrimSpace(cfg.ClientID), ClientSecret: strings.TrimSpace(string(cfg.ClientSecret)), RedirectURL: callback,
		Scopes: []string{"read:user", "read:organization", "write:repository", "write:issue"},
		// Left to guess the style, the library would send a refused refresh token a second time.
		Endpoint: oauth2.Endpoint{
			AuthURL: web.String() + "/login/oauth/authorize", TokenURL: web.String() + "/login/oauth/access_token", AuthStyle: oauth2.AuthStyleInParams,
		},
	}}
	if strings.EqualFold(own.Kind, "github") {
		u.app.Scopes = []string{"read:org", "repo", "workflow"}
	}
	if cfg.UseGateToken {
		u.app.Scopes = slices.DeleteFunc(u.app.Scopes, func(scope string) bool { return !strings.HasPrefix(scope, "read:") })
	}
	return u, nil
}

// forgeToken is a person's token. It holds plain strings, to be sealed, so it must never be printed.
type forgeToken struct {
	Access, Refresh string
	// Life is zero for a token that does not expire.
	Life time.Duration
	// Got is set when it is sealed.
	Got time.Time
}

func (t forgeToken) access() forge.Credential { return forge.Credential(t.Access) }

func (u *upstream) exchange(ctx context.Context, code, verifier string) (forgeToken, error) {
	token, err := u.received(u.app.Exchange(context.WithValue(ctx, oauth2.HTTPClient, u.client), code, oauth2.VerifierOption(verifier)))
	if errors.Is(err, errWithdrawn) {
		err = fault.Invalid("%s refused the sign-in: start again, and if that fails too, have the gate's client id and secret checked", u.host)
	}
	return token, err
}

func (u *upstream) refresh(ctx context.Context, old forgeToken) (forgeToken, error) {
	return u.received(u.app.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, u.client), &oauth2.Token{RefreshToken: old.Refresh}).Token())
}

// received leaves the forge's own text out of errors, since it may quote a secret.
func (u *upstream) received(token *oauth2.Token, err error) (forgeToken, error) {
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case refused && slices.Contains([]string{"invalid_grant", "unauthorized_client", "bad_refresh_token", "bad_verification_code"}, refusal.ErrorCode):
		return forgeToken{}, errWithdrawn
	case refused && refusal.ErrorCode != "":
		return forgeToken{}, fault.Conflict("%s gave the gate no token (%.60q): have the gate's client id and secret checked", u.host, refusal.ErrorCode)
	case err != nil:
		return forgeToken{}, u.silent()
	}
	got := forgeToken{Access: token.AccessToken, Refresh: token.RefreshToken}
	if !token.Expiry.IsZero() {
		got.Life = time.Until(token.Expiry)
	}
	return got, nil
}

func (u *upstream) silent() error {
	return fault.Later(5*time.Second, "%s does not answer the gate's sign-in request", u.host)
}

// owner is a person's caller id. It has the account's number, because a login that is given up can be taken by another.
func (u *upstream) owner(a forge.Account) string {
	return fmt.Sprintf("%s%s#%d", store.PersonPrefix(u.Name), strings.ToLower(a.Login), a.ID)
}

// signedIn reports whether the owner signed in here, and this is the named forge.
func (u *upstream) signedIn(owner, forgeName string) bool {
	return forgeName == u.Name && strings.HasPrefix(owner, "person:"+u.Name+"/")
}
