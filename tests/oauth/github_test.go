package oauth_test

import (
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
	"forgegate/tests/rig"
)

// github is a world whose people sign in at the practice forge. The gate's own token can read everything.
type github struct {
	*world
	forge *rig.PracticeServer
}

func newGitHub(t *testing.T, options ...option) github {
	forge := rig.Practice(t)
	for _, name := range []string{"app", "vault"} {
		forge.Repo(t, practice.Repo{Owner: "acme", Name: name, Private: true, Files: map[string]string{"README.md": "inside " + name}})
	}
	return github{newWorld(t, append([]option{func(w *world) {
		forge.SetOAuthApp(practice.OAuthApp{ID: "the-app", Secret: "the app's secret", Callback: w.url + "/oauth/callback", TokenLife: 8 * time.Hour})
		w.config.Forges = []gate.Forge{{ForgeConfig: gate.ForgeConfig{Name: "github", Kind: "github", URL: forge.APIURL, Token: gate.Secret(forge.Token)}}}
		w.config.Policy.Repos = []string{"acme/*"}
		in := &w.config.SignIn
		in.ClientID, in.ClientSecret, in.Allow, in.Teams = "the-app", "the app's secret", []string{"@Ann", "acme/web", "partners"}, []string{"acme/web=Web"}
	}}, options...)...), forge}
}

// user is a browser that is signed in at the forge.
func (g github) user(account practice.Token) *browser {
	b := g.browser("")
	site, err := url.Parse(g.forge.URL)
	require.NoError(g.t, err)
	b.http.Jar.SetCookies(site, []*http.Cookie{{Name: "user_session", Value: g.forge.AddToken(account), Path: "/login"}})
	return b
}

// console signs in to the console, and returns the session.
func (b *browser) console() string {
	back := b.follow(b.get(b.url + "/oauth/console"))
	code, found := strings.CutPrefix(back.location(), b.url+"/login?next=#")
	require.True(b.t, found, back.text)
	session, err := pb.NewPeopleServiceClient(b).StartSession(b.as(code), &pb.StartSessionRequest{})
	require.NoError(b.t, err)
	return session.GetToken()
}

func (w *world) readme(token, repo string) (string, error) {
	read, err := pb.NewGateServiceClient(w.atMCP()).ReadFiles(w.as(token), &pb.ReadFilesRequest{Repo: repo, Paths: []string{"README.md"}})
	return read.String(), err
}

func TestOnlyThoseNamedGetIn(t *testing.T) {
	t.Parallel()
	g := newGitHub(t)
	c := g.client(callback)
	for team, account := range map[string]practice.Token{"": {Login: "ANN"}, "web": {Login: "bob", Teams: []string{"acme/web"}}} {
		who := g.caller(c.connect(g.user(account)).access)
		assert.Equal(t, []string{"agent", "codex", strings.ToLower(account.Login), team}, []string{who.GetKind(), who.GetAgent(), who.GetPerson(), who.GetTeam()})
	}
	g.works(c.connect(g.user(practice.Token{Login: "cy", Teams: []string{"partners/any"}})).access)

	eve := g.user(practice.Token{Login: "eve", Teams: []string{"acme/api", "other/web"}})
	eve.token = g.token("eve", "person") // A console login is no way round the forge.
	for _, r := range []reply{eve.follow(eve.consent(c.flow(eve))), eve.follow(eve.get(g.url + "/oauth/console"))} {
		assert.Equal(t, http.StatusForbidden, r.StatusCode)
		assert.Contains(t, r.text, "eve is not among those who may use this gate")
	}

	closed := newGitHub(t, func(w *world) { w.config.SignIn.Allow = nil })
	admin, ctx := closed.admin()
	diagnosis, err := admin.Diagnose(ctx, &pb.DiagnoseRequest{})
	require.NoError(t, err)
	assert.Contains(t, diagnosis.String(), "nobody may sign in")
	bob := closed.user(practice.Token{Login: "bob", Teams: []string{"acme/web"}})
	assert.Equal(t, http.StatusForbidden, bob.follow(bob.consent(closed.client(callback).flow(bob))).StatusCode)
}

func TestNoClientRidesOnTheConsentThatTheForgeRemembers(t *testing.T) {
	t.Parallel()
	g := newGitHub(t)
	ann, eve, c := g.user(practice.Token{Login: "ann"}), g.browser(""), g.client(callback)
	toForge := eve.consent(c.flow(eve))
	assert.Equal(t, "S256", toForge.query().Get("code_challenge_method"))
	assert.Contains(t, ann.follow(toForge).text, "began in another browser")

	unconsented := reply{Response: &http.Response{Header: http.Header{
		"Location": {strings.Replace(toForge.location(), toForge.query().Get("state"), c.flow(ann), 1)},
	}}}
	assert.Contains(t, ann.follow(unconsented).text, "expired or is finished")
	assert.Zero(t, g.forge.Count(http.MethodPost, "/access_token"))

	state := ann.consent(c.flow(ann)).query().Get("state")
	assert.Equal(t, "access_denied", ann.get(g.url+"/oauth/callback?"+form("state", state, "error", "access_denied")).query().Get("error"))
	state = ann.consent(c.flow(ann)).query().Get("state")
	assert.Contains(t, ann.get(g.url+"/oauth/callback?"+form("state", state, "code", "made-up")).text, "refused the sign-in")
}

func TestMembershipIsCheckedAgainAtRefresh(t *testing.T) {
	onBothStores(t, func(t *testing.T, store option) {
		g := newGitHub(t, store)
		bob, c := g.user(practice.Token{Login: "bob", Teams: []string{"acme/web"}}), g.client(callback)
		got, other, session := c.connect(bob), c.connect(bob), bob.console()
		assert.Len(t, g.connections(session), 2)
		_, err := pb.NewPeopleServiceClient(g).CreateLoginLink(g.as(session), &pb.CreateLoginLinkRequest{})
		assert.Equal(t, codes.PermissionDenied, status.Code(err))

		g.forge.Inject(practice.Fault{Path: "/user/teams", Status: http.StatusBadGateway})
		c.refresh(got.refresh).refused(t, http.StatusServiceUnavailable, "temporarily_unavailable")
		g.forge.Heal()
		g.pass(2 * time.Minute)
		g.forge.SetTeams("bob", "partners/any")
		got = c.refresh(got.refresh).tokens(t)
		assert.Empty(t, g.caller(got.access).GetTeam())

		g.forge.SetTeams("bob")
		c.refresh(got.refresh).invalidGrant(t)
		for _, token := range []string{got.access, other.access, session} {
			g.dead(token)
		}
	})
}

// GitHub voids a token when another replica refreshes it, so one 401 proves nothing.
func TestOnlyASecondRefusalByTheForgeSignsAPersonOut(t *testing.T) {
	t.Parallel()
	g := newGitHub(t)
	c := g.client(callback)
	got := c.connect(g.user(practice.Token{Login: "ann"}))
	g.forge.Inject(practice.Fault{Path: "/user", Status: http.StatusUnauthorized, Times: 1})
	got = c.refresh(got.refresh).tokens(t)
	g.forge.Inject(practice.Fault{Path: "/user", Status: http.StatusUnauthorized})
	c.refresh(got.refresh).invalidGrant(t)
	g.dead(got.access)
}

func TestAForgeTokenIsRefreshedOnce(t *testing.T) {
	onBothStores(t, func(t *testing.T, store option) {
		g := newGitHub(t, store)
		c := g.client(callback)
		got := c.connect(g.user(practice.Token{Login: "ann"}))
		g.pass(7 * time.Hour)
		g.forge.Inject(practice.Fault{Path: "/access_token", Status: http.StatusBadGateway, Times: 1})
		c.refresh(got.refresh).refused(t, http.StatusServiceUnavailable, "temporarily_unavailable")

		before := g.forge.Count(http.MethodPost, "/access_token")
		g.forge.Inject(practice.Fault{Path: "/access_token", Delay: 300 * time.Millisecond})
		for _, r := range together(func() reply { return c.refresh(got.refresh) }) {
			_, err := g.readme(r.tokens(t).access, "acme/app")
			require.NoError(t, err)
		}
		assert.Equal(t, before+1, g.forge.Count(http.MethodPost, "/access_token"))

		files, err := filepath.Glob(filepath.Join(g.config.DataDir, "forgegate.db*"))
		require.NoError(t, err)
		require.Equal(t, g.config.StoreURL == "", len(files) > 0)
		for _, file := range files {
			for _, secret := range []string{"gho_", "ghr_", got.access, got.refresh} {
				assert.Zero(t, strings.Count(g.read(file), secret), "%s holds %.4s", file, secret)
			}
		}

		// The person takes the App's access away.
		got = c.refresh(got.refresh).tokens(t)
		g.forge.SetOAuthApp(practice.OAuthApp{ID: "the-app", Secret: "the app's secret"})
		g.pass(7 * time.Hour)
		r := c.refresh(got.refresh)
		r.invalidGrant(t)
		assert.Contains(t, r.text, "no longer accepts your sign-in")
		assert.Empty(t, g.connections(g.token("root", "admin")))
	})
}

func TestAPersonNeverGetsTheGatesToken(t *testing.T) {
	t.Parallel()
	g := newGitHub(t, func(w *world) {
		second := w.config.Forges[0]
		second.Name = "second"
		w.config.Forges, w.config.SignIn.Forge = append(w.config.Forges, second), "github"
	})
	ann := practice.Token{Login: "ann", Repos: []string{"acme/app"}}
	access := g.client(callback).connect(g.user(ann)).access
	_, err := g.readme(access, "github:acme/app")
	require.NoError(t, err)
	_, err = g.readme(access, "github:acme/vault")
	assert.Equal(t, codes.NotFound, status.Code(err))
	_, err = g.readme(access, "second:acme/app")
	assert.ErrorContains(t, err, "you did not sign in at the forge second")

	g.config.SignIn.Key = "another key, as a replica that was set up wrongly has"
	g.gates = nil
	g.open()
	_, err = g.readme(access, "github:acme/app")
	assert.Equal(t, codes.Unauthenticated, status.Code(err))

	shared := newGitHub(t, func(w *world) { w.config.SignIn.UseGateToken = true })
	text, err := shared.readme(shared.client(callback).connect(shared.user(ann)).access, "acme/vault")
	require.NoError(t, err)
	assert.Contains(t, text, "inside vault")
}

func TestAConfigThatCannotWorkStopsTheStart(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*gate.Config){
		"client secret":        func(c *gate.Config) { c.SignIn.ClientSecret = "" },
		"https://":             func(c *gate.Config) { c.PublicURL = "http://gate.example" },
		"no wildcard":          func(c *gate.Config) { c.SignIn.Allow = []string{"*"} },
		"acme/web=web":         func(c *gate.Config) { c.SignIn.Teams = []string{"acme/web"} },
		"--signin-forge":       func(c *gate.Config) { c.SignIn.Forge = "absent" },
		"fewer than 32":        func(c *gate.Config) { c.SignIn.Key = "short" },
		"FORGEGATE_SIGNIN_KEY": func(c *gate.Config) { c.StoreURL = gate.Secret(rig.Postgres(t)) },
		"an MCP endpoint":      func(c *gate.Config) { c.SignIn.Resources = []string{"https://web.example"} },
		"no fragment":          func(c *gate.Config) { c.SignIn.Clients = []gate.SignInClient{{ID: callback + "#x"}} },
		"redirect URIs":        func(c *gate.Config) { c.SignIn.Clients = []gate.SignInClient{{ID: "desk"}} },
	} {
		config := gate.Config{
			DataDir: t.TempDir(), PublicURL: "https://gate.example", Policy: gate.PolicySource{Repos: []string{"acme/*"}},
			Forges: []gate.Forge{{ForgeConfig: gate.ForgeConfig{Name: "forgejo", Kind: "forgejo", URL: "https://forge.example"}}},
			SignIn: gate.SignIn{ClientID: "the-app", ClientSecret: "the app's secret"},
		}
		spoil(&config)
		_, err := gate.Open(t.Context(), config)
		assert.ErrorContains(t, err, want)
	}
}
