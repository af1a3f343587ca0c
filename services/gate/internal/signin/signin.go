// Package signin is the OAuth authorization server. A client asks (authorize.go), a
// person consents (consent.go) and proves who they are (people.go), and the client
// trades its code for tokens (tokens.go). All state is in the store, so any replica
// serves any step.
package signin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/store"
)

const (
	flowLife    = 15 * time.Minute
	codeLife    = 5 * time.Minute
	accessLife  = time.Hour
	refreshLife = 30 * 24 * time.Hour
	// refreshGrace lets several processes that share a refresh token each trade it.
	refreshGrace = time.Minute

	// What strangers can make the store hold. Past these, the oldest go.
	maxFlows         = 10_000
	maxUnusedClients = 10_000
)

// Server serves SignInService and ConnectionService.
type Server struct {
	gate Gate
	// issuer is empty if the gate's public URL is not fit for sign-in.
	issuer    string
	resources []string
	named     map[string]*pb.OAuthClient
	documents *documents
	roster    roster
	// upstream and grants are nil unless people sign in at a forge.
	upstream     *upstream
	grants       *grants
	useGateToken bool
	handler      func() http.Handler
}

// Gate is what a server needs of the rest of the gate.
type Gate struct {
	Sources *facts.Sources
	Store   *store.Store
	Tokens  *authn.Tokens
	Audit   *audit.Log
	Log     *slog.Logger
	// Forges are in the order of those in Sources.
	Forges []forge.Config
	// KeyDir is where a key may be made. It is empty if replicas share the store.
	KeyDir string
}

// New checks the config. It makes no request.
func New(gate Gate, cfg Config) (s *Server, err error) {
	s = &Server{gate: gate, documents: newDocuments(public), useGateToken: cfg.UseGateToken}
	s.handler = sync.OnceValue(s.routes)
	if issuer := authn.Canonical(gate.Sources.PublicURL); secure(issuer) {
		s.issuer = issuer
	}
	if s.resources, err = cfg.resources(s.issuer); err != nil {
		return nil, err
	}
	if s.named, err = cfg.clients(); err != nil {
		return nil, err
	}
	if s.roster, err = cfg.roster(); err != nil {
		return nil, err
	}
	switch {
	case cfg.ClientID == "" && cfg.ClientSecret == "" && len(cfg.Allow)+len(cfg.Teams) == 0:
		return s, nil
	case cfg.ClientID == "" || cfg.ClientSecret == "":
		return nil, errors.New("sign-in at a forge needs the client id and the client secret of an OAuth application there: docs/sign-in.md says how to make one")
	case s.issuer == "" && gate.Sources.PublicURL != "": // A command that only performs an approved write has no public URL.
		return nil, errInsecure
	}
	at := slices.IndexFunc(gate.Sources.Forges, func(f *facts.Forge) bool {
		return strings.EqualFold(f.Name, cfg.Forge) || cfg.Forge == "" && len(gate.Sources.Forges) == 1
	})
	if at < 0 {
		return nil, fmt.Errorf("the gate has %d forges, and none named %q for sign-in: set --signin-forge to the name of one", len(gate.Sources.Forges), cfg.Forge)
	}
	f, own := gate.Sources.Forges[at], gate.Forges[at]
	f.Forge = diagnosed{Forge: f.Forge, allowed: s.roster.allowed, hasToken: own.Token != "" || own.AppKey != ""}
	if s.upstream, err = newUpstream(cfg, f, own, s.issuer+callbackPath); err != nil {
		return nil, err
	}
	vault, err := openVault(cfg, gate.KeyDir)
	if err != nil {
		return nil, err
	}
	s.grants = newGrants(gate, s.upstream, vault)
	return s, nil
}

// GetSignIn tells the console whether to offer the forge's sign-in.
func (s *Server) GetSignIn(context.Context, *facts.World, *pb.GetSignInRequest) (*pb.GetSignInResponse, error) {
	if s.upstream == nil {
		return &pb.GetSignInResponse{}, nil
	}
	return &pb.GetSignInResponse{Url: s.issuer + consolePath, Forge: s.upstream.host}, nil
}

// Credential returns the forge token of the person behind a caller. It never returns an
// empty one, which would stand for the gate's own.
func (s *Server) Credential(ctx context.Context, caller *pb.Caller, forgeName string) (forge.Credential, error) {
	if s.upstream == nil || !s.upstream.signedIn(caller.GetGrant(), forgeName) {
		return "", fault.NotFound("you did not sign in at the forge %s, so nothing on it is open to you", forgeName)
	}
	return s.grants.token(ctx, caller.GetGrant())
}

// commit makes a change that ends or starts someone's access, with a record of it. Hanging up does not stop it.
func (g Gate) commit(ctx context.Context, caller *pb.Caller, action, detail string, change func(*store.Tx) error) error {
	defer g.Tokens.Forget()
	return g.Store.Change(context.WithoutCancel(ctx), change, audit.Act(g.world(caller, action), detail))
}

func (g Gate) world(caller *pb.Caller, action string) *facts.World {
	return g.Sources.World(facts.Call{Caller: caller, Action: action, Via: "oauth", Mode: policy.Live})
}

// newSecret has the form of the gate's tokens, so the secret scan knows it.
func newSecret() string { return "fg_" + rand.Text() + rand.Text() }

func digest(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
