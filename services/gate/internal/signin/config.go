package signin

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/zitadel/oidc/v3/pkg/op"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
)

// Config says who may sign in, and how. With none of it, a person consents with a console login.
type Config struct {
	// ClientID and ClientSecret are those of the gate's OAuth application on the forge.
	ClientID     string
	ClientSecret forge.Credential
	// Forge names that forge, if the gate has several.
	Forge string
	// Allow lists who gets in: "login", "organisation" or "organisation/team".
	Allow []string
	// Teams has entries such as "acme/web=web". The first whose left side fits a person sets their gate team.
	Teams []string
	// UseGateToken makes calls use the gate's credential, and not each person's own.
	UseGateToken bool
	// Key, or the text of KeyFile, encrypts people's forge tokens.
	Key     forge.Credential
	KeyFile string
	// Resources are the public addresses of the MCP endpoints. The default is the gate's own.
	Resources []string
	// Clients are registered by hand.
	Clients []Client
}

// Client is a client that the config names.
type Client struct {
	ID string
	// Secret is empty for a public client.
	Secret forge.Credential
	// Agent is empty if the person chooses it.
	Agent        string
	RedirectURIs []string
}

// Credentials returns the secrets in the config.
func (c Config) Credentials() []string {
	all := []string{string(c.ClientSecret), string(c.Key)}
	for _, client := range c.Clients {
		all = append(all, string(client.Secret))
	}
	return all
}

// errInsecure is why a gate that serves plain HTTP to other machines has no sign-in.
var errInsecure = errors.New("sign-in needs a public URL that starts with https://, or one on this machine: set --public-url")

// secure reports whether tokens may be sent to an address.
func secure(address string) bool {
	u, err := url.Parse(address)
	_, loopback := op.HTTPLoopbackOrLocalhost(address)
	return err == nil && u.Hostname() != "" && u.User == nil && !strings.ContainsAny(address, "?#") && (u.Scheme == "https" || loopback)
}

func (c Config) resources(issuer string) (all []string, err error) {
	if len(c.Resources) == 0 {
		return []string{issuer + pb.MCPPath}, nil
	}
	for _, resource := range c.Resources {
		if resource = authn.Canonical(resource); !secure(resource) || !strings.HasSuffix(resource, pb.MCPPath) {
			return nil, fmt.Errorf("the sign-in resource %q is not the address of an MCP endpoint, such as https://web.example.com/mcp", resource)
		}
		all = append(all, resource)
	}
	return all, nil
}

func (c Config) clients() (map[string]*pb.OAuthClient, error) {
	all := map[string]*pb.OAuthClient{}
	for _, given := range c.Clients {
		client := &pb.OAuthClient{Id: given.ID, Name: given.ID, Agent: strings.ToLower(given.Agent), RedirectUris: given.RedirectURIs}
		err := errors.Join(checkClientID(given.ID), checkRedirects(given.RedirectURIs))
		if given.Agent != "" {
			err = errors.Join(err, names.Plain("its agent", given.Agent))
		}
		if all[given.ID] != nil {
			err = errors.New("it is listed twice")
		}
		if err != nil {
			return nil, fmt.Errorf("the sign-in client %q: %w", given.ID, err)
		}
		if given.Secret != "" {
			client.SecretSha256 = digest(string(given.Secret))
		}
		all[given.ID] = client
	}
	return all, nil
}

// checkClientID accepts a name, or the address of a metadata document, which is then never fetched.
func checkClientID(id string) error {
	if !isDocument(id) {
		return names.Plain("its id", id)
	}
	if _, err := parseAddress(id); err != nil {
		return fmt.Errorf("its id %w", err)
	}
	return nil
}

// roster says who gets in, and into which team. A forge gives no user and organisation
// the same name, so one list holds both.
type roster struct {
	allowed []string
	teams   []teamRule
}

type teamRule struct{ group, team string }

func (c Config) roster() (r roster, err error) {
	for _, entry := range c.Allow {
		group, err := parseGroup(entry)
		if err != nil {
			return r, err
		}
		r.allowed = append(r.allowed, group)
	}
	for _, entry := range c.Teams {
		left, team, _ := strings.Cut(entry, "=")
		group, err := parseGroup(left)
		if team = strings.ToLower(strings.TrimSpace(team)); err != nil || names.Plain("team", team) != nil {
			return r, fmt.Errorf(`the sign-in team %q is not valid: write the forge's team and then the gate's, as in "acme/web=web"`, entry)
		}
		r.teams = append(r.teams, teamRule{group, team})
	}
	return r, nil
}

func parseGroup(entry string) (string, error) {
	group := strings.ToLower(strings.TrimPrefix(strings.TrimSpace(entry), "@"))
	for _, part := range strings.SplitN(group, "/", 2) {
		if names.Plain("name", part) != nil {
			return "", fmt.Errorf(`%q cannot be allowed to sign in: write a login, an organisation or "organisation/team", with no wildcard`, entry)
		}
	}
	return group, nil
}

// admit takes a person's login, organisations and teams.
func (r roster) admit(groups []string) (team string, allowed bool) {
	allowed = slices.ContainsFunc(r.allowed, func(group string) bool { return slices.Contains(groups, group) })
	for _, rule := range r.teams {
		if slices.Contains(groups, rule.group) {
			return rule.team, allowed
		}
	}
	return "", allowed
}
