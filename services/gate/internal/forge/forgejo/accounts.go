package forgejo

import (
	"context"
	"net/url"
	"strings"
	"time"

	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

func (f *backEnd) Vet(ctx context.Context, r forge.Repo, texts ...*rest.Text) {
	for _, t := range texts {
		t.Trusted = t.OriginalAuthor == "" && (strings.EqualFold(t.User.Login, r.Owner) || f.isWriter(ctx, r, t.User.Login))
	}
}

func (f *backEnd) isWriter(ctx context.Context, r forge.Repo, login string) bool {
	writers, _ := f.writersOf(ctx, r) // With no answer, nobody is trusted.
	return writers[login]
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
		return writers, rest.TrustLifetime, err
	})
}

// Address needs the scope read:user. The forge tells users their own address even if they hide it, and a commit would publish that.
func (f *backEnd) Address(ctx context.Context, r forge.Repo) (string, error) {
	return f.addresses.Get(ctx, r.As, rest.ForAWhile(func(ctx context.Context) (string, error) {
		var user struct {
			Login, Email string
			Hidden       bool `json:"hide_email"`
		}
		for _, path := range []string{"/user", "/user/settings"} {
			if err := f.Call(ctx, transport.GetGlobal(r.As, "the token's user", path), &user); err != nil {
				return "", err
			}
		}
		site, err := url.Parse(f.WebURL())
		if err != nil || !user.Hidden {
			return user.Email, err
		}
		return strings.ToLower(user.Login) + "@noreply." + site.Hostname(), nil
	}))
}
