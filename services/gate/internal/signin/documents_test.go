package signin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
)

// Nothing is dialled here: the predicate only reads addresses.
func TestOnlyAddressesOnTheOpenInternetArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 100.128.0.1 172.32.0.1 2606:4700::1111 ::ffff:1.1.1.1",
		false: `0.0.0.0 0.1.2.3 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.0.1 169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.1
			198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 fe80::1 fd00:ec2::254 fec0::1
			ff02::1 64:ff9b::a00:1 2002:a00:1::1 2001::1 2606:4700::1111%eth0`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.Equal(t, want, public(netip.MustParseAddr(address)), address)
		}
	}
}

// publisher serves documents on loopback, and counts the requests.
func publisher(t *testing.T, allowed func(netip.Addr) bool) (d *documents, base string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		id, more := "https://"+r.Host+r.URL.Path, `"token_endpoint_auth_method":"none"`
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/good", http.StatusFound)
			return
		case "/slow":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		case "/large":
			more = fmt.Sprintf(`"logo_uri":"%s"`, strings.Repeat("x", maxDocumentBytes))
		case "/other":
			id += "s"
		case "/broken":
			more = "<"
		case "/signed":
			more = `"token_endpoint_auth_method":"private_key_jwt"`
		case "/either":
			more = `"token_endpoint_auth_method":"private_key_jwt","token_endpoint_auth_methods_supported":["none","private_key_jwt"]`
		}
		fmt.Fprintf(w, `{"client_id":%q,"client_name":"An\napp","redirect_uris":["http://localhost/back"],%s}`, id, more)
	}))
	t.Cleanup(server.Close)
	d = newDocuments(allowed)
	d.transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	return d, server.URL, requests
}

func TestADocumentOnThisMachineIsNotFetched(t *testing.T) {
	d, base, requests := publisher(t, public)
	_, err := d.client(t.Context(), base+"/good")
	assert.ErrorContains(t, err, "must be at a public address")
	assert.Zero(t, requests.Load())
}

func TestDocuments(t *testing.T) {
	d, base, requests := publisher(t, netip.Addr.IsLoopback)
	s := &Server{documents: d}
	for _, path := range []string{"/good", "/good", "/either"} {
		client, err := s.client(t.Context(), base+path)
		require.NoError(t, err)
		assert.Equal(t, []string{base + path, "Anapp", "http://localhost/back"}, append([]string{client.GetId(), client.GetName()}, client.GetRedirectUris()...))
	}
	assert.EqualValues(t, 2, requests.Load())

	for path, want := range map[string]string{
		"/moved": "status 302", "/large": "larger than 16 KiB", "/other": "another client_id", "/broken": "not a JSON object", "/signed": `"none"`,
		"": "needs a path", "/": "needs a path", "/a/../good": "needs a path", "/good#x": "no fragment",
	} {
		_, err := s.client(t.Context(), base+path)
		assert.ErrorContains(t, err, want, path)
	}
	d.timeout = 200 * time.Millisecond
	_, err := s.client(t.Context(), base+"/slow")
	assert.Error(t, err)
}

func TestAVendorsDocumentNamesItsAgent(t *testing.T) {
	for id, agent := range map[string]string{
		"https://claude.ai/oauth/claude-code-client-metadata": "claude",
		"https://chatgpt.com/oauth/client.json":               "chatgpt",
		"https://chatgpt.com/oauth/codex/client.json":         "codex",
		"https://chatgpt.com.example/oauth/client.json":       "",
		"https://claude.ai/public/artifacts/metadata":         "",
	} {
		assert.Equal(t, agent, verifiedAgent(&pb.OAuthClient{Id: id}, "http://localhost/back"), id)
	}
}

func TestOnlyAWellKnownClientsOwnAddressNeedsNoFetch(t *testing.T) {
	for id, redirects := range map[string][]string{
		"https://chatgpt.com/oauth/codex/client.json":       {"http://127.0.0.1/callback"},
		"https://chatgpt.com/oauth/codex/a-B_1/client.json": {"http://127.0.0.1/callback/a-B_1"},
		"https://chatgpt.com/oauth/a-B_1/client.json":       {"https://chatgpt.com/connector/oauth/a-B_1"},

		"https://chatgpt.com/oauth/../client.json":                              nil,
		"https://chatgpt.com/oauth/client.json?x":                               nil,
		"https://chatgpt.com/oauth/client.json\n":                               nil,
		"https://chatgpt.com.example/oauth/client.json":                         nil,
		"https://chatgptxcom/oauth/client.json":                                 nil,
		"https://app.example/https://chatgpt.com/oauth/client.json":             nil,
		"https://claude.ai/oauth/other-metadata":                                nil,
		"https://chatgpt.com/oauth/" + strings.Repeat("x", 65) + "/client.json": nil,
	} {
		assert.Equal(t, redirects, wellKnownClient(id).GetRedirectUris(), id)
	}
}
