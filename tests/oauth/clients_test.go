package oauth_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

// forwarding sends requests with an X-Forwarded-For header.
type forwarding struct {
	hops string
	next http.RoundTripper
}

func (f forwarding) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Forwarded-For", f.hops)
	return f.next.RoundTrip(r)
}

// by returns the same client, with another way to the gate.
func (c client) by(route http.RoundTripper) *client {
	c.route = route
	return &c
}

// at returns the same client, as a proxy on this machine reports it.
func (c *client) at(hops string) *client { return c.by(forwarding{hops, http.DefaultTransport}) }

func (w *world) records(action string) (rows []*pb.Record) {
	_, ctx := w.admin()
	list, err := pb.NewPeopleServiceClient(w.gates[0].Conn()).ListRecords(ctx, &pb.ListRecordsRequest{})
	require.NoError(w.t, err)
	for _, row := range list.GetRecords() {
		if row.GetAction() == action {
			rows = append(rows, row)
		}
	}
	return rows
}

func TestAnIdleWindowsRefreshTokenEndsNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, store option) {
		w := newWorld(t, store)
		ann, c := w.person("ann"), w.client(callback)
		idle := c.connect(ann)
		busy := c.refresh(idle.refresh).tokens(t)
		w.pass(2 * time.Minute)
		for _, r := range together(func() reply { return c.refresh(idle.refresh) }) {
			r.invalidGrant(t)
			assert.Contains(t, r.text, "replaced by a newer one")
		}
		w.works(busy.access)
		w.works(c.refresh(busy.refresh).tokens(t).access)

		shown := w.connections(ann.token)
		require.Len(t, shown, 1)
		assert.Equal(t, "127.0.0.1", shown[0].GetRenewedFrom())
		assert.EqualValues(t, 6, shown[0].GetStaleRefreshes())
		assert.WithinDuration(t, w.config.Now(), shown[0].GetStaleRefreshAt().AsTime(), time.Minute)
		rows := w.records("stale_refresh")
		require.Len(t, rows, 6)
		assert.Equal(t, []string{"refused", "request", shown[0].GetCaller().GetId()}, []string{rows[0].GetResult(), rows[0].GetRules()[0], rows[0].GetCaller()})
		assert.Contains(t, rows[0].GetPayload().GetDetail(), shown[0].GetId())
	})
}

func TestAStaleRefreshTokenFromElsewhereEndsTheConnection(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, c := w.person("ann"), w.client(callback)
	const home, away = "203.0.113.5", "198.51.100.7"
	for _, try := range []struct {
		// The stale token is traded from the first address, and its successor from the last.
		first, last, stale string
		ends               bool
	}{
		{away, home, home, false},
		{home, "2001:db8::1", "2001:db8::2", false},
		{home, home + ", 10.0.0.1", home + ", 10.0.0.1", false},
		{home, home, away, true},
		{home, away, home, true},
		{home, home, home + ", " + away, true},
		{home, "2001:db8::1", "2001:db8:0:1::1", true},
		{home, home + ", 10.0.0.1", away + ", 10.0.0.1", true},
		{home, "127.0.0.1", "127.0.0.1", true},
		{home, "unknown", "unknown", true},
	} {
		stale := c.connect(ann).refresh
		got := c.at(try.last).refresh(c.at(try.first).refresh(stale).tokens(t).refresh).tokens(t)
		w.pass(2 * time.Minute)
		c.at(try.stale).refresh(stale).invalidGrant(t)
		assert.Equal(t, try.ends, c.refresh(got.refresh).StatusCode != http.StatusOK, try)
	}
}

func TestBehindAProxyThatNamesNobodyAStaleRefreshTokenEndsTheConnection(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.client(callback)
	stale := c.connect(w.person("ann")).refresh
	w.config.PublicURL, w.gates = "https://gate.example.com", nil
	w.open()
	got := c.refresh(stale).tokens(t)
	w.pass(2 * time.Minute)
	c.refresh(stale).invalidGrant(t)
	w.dead(got.access)
}

func TestWellKnownClientsSignInWithoutTheirDocuments(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.person("ann")
	// The person calls each of them Codex, which counts only for VS Code.
	for _, known := range []struct{ id, redirect, agent string }{
		{"https://claude.ai/oauth/mcp-oauth-client-metadata", "https://claude.ai/api/mcp/auth_callback", "claude"},
		{"https://claude.ai/oauth/claude-code-client-metadata", "http://localhost:53682/callback", "claude"},
		{"https://chatgpt.com/oauth/client.json", "https://chatgpt.com/connector_platform_oauth_redirect", "chatgpt"},
		{"https://chatgpt.com/oauth/aB-3/client.json", "https://chatgpt.com/connector/oauth/aB-3", "chatgpt"},
		{"https://chatgpt.com/oauth/codex/client.json", "http://127.0.0.1:1455/callback", "codex"},
		{"https://chatgpt.com/oauth/codex/aB-3/client.json", "http://127.0.0.1:1455/callback/aB-3", "codex"},
		{"https://vscode.dev/oauth/client-metadata.json", "http://127.0.0.1:33418/", "codex"},
		{"https://vscode.dev/oauth/client-metadata.json", "https://vscode.dev/redirect", "codex"},
	} {
		c := &client{world: w, id: known.id, redirect: known.redirect, verifier: oauth2.GenerateVerifier()}
		assert.Equal(t, known.agent, w.caller(c.refresh(c.connect(ann).refresh).tokens(t).access).GetAgent(), known.id)
		for _, wrong := range []string{callback, known.redirect + "x"} {
			r := c.ask(ann, "redirect_uri", wrong)
			assert.Empty(t, r.location(), wrong)
			assert.Contains(t, r.text, "redirect_uri is missing in the client configuration", wrong)
		}
	}
}

func TestTheConfigStandsInForAnyClientsDocument(t *testing.T) {
	t.Parallel()
	const id = "https://127.0.0.1/client.json"
	w := newWorld(t, func(w *world) {
		w.config.SignIn.Clients = []gate.SignInClient{{ID: id, Secret: "the editor's secret", RedirectURIs: []string{callback}}}
	})
	ann, c := w.person("ann"), &client{world: w, id: id, redirect: callback, verifier: oauth2.GenerateVerifier()}
	assert.Contains(t, c.ask(ann, "client_id", id+"5").text, "list the client in signin-clients")
	code := c.code(ann)
	c.redeem(code).refused(t, http.StatusUnauthorized, "invalid_client")
	c.secret = "the editor's secret"
	w.works(c.redeem(code).tokens(t).access)
}

func TestEqualResourcesAreOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, c, team := w.person("ann"), w.client(callback), w.teamURL+"/mcp"
	ask := func(more string) reply { return ann.get(c.request("resource", "") + "&" + more) }
	trade := func(more string, pairs ...string) reply {
		return send(t, http.DefaultClient, http.MethodPost, w.url+"/oauth/token", form(append(pairs, "client_id", c.id)...)+"&"+more)
	}
	several := url.Values{"resource": {team, team, w.url + "/mcp"}}.Encode()
	assert.Contains(t, ask(several).text, "the request names several")
	assert.Contains(t, ask("state=a+b%26c").text, "sent more than once")

	for _, values := range [][]string{{team, team}, {team, strings.Replace(team, "http", "HTTP", 1) + "/", team}, {"", team}} {
		equal := url.Values{"resource": values}.Encode()
		code := ann.consent(ask(equal).query().Get("flow")).query().Get("code")
		redeem := []string{"grant_type", "authorization_code", "code", code, "redirect_uri", c.redirect, "code_verifier", c.verifier}
		trade(several, redeem...).refused(t, http.StatusBadRequest, "invalid_target")
		trade(url.Values{"resource": {"", w.url + "/mcp"}}.Encode(), redeem...).refused(t, http.StatusBadRequest, "invalid_target")
		trade("code="+code, redeem...).refused(t, http.StatusBadRequest, "invalid_request")
		got := trade(equal, redeem...).tokens(t)
		got = trade(equal, "grant_type", "refresh_token", "refresh_token", got.refresh).tokens(t)
		assert.Equal(t, http.StatusOK, w.listTools(w.teamURL, got.access).StatusCode)
	}
}
