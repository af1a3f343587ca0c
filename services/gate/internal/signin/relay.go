package signin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
)

const (
	authorizePath = "/oauth/authorize"
	consentPath   = "/oauth/consent"
	callbackPath  = "/oauth/callback"
	consolePath   = "/oauth/console"
	registerPath  = "/oauth/register"
	tokenPath     = "/oauth/token"
	revokePath    = "/oauth/revoke"
	resourcePath  = "/.well-known/oauth-protected-resource"
)

// Relay answers an HTTP request that a gateway received.
func (s *Server) Relay(ctx context.Context, _ *facts.World, req *pb.RelayRequest) (*pb.RelayResponse, error) {
	if s.issuer == "" {
		return nil, fault.NotFound("%v", errInsecure)
	}
	r := &http.Request{
		Method: req.GetMethod(), URL: &url.URL{Path: req.GetPath(), RawQuery: string(req.GetQuery())}, Header: http.Header{},
		Body: io.NopCloser(bytes.NewReader(req.GetBody())),
	}
	for _, header := range req.GetHeaders() {
		r.Header.Add(header.GetName(), string(header.GetValue()))
	}
	from := originOf(req.GetClientAddress(), r.Header)
	r.RemoteAddr = from.nearest().String()
	// Gateways speak plain HTTP, so an HTTPS address is a proxy's.
	r.Header.Set(senderHeader, from.sender(s.overTLS()))
	w := &answer{status: http.StatusOK, header: http.Header{
		"Cache-Control": {"no-store"}, "Pragma": {"no-cache"}, "X-Content-Type-Options": {"nosniff"}, "Referrer-Policy": {"same-origin"},
	}}
	s.handler().ServeHTTP(w, r.WithContext(ctx))
	response := &pb.RelayResponse{Status: int32(w.status), Body: w.Bytes()}
	for name, values := range w.header {
		for _, value := range values {
			response.Headers = append(response.Headers, &pb.HttpHeader{Name: name, Value: []byte(value)})
		}
	}
	return response, nil
}

// answer collects an HTTP response.
type answer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }

// An endpoint returns its error for page or api to show.
type endpoint func(http.ResponseWriter, *http.Request) error

func (s *Server) routes() http.Handler {
	library := op.RegisterServer(&provider{Server: s}, op.Endpoints{
		Authorization: op.NewEndpoint(authorizePath), Token: op.NewEndpoint(tokenPath), Revocation: op.NewEndpoint(revokePath),
	}, op.WithServerCORSOptions(nil), op.WithEncoder(withIssuer(s.issuer)))
	registering, browsing, trading := newLimit(1, 60, s.gate.Sources.Now), newLimit(2, 200, s.gate.Sources.Now), newLimit(20, 400, s.gate.Sources.Now)

	mux := http.NewServeMux()
	api := func(method, path string, serve endpoint) {
		mux.Handle(method+" "+path, s.api(serve))
		mux.Handle("OPTIONS "+path, s.api(preflight))
	}
	api("GET", "/.well-known/oauth-authorization-server", s.describeServer)
	api("GET", resourcePath, s.describeResource)
	api("GET", resourcePath+pb.MCPPath, s.describeResource)
	api("POST", registerPath, registering.guard(s.register))
	api("POST", tokenPath, trading.guard(strictForm(library)))
	api("POST", revokePath, trading.guard(strictForm(library)))
	mux.Handle("GET "+authorizePath, s.page(browsing.guard(s.explained(library))))
	mux.Handle("GET "+consentPath, s.page(browsing.guard(s.showConsent)))
	mux.Handle("POST "+consentPath, s.page(browsing.guard(s.takeConsent)))
	if s.upstream != nil {
		mux.Handle("GET "+consolePath, s.page(browsing.guard(s.startConsole)))
		mux.Handle("GET "+callbackPath, s.page(browsing.guard(s.comeBack)))
	}
	return mux
}

// api serves programs. Any web page may call it, since no cookie counts here.
func (s *Server) api(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		if err := serve(w, r); err != nil {
			status, told := s.explain(r.Context(), err)
			writeJSON(w, status, told)
		}
	}
}

func preflight(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type, MCP-Protocol-Version")
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// strictForm adds the rules of RFC 6749 that the library leaves out.
func strictForm(library http.Handler) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.URL.RawQuery != "" || r.ParseForm() != nil || len(r.PostForm) == 0 {
			return fault.Invalid("send the parameters in the body, as application/x-www-form-urlencoded")
		}
		if err := once(r.Form); err != nil {
			return err
		}
		if r.Header.Get("Authorization") != "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="forgegate"`)
		}
		library.ServeHTTP(w, r)
		return nil
	}
}

// once refuses a parameter that is repeated. RFC 8707 lets `resource` be, so its equal values become one.
func once(form url.Values) error {
	resources := slices.DeleteFunc(form["resource"], func(value string) bool { return value == "" })
	resources = slices.CompactFunc(resources, func(a, b string) bool { return authn.Canonical(a) == authn.Canonical(b) })
	if len(resources) > 1 {
		return oidc.ErrInvalidTarget().WithDescription("a connection is for one resource, and the request names several")
	}
	form["resource"] = resources
	for name, values := range form {
		if len(values) > 1 {
			return fault.Invalid("the parameter %.40q was sent more than once", name)
		}
	}
	return nil
}

// explain is the one place where an error becomes an OAuth error and an HTTP status.
func (s *Server) explain(ctx context.Context, err error) (int, *oidc.Error) {
	told, isOAuth := errors.AsType[*oidc.Error](err)
	f, isFault := errors.AsType[*fault.Error](err)
	switch {
	case isOAuth && told.ErrorType == oidc.InvalidClient:
		return http.StatusUnauthorized, told
	case isOAuth:
		return http.StatusBadRequest, told
	case !isFault:
		s.gate.Log.ErrorContext(ctx, "sign-in failed", "request_id", forge.Trace(ctx), "error", s.gate.Sources.Secrets.Mask(err.Error()))
		return http.StatusInternalServerError, oidc.ErrServerError().WithDescription("internal error: the gate's log has it")
	}
	status, told := http.StatusServiceUnavailable, &oidc.Error{ErrorType: "temporarily_unavailable", Description: s.gate.Sources.Secrets.Mask(f.Message)}
	switch f.Code {
	case codes.InvalidArgument:
		status, told.ErrorType = http.StatusBadRequest, oidc.InvalidRequest
	case codes.Unauthenticated:
		status, told.ErrorType = http.StatusBadRequest, oidc.InvalidGrant
	case codes.PermissionDenied:
		status, told.ErrorType = http.StatusForbidden, oidc.AccessDenied
	case codes.NotFound:
		status, told.ErrorType = http.StatusNotFound, oidc.InvalidTarget
	case codes.ResourceExhausted:
		status = http.StatusTooManyRequests
	default:
		s.gate.Log.WarnContext(ctx, "sign-in failed", "request_id", forge.Trace(ctx), "error", s.gate.Sources.Secrets.Mask(err.Error()))
	}
	return status, told
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Plain values, into memory.
}

// describeServer is RFC 8414.
func (s *Server) describeServer(w http.ResponseWriter, _ *http.Request) error {
	writeJSON(w, http.StatusOK, map[string]any{
		"issuer":                                         s.issuer,
		"authorization_endpoint":                         s.issuer + authorizePath,
		"token_endpoint":                                 s.issuer + tokenPath,
		"registration_endpoint":                          s.issuer + registerPath,
		"revocation_endpoint":                            s.issuer + revokePath,
		"response_types_supported":                       responseTypes,
		"response_modes_supported":                       []string{"query"},
		"grant_types_supported":                          grantTypes,
		"code_challenge_methods_supported":               []string{"S256"},
		"token_endpoint_auth_methods_supported":          authMethods,
		"revocation_endpoint_auth_methods_supported":     authMethods,
		"authorization_response_iss_parameter_supported": true,
		"client_id_metadata_document_supported":          true,
	})
	return nil
}

// describeResource is RFC 9728, for the gateway that relays the request.
func (s *Server) describeResource(w http.ResponseWriter, r *http.Request) error {
	resource := authn.Canonical(authn.Header(r.Context(), pb.HeaderResource))
	if !slices.Contains(s.resources, resource) {
		return fault.NotFound("the gate issues no tokens for %q: check this gateway's --public-url, and add it to the gate's --signin-resources", resource)
	}
	writeJSON(w, http.StatusOK, map[string]any{
		"resource":                 resource,
		"resource_name":            "forgegate",
		"authorization_servers":    []string{s.issuer},
		"bearer_methods_supported": []string{"header"},
	})
	return nil
}
