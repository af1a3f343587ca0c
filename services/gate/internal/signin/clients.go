package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

const (
	maxRedirects = 10
	maxAddress   = 512
	maxName      = 80
)

var (
	responseTypes = []oidc.ResponseType{oidc.ResponseTypeCode}
	grantTypes    = []oidc.GrantType{oidc.GrantTypeCode, oidc.GrantTypeRefreshToken}
	authMethods   = []oidc.AuthMethod{oidc.AuthMethodNone, oidc.AuthMethodBasic, oidc.AuthMethodPost}
)

// clientMetadata is what a client says of itself, when it registers or in its document.
type clientMetadata struct {
	ID           string          `json:"client_id"`
	Name         string          `json:"client_name,omitempty"`
	RedirectURIs []string        `json:"redirect_uris"`
	AuthMethod   oidc.AuthMethod `json:"token_endpoint_auth_method"`
}

// shownName drops what could hide or reorder text on the consent page.
func (m clientMetadata) shownName() string {
	name := slices.DeleteFunc([]rune(m.Name), func(r rune) bool { return !unicode.IsPrint(r) })
	return string(name[:min(len(name), maxName)])
}

type registration struct {
	clientMetadata
	IssuedAt        int64               `json:"client_id_issued_at"`
	Secret          string              `json:"client_secret,omitempty"`
	SecretExpiresAt *int64              `json:"client_secret_expires_at,omitempty"`
	GrantTypes      []oidc.GrantType    `json:"grant_types"`
	ResponseTypes   []oidc.ResponseType `json:"response_types"`
}

// register is RFC 7591. Every client gets the same grant types, whichever it asks for.
func (s *Server) register(w http.ResponseWriter, r *http.Request) error {
	var asked clientMetadata
	if json.NewDecoder(r.Body).Decode(&asked) != nil {
		return &oidc.Error{ErrorType: "invalid_client_metadata", Description: "the body is not a JSON object with a list of redirect_uris"}
	}
	asked.AuthMethod = cmp.Or(asked.AuthMethod, oidc.AuthMethodBasic)
	if !slices.Contains(authMethods, asked.AuthMethod) {
		return &oidc.Error{ErrorType: "invalid_client_metadata", Description: fmt.Sprintf("token_endpoint_auth_method must be one of %v", authMethods)}
	}
	if err := checkRedirects(asked.RedirectURIs); err != nil {
		return &oidc.Error{ErrorType: "invalid_redirect_uri", Description: err.Error()}
	}
	asked.ID, asked.Name = strings.ToLower(rand.Text()), asked.shownName()
	given := registration{clientMetadata: asked, IssuedAt: s.gate.Sources.Now().Unix(), GrantTypes: grantTypes, ResponseTypes: responseTypes}
	client := &pb.OAuthClient{Id: asked.ID, Name: asked.Name, RedirectUris: asked.RedirectURIs}
	if asked.AuthMethod != oidc.AuthMethodNone {
		given.Secret, given.SecretExpiresAt = newSecret(), new(int64)
		client.SecretSha256 = digest(given.Secret)
	}
	if err := s.gate.Store.Change(r.Context(), func(tx *store.Tx) error { return tx.AddClient(client, maxUnusedClients) }); err != nil {
		return err
	}
	writeJSON(w, http.StatusCreated, given)
	return nil
}

func checkRedirects(addresses []string) error {
	if len(addresses) == 0 || len(addresses) > maxRedirects {
		return fmt.Errorf("give between 1 and %d redirect URIs", maxRedirects)
	}
	for _, address := range addresses {
		if err := checkRedirect(address); err != nil {
			return err
		}
	}
	return nil
}

func checkRedirect(address string) error {
	u, err := parseAddress(address)
	if err != nil {
		return fmt.Errorf("the redirect URI %.100q %w", address, err)
	}
	_, loopback := op.HTTPLoopbackOrLocalhost(address)
	// RFC 8252 has an app's scheme be a reversed domain name. Two editors use their bare names.
	app := strings.Contains(u.Scheme, ".") || u.Scheme == "cursor" || u.Scheme == "vscode"
	if !loopback && !app && (!strings.HasPrefix(address, "https://") || u.Hostname() == "") {
		return fmt.Errorf("the redirect URI %.100q must use https, a loopback address, or an app's own scheme such as com.example.app", address)
	}
	return nil
}

// local reports whether a redirect URI that was checked leads to a program on the person's machine.
func local(address string) bool {
	_, loopback := op.HTTPLoopbackOrLocalhost(address)
	return loopback || !strings.HasPrefix(address, "https://")
}

// parseAddress accepts only what a browser, and a person who reads it, take the way Go does.
func parseAddress(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case len(address) > maxAddress:
		return nil, fmt.Errorf("is longer than %d bytes", maxAddress)
	case err != nil || strings.ContainsFunc(address+u.Host, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }):
		return nil, errors.New("is not a URL in plain ASCII")
	case u.User != nil || strings.Contains(address, "#"):
		return nil, errors.New("may have no user name and no fragment")
	}
	return u, nil
}

// client finds a client by any of the three ways to register.
func (s *Server) client(ctx context.Context, id string) (client *pb.OAuthClient, err error) {
	switch {
	case s.named[id] != nil:
		return s.named[id], nil
	case isDocument(id):
		return s.documents.client(ctx, id)
	case names.Plain("client_id", id) == nil:
		client, err = s.gate.Store.Client(ctx, id)
	}
	if client == nil && err == nil {
		err = oidc.ErrInvalidClient().WithDescription("the gate does not know this client: remove the connector from your app, and add it again")
	}
	return client, err
}

// described reports whether a client is known by its metadata document, and not from the config.
func (s *Server) described(id string) bool { return isDocument(id) && s.named[id] == nil }

// libraryClient shows a client to the library, which calls the other methods of op.Client only for OpenID Connect.
type libraryClient struct {
	op.Client
	known *pb.OAuthClient
}

func (c libraryClient) GetID() string                    { return c.known.GetId() }
func (c libraryClient) RedirectURIs() []string           { return c.known.GetRedirectUris() }
func (libraryClient) ResponseTypes() []oidc.ResponseType { return responseTypes }
func (libraryClient) GrantTypes() []oidc.GrantType       { return grantTypes }
func (libraryClient) DevMode() bool                      { return false }

// ApplicationType is the one under which a loopback redirect may use any port.
func (libraryClient) ApplicationType() op.ApplicationType { return op.ApplicationTypeNative }
