package signin

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/fault"
)

const maxState = 4096

// s256Challenge is 32 bytes in unpadded base64url.
var s256Challenge = regexp.MustCompile(`^[\w-]{43}$`)

// provider is the server as the library calls it.
type provider struct {
	op.UnimplementedServer
	*Server
}

// refuse gives the library an error that it may show.
func (p *provider) refuse(ctx context.Context, err error) error {
	status, told := p.explain(ctx, err)
	return op.NewStatusError(told, status)
}

// VerifyAuthRequest finds the client. What fails here is shown to the person, since no redirect can be trusted yet.
func (p *provider) VerifyAuthRequest(ctx context.Context, r *op.Request[oidc.AuthRequest]) (*op.ClientRequest[oidc.AuthRequest], error) {
	if err := once(r.Form); err != nil {
		return nil, p.refuse(ctx, err)
	}
	if err := checkRedirect(r.Data.RedirectURI); err != nil {
		return nil, p.refuse(ctx, fault.Invalid("%v", err))
	}
	client, err := p.client(ctx, r.Data.ClientID)
	if err != nil {
		return nil, p.refuse(ctx, err)
	}
	// The policy says what a connection may do, so scopes mean nothing here. The library insists on one.
	r.Data.Scopes, r.Data.ResponseMode = []string{oidc.ScopeOfflineAccess}, oidc.ResponseModeQuery
	return &op.ClientRequest[oidc.AuthRequest]{Request: r, Client: libraryClient{known: client}}, nil
}

// Authorize starts a flow and sends the person to the consent page. The library has matched the redirect URI.
func (p *provider) Authorize(ctx context.Context, r *op.ClientRequest[oidc.AuthRequest]) (*op.Redirect, error) {
	asked, resource := r.Data, p.resources[0]
	if r.Form.Get("resource") != "" {
		resource = authn.Canonical(r.Form.Get("resource"))
	}
	switch {
	case asked.CodeChallengeMethod != oidc.CodeChallengeMethodS256 || !s256Challenge.MatchString(asked.CodeChallenge):
		return nil, oidc.ErrInvalidRequest().WithDescription("PKCE is required: send a code_challenge with code_challenge_method=S256")
	case !slices.Contains(p.resources, resource):
		return nil, oidc.ErrInvalidTarget().WithDescription("the gate issues no tokens for that resource: use the one in the protected-resource metadata")
	case len(asked.State) > maxState || !utf8.ValidString(asked.State):
		return nil, oidc.ErrInvalidRequest().WithDescription("state must be text of at most %d bytes", maxState)
	case asked.RequestParam != "":
		return nil, oidc.ErrRequestNotSupported()
	case slices.Contains(asked.Prompt, oidc.PromptNone):
		return nil, oidc.ErrInteractionRequired().WithDescription("a person must consent to each connection")
	}
	client := r.Client.(libraryClient).known // VerifyAuthRequest made it.
	redirect := op.NewRedirect("")
	id, err := p.saveFlow(ctx, &pb.SignInFlow{
		Browser: p.markBrowser(redirect.Header, &http.Request{Header: r.Header}),
		State:   asked.State, CodeChallenge: asked.CodeChallenge, Agent: verifiedAgent(client, asked.RedirectURI),
		Connection: &pb.Connection{ClientId: client.GetId(), ClientName: client.GetName(), RedirectUri: asked.RedirectURI, Resource: resource},
	})
	if err != nil {
		return nil, p.refuse(ctx, err)
	}
	redirect.URL = p.issuer + consentPath + "?flow=" + id
	return redirect, nil
}

// explained turns the JSON in which the library refuses into an error, since a person reads it.
func (s *Server) explained(library http.Handler) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		a := &answer{header: w.Header()}
		if library.ServeHTTP(a, r); a.status == http.StatusFound {
			return s.leadOn(w, r.URL.Query())
		}
		told := &oidc.Error{}
		if err := json.Unmarshal(a.Bytes(), told); err != nil {
			return err
		}
		if a.status >= http.StatusInternalServerError {
			return &fault.Error{Message: told.Description}
		}
		return fault.Invalid("%s", told.Description)
	}
}

// leadOn finishes the library's redirect. Anyone can register a site, so an error goes back
// to an unknown one only by a click, or the gate's address would lead anywhere (RFC 9700, 4.11.2).
func (s *Server) leadOn(w http.ResponseWriter, asked url.Values) error {
	to, err := url.Parse(w.Header().Get("Location"))
	if err != nil {
		return err
	}
	id, redirectURI := asked.Get("client_id"), asked.Get("redirect_uri")
	known := s.named[id] != nil || local(redirectURI) || verifiedAgent(&pb.OAuthClient{Id: id}, redirectURI) != ""
	if known || strings.HasPrefix(to.String(), s.issuer+consentPath+"?") {
		w.WriteHeader(http.StatusFound)
		return nil
	}
	w.Header().Del("Location")
	return render(w, http.StatusBadRequest, "problem", problemPage{Problem: "The app's request to connect is not valid.", Back: to})
}

// withIssuer adds `iss` (RFC 9207) to the errors that the library redirects.
type withIssuer string

func (issuer withIssuer) Encode(response any, query map[string][]string) error {
	query["iss"] = []string{string(issuer)}
	return oidc.NewEncoder().Encode(response, query)
}

// answerClient sends the browser back to the client.
func (s *Server) answerClient(w http.ResponseWriter, flow *pb.SignInFlow, query url.Values) {
	if query.Set("iss", s.issuer); flow.GetState() != "" {
		query.Set("state", flow.GetState())
	}
	address, separator := flow.GetConnection().GetRedirectUri(), "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	seeOther(w, address+separator+query.Encode())
}

func seeOther(w http.ResponseWriter, address string) {
	w.Header().Set("Location", address)
	w.WriteHeader(http.StatusSeeOther)
}
