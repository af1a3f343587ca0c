package signin

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/store"
)

// browserCookie ties a flow to the browser that began it. Without that, one person
// could consent, and hand the link to the forge to another who has not.
const browserCookie = "forgegate-signin"

// consoleCookie holds a console session.
const consoleCookie = "forgegate"

var (
	errNoFlow       = fault.Invalid("this sign-in has expired or is finished: start again from your app")
	errOtherBrowser = fault.New(codes.PermissionDenied, "this sign-in began in another browser, or cookies are blocked: start again from your app")
)

func (s *Server) overTLS() bool { return strings.HasPrefix(s.issuer, "https:") }

// cookieName is formed as the console forms its own: with the port, since a host's ports share
// cookies, and on HTTPS with the prefix that keeps a neighbouring host from setting it.
func (s *Server) cookieName(name string) string {
	if u, err := url.Parse(s.issuer); err == nil && u.Port() != "" {
		name += "-" + u.Port()
	}
	if s.overTLS() {
		return "__Host-" + name
	}
	return name
}

func (s *Server) cookie(r *http.Request, name string) string {
	cookie, err := r.Cookie(s.cookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// markBrowser sets the browser's cookie, and returns its hash. Flows in several tabs share it.
func (s *Server) markBrowser(response http.Header, r *http.Request) []byte {
	mark := s.cookie(r, browserCookie)
	if mark == "" {
		mark = rand.Text()
	}
	// Lax, because the forge sends the browser back from another site.
	response.Add("Set-Cookie", (&http.Cookie{
		Name: s.cookieName(browserCookie), Value: mark, Path: "/", HttpOnly: true, Secure: s.overTLS(), SameSite: http.SameSiteLaxMode,
	}).String())
	return digest(mark)
}

// saveFlow returns the flow's id, which only its browser learns. That makes it the form's CSRF token too.
func (s *Server) saveFlow(ctx context.Context, flow *pb.SignInFlow) (string, error) {
	id := rand.Text()
	return id, s.gate.Store.Change(ctx, func(tx *store.Tx) error { return tx.AddFlow(digest(id), flow, flowLife, maxFlows) })
}

// flow returns this browser's flow, which must be at the forge, or not yet, as the caller expects.
func (s *Server) flow(r *http.Request, id string, atForge bool) (*pb.SignInFlow, error) {
	flow, err := s.gate.Store.Flow(r.Context(), digest(id))
	switch {
	case err != nil:
		return nil, err
	case flow == nil || atForge != (flow.GetForgeVerifier() != ""):
		return nil, errNoFlow
	case subtle.ConstantTimeCompare(flow.GetBrowser(), digest(s.cookie(r, browserCookie))) != 1:
		return nil, errOtherBrowser
	}
	return flow, nil
}

// useUp lets only one request go on with a flow.
func (s *Server) useUp(ctx context.Context, id string) error {
	taken, err := s.gate.Store.TakeFlow(ctx, digest(id))
	if err == nil && !taken {
		return errNoFlow
	}
	return err
}
