package server

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/store"
)

const (
	loginCodeLife = 10 * time.Minute
	sessionLife   = 12 * time.Hour
)

func (s *Server) createToken(ctx context.Context, w *facts.World, req *pb.CreateTokenRequest) (*pb.CreateTokenResponse, error) {
	err := cmp.Or(names.Plain("name", req.GetName()), names.Optional(names.Plain, "agent", req.GetAgent()), names.Optional(names.Plain, "team", req.GetTeam()))
	if err := cmp.Or(err, checkLimits(req)); err != nil {
		return nil, err
	}
	name := strings.ToLower(req.GetName())
	caller := &pb.Caller{
		Kind: cmp.Or(req.GetKind(), authn.Agent), Name: name, Agent: strings.ToLower(cmp.Or(req.GetAgent(), name)), Team: strings.ToLower(req.GetTeam()),
		Repos: req.GetRepos(), ReadOnly: req.GetReadOnly(),
	}
	// A token that replaces one of the same name and agent is the same caller, so rotating it loses no branch and no history.
	caller.Id = store.TokenCallerID(name, caller.GetAgent())
	secret, token := s.Tokens.Mint(store.Named, caller, req.GetExpiresIn().AsDuration())
	err = s.Store.Change(ctx, func(tx *store.Tx) error { return tx.AddToken(token) }, audit.Act(w, describeToken(caller)))
	return &pb.CreateTokenResponse{Secret: secret, Token: token.Token}, err
}

// checkLimits refuses limits that would not bind: a person approves others' writes, and an administrator makes tokens.
func checkLimits(req *pb.CreateTokenRequest) error {
	if limited := len(req.GetRepos()) > 0 || req.GetReadOnly(); limited && cmp.Or(req.GetKind(), authn.Agent) != authn.Agent {
		return fault.Invalid("only an agent's token can be read-only or limited to some repositories: use `approvals` in the settings to say what a person may decide")
	}
	if err := policy.CheckRepos(req.GetRepos()); err != nil {
		return fault.Invalid("repos %v", err)
	}
	return nil
}

func describeToken(caller *pb.Caller) string {
	text := caller.GetKind() + " token " + caller.GetName()
	if caller.GetReadOnly() {
		text += ", read-only"
	}
	if len(caller.GetRepos()) > 0 {
		text += ", for " + strings.Join(caller.GetRepos(), ", ")
	}
	return text
}

func (s *Server) listTokens(ctx context.Context, _ *facts.World, _ *pb.ListTokensRequest) (*pb.ListTokensResponse, error) {
	tokens, err := s.Store.NamedTokens(ctx)
	answer := &pb.ListTokensResponse{}
	for _, token := range tokens {
		answer.Tokens = append(answer.Tokens, token.Token)
	}
	return answer, err
}

func (s *Server) revokeToken(ctx context.Context, w *facts.World, req *pb.RevokeTokenRequest) (*pb.RevokeTokenResponse, error) {
	if err := names.Plain("name", req.GetName()); err != nil {
		return nil, err
	}
	name := strings.ToLower(req.GetName())
	defer s.Tokens.Forget()
	return &pb.RevokeTokenResponse{}, s.Store.Change(ctx, func(tx *store.Tx) error { return tx.RevokeNamed(name) }, audit.Act(w, name))
}

func (s *Server) createLoginLink(ctx context.Context, w *facts.World, _ *pb.CreateLoginLinkRequest) (*pb.CreateLoginLinkResponse, error) {
	if w.Call.Token.Purpose != store.Named {
		return nil, fault.Invalid("a session cannot make a login link, or it would never end: use your token")
	}
	code, _, err := s.derive(ctx, w, store.LoginCode, loginCodeLife)
	return &pb.CreateLoginLinkResponse{Url: w.ConsoleURL("/login#" + code)}, err
}

func (s *Server) startSession(ctx context.Context, w *facts.World, _ *pb.StartSessionRequest) (*pb.StartSessionResponse, error) {
	secret, token, err := s.derive(ctx, w, store.Session, sessionLife)
	return &pb.StartSessionResponse{Token: secret, ExpiresAt: token.GetExpiresAt(), Caller: w.Call.Caller}, err
}

// derive makes a token for the same caller, which ends no later than the one it
// comes from. A login code is used up, and stands for the token that made it.
func (s *Server) derive(ctx context.Context, w *facts.World, purpose store.Purpose, life time.Duration) (string, store.Token, error) {
	from := w.Call.Token
	isCode, end := from.Purpose == store.LoginCode, from.GetExpiresAt()
	if isCode {
		origin, err := s.Store.NamedTokenOf(ctx, w.Call.Caller.GetId())
		if err != nil {
			return "", store.Token{}, err
		}
		end = origin.GetExpiresAt()
	}
	if end != nil {
		life = max(min(life, end.AsTime().Sub(w.Now())), time.Microsecond)
	}
	secret, token := s.Tokens.Mint(purpose, w.Call.Caller, life)
	return secret, token, s.Store.Change(ctx, func(tx *store.Tx) error {
		if err := tx.AdmitToken(w.Call.Caller.GetId()); err != nil {
			return err
		}
		if isCode {
			if fresh, err := tx.RevokeToken(from.Hash); !fresh {
				return cmp.Or(err, fault.New(codes.Unauthenticated, "this login link was used already: get a new one"))
			}
		}
		return tx.AddToken(token)
	}, audit.Act(w, ""))
}

func (s *Server) endSession(ctx context.Context, w *facts.World, _ *pb.EndSessionRequest) (*pb.EndSessionResponse, error) {
	if w.Call.Token.Purpose != store.Session {
		return nil, fault.Invalid("this token is not a console session")
	}
	defer s.Tokens.Forget()
	return &pb.EndSessionResponse{}, s.Store.Change(ctx, func(tx *store.Tx) error {
		_, err := tx.RevokeToken(w.Call.Token.Hash)
		return err
	}, audit.Act(w, ""))
}
