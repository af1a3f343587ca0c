package oauth_test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
)

// callback is never requested: the tests' browsers follow no redirect by themselves.
const callback = "https://app.example/callback"

type reply struct {
	*http.Response
	text string
	json obj
}

func (r reply) field(name string) string { text, _ := r.json[name].(string); return text }
func (r reply) location() string         { return r.Header.Get("Location") }

// query is that of the address to which the reply redirects.
func (r reply) query() url.Values {
	u, _ := url.Parse(r.location())
	return u.Query()
}

func (r reply) refused(t *testing.T, status int, code string) {
	t.Helper()
	require.Equal(t, []any{status, code}, []any{r.StatusCode, r.field("error")}, r.text)
}

func send(t *testing.T, client *http.Client, method, address, body string, headers ...string) reply {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	response, err := client.Do(req)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	r := reply{Response: response, text: string(text)}
	_ = json.Unmarshal(text, &r.json) // Pages are not JSON.
	return r
}

// form sets pairs of name and value. An empty value removes its name.
func form(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if values.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			values.Del(pairs[i])
		}
	}
	return values.Encode()
}

// browser keeps cookies. token is what its person pastes on the consent page.
type browser struct {
	*world
	http  *http.Client
	token string
}

func (w *world) browser(token string) *browser {
	jar, err := cookiejar.New(nil)
	require.NoError(w.t, err)
	return &browser{w, &http.Client{Transport: w.transport, Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, token}
}

func (w *world) person(name string) *browser { return w.browser(w.token(name, "person")) }

func (b *browser) get(address string) reply { return send(b.t, b.http, http.MethodGet, address, "") }

func (b *browser) consent(flow string, pairs ...string) reply {
	pairs = append([]string{"flow", flow, "answer", "allow", "agent", "Codex", "token", b.token}, pairs...)
	return send(b.t, b.http, http.MethodPost, b.url+"/oauth/consent", form(pairs...))
}

// follow goes to the forge and back, and stops at any other redirect.
func (b *browser) follow(r reply) reply {
	for strings.Contains(r.location(), "/login/oauth/authorize?") || strings.HasPrefix(r.location(), b.url+"/oauth/callback?") {
		r = b.get(r.location())
	}
	return r
}

// client is an OAuth client.
type client struct {
	*world
	id, secret, redirect, verifier string
	// route, if set, takes the place of the world's transport.
	route http.RoundTripper
}

func (w *world) register(metadata obj, headers ...string) reply {
	body, err := json.Marshal(metadata)
	require.NoError(w.t, err)
	return send(w.t, w.plain(), http.MethodPost, w.url+"/oauth/register", string(body), append(headers, "Content-Type", "application/json")...)
}

func (w *world) client(redirect string) *client {
	made := w.register(obj{"client_name": "Claude <b>\u202e", "redirect_uris": []string{redirect}, "token_endpoint_auth_method": "none"})
	require.Equal(w.t, http.StatusCreated, made.StatusCode, made.text)
	return &client{world: w, id: made.field("client_id"), redirect: redirect, verifier: oauth2.GenerateVerifier()}
}

func (c *client) ask(b *browser, pairs ...string) reply { return b.get(c.request(pairs...)) }

// request is the address to which the client sends its person.
func (c *client) request(pairs ...string) string {
	return c.url + "/oauth/authorize?" + form(append([]string{
		"response_type", "code", "client_id", c.id, "redirect_uri", c.redirect, "state", "a b&c", "resource", c.url + "/mcp",
		"code_challenge", oauth2.S256ChallengeFromVerifier(c.verifier), "code_challenge_method", "S256",
	}, pairs...)...)
}

func (c *client) flow(b *browser, pairs ...string) string {
	c.t.Helper()
	asked := c.ask(b, pairs...)
	require.NotEmpty(c.t, asked.query().Get("flow"), asked.location()+asked.text)
	return asked.query().Get("flow")
}

func (c *client) code(b *browser, pairs ...string) string {
	c.t.Helper()
	back := b.follow(b.consent(c.flow(b, pairs...)))
	require.True(c.t, strings.HasPrefix(back.location(), c.redirect), back.location()+back.text)
	require.Equal(c.t, []string{c.url, "a b&c"}, []string{back.query().Get("iss"), back.query().Get("state")})
	return back.query().Get("code")
}

func (c *client) post(path string, pairs ...string) reply {
	return send(c.t, &http.Client{Transport: cmp.Or(c.route, c.transport)}, http.MethodPost, c.url+path, form(append([]string{"client_id", c.id, "client_secret", c.secret}, pairs...)...))
}

func (c *client) redeem(code string, pairs ...string) reply {
	return c.post("/oauth/token", append([]string{"grant_type", "authorization_code", "code", code, "redirect_uri", c.redirect, "code_verifier", c.verifier}, pairs...)...)
}

func (c *client) refresh(token string, pairs ...string) reply {
	return c.post("/oauth/token", append([]string{"grant_type", "refresh_token", "refresh_token", token}, pairs...)...)
}

type tokens struct{ access, refresh string }

func (r reply) tokens(t *testing.T) tokens {
	t.Helper()
	require.Equal(t, http.StatusOK, r.StatusCode, r.text)
	require.Equal(t, "no-store", r.Header.Get("Cache-Control"))
	return tokens{r.field("access_token"), r.field("refresh_token")}
}

func (c *client) connect(b *browser, pairs ...string) tokens {
	c.t.Helper()
	return c.redeem(c.code(b, pairs...)).tokens(c.t)
}
