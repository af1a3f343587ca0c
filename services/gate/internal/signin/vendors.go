package signin

import (
	"regexp"

	pb "forgegate/proto/forgegate/v1"
)

// vendors are the addresses that only one agent's maker controls: of callbacks, then of metadata documents.
var vendors = []struct{ agent, address string }{
	{"claude", `claude\.(ai|com)/api/mcp/auth_callback`},
	{"chatgpt", `chatgpt\.com/(connector_platform_oauth_redirect|connector/oauth/[\w-]+)`},
	{"claude", `claude\.ai/oauth/[\w-]+-metadata`},
	{"codex", `chatgpt\.com/oauth/codex/([\w-]+/)?client\.json`},
	{"chatgpt", `chatgpt\.com/oauth/([\w-]+/)?client\.json`},
}

func vendorAddress(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`^https://` + pattern + `$`)
}

// verifiedAgent returns the agent's name, if something other than the client's word gives it.
func verifiedAgent(client *pb.OAuthClient, redirectURI string) string {
	if client.GetAgent() != "" {
		return client.GetAgent()
	}
	for _, vendor := range vendors {
		if address := vendorAddress(vendor.address); address.MatchString(redirectURI) || address.MatchString(client.GetId()) {
			return vendor.agent
		}
	}
	return ""
}

// wellKnown has what the metadata documents of common clients say, since their hosts turn some data
// centres away. A loopback address stands for any loopback host and port, and $1 for the group in the id.
var wellKnown = []struct {
	id, name  string
	redirects []string
}{
	{`claude\.ai/oauth/mcp-oauth-client-metadata`, "Claude", []string{"https://claude.ai/api/mcp/auth_callback"}},
	{`claude\.ai/oauth/claude-code-client-metadata`, "Claude Code", []string{"http://127.0.0.1/callback"}},
	{`chatgpt\.com/oauth/codex(/[\w-]{1,64})?/client\.json`, "Codex", []string{"http://127.0.0.1/callback$1"}},
	{`chatgpt\.com/oauth/client\.json`, "ChatGPT", []string{"https://chatgpt.com/connector_platform_oauth_redirect"}},
	{`chatgpt\.com/oauth/([\w-]{1,64})/client\.json`, "ChatGPT", []string{"https://chatgpt.com/connector/oauth/$1"}},
	{`vscode\.dev/oauth/client-metadata\.json`, "Visual Studio Code", []string{"http://127.0.0.1/", "https://vscode.dev/redirect"}},
}

// wellKnownClient returns nil for any other id.
func wellKnownClient(id string) *pb.OAuthClient {
	for _, known := range wellKnown {
		if address := vendorAddress(known.id); address.MatchString(id) {
			client := &pb.OAuthClient{Id: id, Name: known.name}
			for _, redirect := range known.redirects {
				client.RedirectUris = append(client.RedirectUris, address.ReplaceAllString(id, redirect))
			}
			return client
		}
	}
	return nil
}
