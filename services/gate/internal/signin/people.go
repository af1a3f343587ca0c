package signin

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/store"
)

// identify asks the forge whose token this is, and lets them in if the config does.
func (s *Server) identify(ctx context.Context, token forge.Credential) (*pb.Caller, error) {
	account, err := s.upstream.Account(ctx, token)
	if err != nil {
		return nil, err
	}
	groups, err := s.upstream.Memberships(ctx, token)
	if err != nil {
		return nil, err
	}
	login := strings.ToLower(account.Login)
	team, allowed := s.roster.admit(append(groups, login))
	if !allowed {
		return nil, fault.New(codes.PermissionDenied, "the account %s is not among those who may use this gate: ask its administrator to add you to --signin-allow", login)
	}
	person := &pb.Caller{Id: s.upstream.owner(account), Kind: authn.Person, Name: login, Agent: login, Team: team, Person: login}
	if !s.useGateToken {
		person.Grant = person.GetId()
	}
	return person, nil
}

// identifyOwner is identify with the token that the gate has stored.
func (s *Server) identifyOwner(ctx context.Context, owner string) (*pb.Caller, error) {
	token, err := s.grants.token(ctx, owner)
	if err != nil {
		return nil, err
	}
	return s.identify(ctx, token)
}

// consoleLogin returns the person who has this token or console session.
func (s *Server) consoleLogin(ctx context.Context, secret string) (*pb.Caller, error) {
	token, err := s.gate.Tokens.Authenticate(ctx, secret)
	if err != nil && !fault.Is(err, codes.Unauthenticated) {
		return nil, err
	}
	if err != nil || token.Purpose == store.LoginCode || token.GetCaller().GetKind() == authn.Agent || token.GetCaller().GetPerson() != "" {
		return nil, fault.New(codes.PermissionDenied, "only a person can consent: sign in to the console in this browser, or paste a token from `forgegate token create NAME --human`")
	}
	return token.GetCaller(), nil
}

// recheck returns a connection's caller as things stand now, or ends what its person may no longer have.
func (s *Server) recheck(ctx context.Context, c store.Connection) (*pb.Caller, error) {
	atForge := c.GetCaller().GetPerson() != ""
	switch {
	case !atForge && s.upstream == nil:
		lapsed, err := s.gate.Store.Lapsed(ctx, c.Owner)
		if lapsed {
			err = s.end(ctx, c, "the token with which its person consented has expired")
		}
		return c.GetCaller(), err
	case !atForge || s.upstream == nil || !s.upstream.signedIn(c.Owner, s.upstream.Name):
		return nil, s.end(ctx, c, "people sign in to this gate in another way now")
	}
	person, err := s.recheckOwner(ctx, c.Owner)
	if err != nil {
		return nil, err
	}
	return agentOf(person, c.GetCaller().GetAgent()), nil
}

// Recheck returns a person as things stand now. Only one who signed in at a forge can have changed.
func (s *Server) Recheck(ctx context.Context, person *pb.Caller) (*pb.Caller, error) {
	switch {
	case person.GetPerson() == "":
		return person, nil
	case s.upstream == nil || !s.upstream.signedIn(person.GetId(), s.upstream.Name):
		return nil, fault.New(codes.Unauthenticated, "people sign in to this gate in another way now: sign in again")
	}
	return s.recheckOwner(ctx, person.GetId())
}

// recheckOwner asks the forge about a person again, and signs out one who would no longer get in.
func (s *Server) recheckOwner(ctx context.Context, owner string) (*pb.Caller, error) {
	person, err := s.identifyOwner(ctx, owner)
	if forge.Unauthorized(err) {
		// GitHub voids a token when it is refreshed, which another replica may just have done.
		s.grants.known.Invalidate(owner)
		person, err = s.identifyOwner(ctx, owner)
	}
	switch {
	case forge.Unauthorized(err):
		return nil, s.grants.signOut(ctx, owner, errWithdrawn.Error())
	case fault.Is(err, codes.PermissionDenied):
		return nil, s.grants.signOut(ctx, owner, "you are no longer among those who may use this gate")
	case err != nil:
		return nil, err
	case person.GetId() != owner:
		return nil, s.grants.signOut(ctx, owner, "your account has another name now")
	}
	return person, nil
}

// end ends a connection, and returns the error that tells its client why.
func (s *Server) end(ctx context.Context, c store.Connection, why string) error {
	if err := s.disconnect(ctx, c, why); err != nil {
		return err
	}
	return fault.New(codes.Unauthenticated, "the connection has ended, because %s: connect again", why)
}

func (s *Server) disconnect(ctx context.Context, c store.Connection, why string) error {
	return s.gate.commit(ctx, c.GetCaller(), "disconnect", "connection "+c.GetId()+": "+why, func(tx *store.Tx) error { return tx.EndConnection(c.GetId()) })
}
