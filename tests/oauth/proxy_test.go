package oauth_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/fair"
	"forgegate/gateways/console"
	"forgegate/gateways/mcp"
	"forgegate/gateways/oauth"
	"forgegate/gateways/relay"
	"forgegate/practice"
	"forgegate/services/gate"
	"forgegate/tests/rig"
	"forgegate/tests/rig/chromium"
)

const site = "gate.example.com"

var caddyfile = regexp.MustCompile("(?s)```caddyfile\n(.*?)```")

// proxied is two replicas on PostgreSQL behind the manual's Caddyfile. People sign in at the practice forge.
type proxied struct {
	github
	caddy    *rig.CaddyServer
	replicas []*replica
}

// replica is a gate's gateways, as `forgegate serve` mounts them.
type replica struct {
	*httptest.Server
	// signIns counts its requests for /oauth/.
	signIns atomic.Int32
}

func newProxied(t *testing.T) proxied {
	t.Parallel()
	p := proxied{github: newGitHub(t, onPostgres, func(w *world) {
		w.url = "https://" + site
		w.config.PublicURL, w.config.SignIn.Resources = w.url, nil
	})}
	p.forge.SetOAuthApp(practice.OAuthApp{ID: "the-app", Secret: "the app's secret", Callback: p.url + "/oauth/callback"})
	config := caddyfile.FindStringSubmatch(p.read(filepath.Join(rig.Root(), "docs", "deployment.md")))[1]
	for i, g := range p.gates {
		r, name := p.mount(g), fmt.Sprintf("gate-%d.internal:8470", i+1)
		require.Contains(t, config, name)
		config, p.replicas = strings.Replace(config, name, r.Listener.Addr().String(), 1), append(p.replicas, r)
	}
	p.caddy = rig.Caddy(t, site, config)
	p.transport = p.caddy.From("127.0.0.2")
	return p
}

func (p proxied) mount(g *gate.Gate) *replica {
	g.Start()
	r, mux, signIn := &replica{}, http.NewServeMux(), oauth.Handler(g.Conn(), p.url)
	mux.Handle("/", console.Handler(g.Conn(), console.Options{PublicURL: p.url}))
	mux.Handle("/mcp", mcp.Handler(g.Conn(), relay.NewDoor(fair.DefaultBudget, nil), mcp.Options{PublicURL: p.url, OAuth: true}))
	mux.Handle("/readyz", relay.Health(g.Conn()))
	mux.Handle("/.well-known/", signIn)
	mux.HandleFunc("/metrics", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/oauth/", func(w http.ResponseWriter, request *http.Request) {
		r.signIns.Add(1)
		signIn.ServeHTTP(w, request)
	})
	r.Server = httptest.NewServer(relay.Paced(fair.Patience, mux))
	p.t.Cleanup(r.Close)
	require.Eventually(p.t, func() bool {
		return send(p.t, http.DefaultClient, http.MethodGet, r.URL+"/readyz", "").StatusCode == http.StatusOK
	}, eventually, poll)
	return r
}

func TestAClientBehindCaddy(t *testing.T) {
	p := newProxied(t)
	ann, c := p.user(practice.Token{Login: "ann"}), p.client(callback)
	assert.Contains(t, p.listTools(p.url, "").Header.Get("WWW-Authenticate"), `"https://`+site+`/.well-known/oauth-protected-resource/mcp"`)
	assert.Equal(t, p.url+"/mcp", ann.get(p.url+"/.well-known/oauth-protected-resource/mcp").field("resource"))
	assert.Equal(t, http.StatusNotFound, ann.get(p.url+"/metrics").StatusCode)
	idle, tunnelled, lapsing := c.connect(ann), c.connect(ann), c.connect(ann)
	p.works(idle.access)
	for _, r := range p.replicas {
		assert.Positive(t, r.signIns.Load())
	}

	// A client refreshes only after a 401, which must get past the proxy while a large call is still being sent.
	p.pass(61 * time.Minute)
	p.dead(idle.access)
	for range 20 {
		r := send(t, p.plain(), http.MethodPost, p.url+"/mcp", strings.Repeat(" ", 4<<20), "Authorization", "Bearer "+idle.access, "Content-Type", "application/json")
		require.Equal(t, http.StatusUnauthorized, r.StatusCode)
	}

	beside := c.by(p.caddy.From("127.0.0.1"))
	busy, throughTunnel := c.refresh(idle.refresh).tokens(t), beside.refresh(tunnelled.refresh).tokens(t)
	p.pass(2 * time.Minute)
	for range p.replicas {
		c.refresh(idle.refresh).invalidGrant(t)
	}
	p.works(busy.access)
	c.by(forwarding{"127.0.0.2", p.caddy.From("127.0.0.3")}).refresh(idle.refresh).invalidGrant(t)
	beside.refresh(tunnelled.refresh).invalidGrant(t)
	p.dead(busy.access)
	p.dead(throughTunnel.access)

	p.replicas[0].Close()
	p.pass(29 * 24 * time.Hour)
	lapsing = c.refresh(lapsing.refresh).tokens(t)
	p.works(lapsing.access)
	p.pass(30*24*time.Hour + time.Minute)
	r := c.refresh(lapsing.refresh)
	r.invalidGrant(t)
	assert.Contains(t, r.text, "connect again")
	p.works(c.connect(ann).access)
}

func TestABrowserBehindCaddy(t *testing.T) {
	p := newProxied(t)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<p id="code">%s</p>`, r.FormValue("code"))
	}))
	t.Cleanup(app.Close)
	key := sha256.Sum256(p.caddy.Certificate.RawSubjectPublicKeyInfo)
	b := tab{chromium.Start(t,
		chromedp.Flag("host-resolver-rules", "MAP "+site+" "+p.caddy.Address), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])),
	), t}
	// A host's ports share cookies, so this signs the browser in at the forge.
	b.Open(app.URL)
	chromium.Run(b.Tab, chromedp.Evaluate[string](fmt.Sprintf(`document.cookie = "user_session=%s"`, p.forge.AddUser("ann"))))

	c := p.client(app.URL + "/back")
	b.Open(c.request())
	b.Fill("#agent", "codex")
	b.click("[value=allow]", "#code")
	idle := c.redeem(b.Text("#code")).tokens(t)
	busy := c.refresh(idle.refresh).tokens(t)
	p.pass(2 * time.Minute)
	c.refresh(idle.refresh).invalidGrant(t)

	b.Open(p.url + "/connections")
	b.click("#forge", ".connection")
	assert.Regexp(t, `from 127\.0\.0\.2(?s:.*)An old refresh token came back`, b.Text(".connection"))
	b.photograph("stale")

	// The form of a session that has run out does nothing, and signing in leads back to its page.
	session := b.session()
	p.pass(12*time.Hour + time.Minute)
	p.signedOut(session)
	b.click(".connection button", "#forge")
	busy = c.refresh(busy.refresh).tokens(t)
	b.click("#forge", ".connection")
	b.click(".connection button", ".empty")
	p.dead(busy.access)

	session = b.session()
	b.click(".who button", "#forge")
	p.signedOut(session)
}

// session returns the console's cookie, as a header has it.
func (b tab) session() string {
	jar, err := chromedp.Call(b.Context(), network.GetCookies, network.GetCookiesParams{})
	require.NoError(b.t, err)
	for _, cookie := range jar.Cookies {
		if cookie.Name == "__Host-forgegate" {
			assert.True(b.t, cookie.Secure && cookie.HTTPOnly)
			return cookie.Name + "=" + cookie.Value
		}
	}
	require.Fail(b.t, "the browser has no session")
	return ""
}

// signedOut waits until every replica sends a session to sign in.
func (p proxied) signedOut(session string) {
	p.t.Helper()
	for _, r := range p.replicas {
		require.Eventually(p.t, func() bool {
			return send(p.t, p.browser("").http, http.MethodGet, r.URL+"/pause", "", "Host", site, "Cookie", session).location() == "/login?next=%2Fpause"
		}, eventually, poll)
	}
}
