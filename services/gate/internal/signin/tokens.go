package signin

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/store"
)

var (
	errNoVoucher = fault.New(codes.Unauthenticated, "this code or refresh token is unknown, expired, revoked or another client's: connect again")
	errReplayed  = fault.New(codes.Unauthenticated, "a code or refresh token of it was used twice")
	errStale     = fault.New(codes.Unauthenticated, "this refresh token has been replaced by a newer one: restart this window of your app, or connect again")
)

// VerifyClient authenticates a client at the token and revocation endpoints.
func (p *provider) VerifyClient(ctx context.Context, r *op.Request[op.ClientCredentials]) (op.Client, error) {
	if r.Data.ClientAssertion != "" {
		return nil, p.refuse(ctx, oidc.ErrInvalidClient().WithDescription("the gate takes no client assertion: use one of %v", authMethods))
	}
	// Such a client has no secret, so its document has nothing to say here, and need not be up.
	if p.described(r.Data.ClientID) {
		return libraryClient{known: &pb.OAuthClient{Id: r.Data.ClientID}}, nil
	}
	client, err := p.client(ctx, r.Data.ClientID)
	if err != nil {
		return nil, p.refuse(ctx, err)
	}
	if want := client.GetSecretSha256(); len(want) > 0 && subtle.ConstantTimeCompare(want, digest(r.Data.ClientSecret)) != 1 {
		return nil, p.refuse(ctx, oidc.ErrInvalidClient().WithDescription("the client's secret is missing or wrong"))
	}
	return libraryClient{known: client}, nil
}

// offer is a client's request to trade a code or a refresh token.
type offer struct {
	clientID, resource string
	// hash is that of the code or refresh token.
	hash []byte
	// sender is empty if the gate cannot tell it.
	sender string
	// arrived is the time by which it is judged, so that a slow forge cannot turn it into a replay.
	arrived time.Time
}

func offerOf[T any](p *provider, r *op.ClientRequest[T], secret string) offer {
	return offer{
		clientID: r.Client.GetID(), resource: r.Form.Get("resource"), hash: digest(secret),
		sender: r.Header.Get(senderHeader), arrived: p.gate.Sources.Now(),
	}
}

// CodeExchange trades a code for the first tokens.
func (p *provider) CodeExchange(ctx context.Context, r *op.ClientRequest[oidc.AccessTokenRequest]) (*op.Response, error) {
	return p.trade(ctx, offerOf(p, r, r.Data.Code), func(v *store.Voucher) (*pb.Caller, error) {
		if v.Challenge == "" {
			return nil, errNoVoucher
		}
		if r.Data.RedirectURI != v.GetRedirectUri() {
			return nil, oidc.ErrInvalidGrant().WithDescription("redirect_uri is not the one to which the code was sent")
		}
		// The proof comes before the test for a replay, so one who only saw a code cannot end its connection.
		return v.GetCaller(), op.AuthorizeCodeChallenge(r.Data.CodeVerifier, &oidc.CodeChallenge{Challenge: v.Challenge, Method: oidc.CodeChallengeMethodS256})
	})
}

// RefreshToken trades a refresh token for new tokens, if its person would still get in.
func (p *provider) RefreshToken(ctx context.Context, r *op.ClientRequest[oidc.RefreshTokenRequest]) (*op.Response, error) {
	o := offerOf(p, r, r.Data.RefreshToken)
	return p.trade(ctx, o, func(v *store.Voucher) (*pb.Caller, error) {
		if v.Challenge != "" {
			return nil, errNoVoucher
		}
		if err := o.usable(v); err != nil {
			return nil, err
		}
		return p.recheck(ctx, v.Connection)
	})
}

// trade spends a voucher that check accepts, and issues tokens to the caller that check returns.
func (p *provider) trade(ctx context.Context, o offer, check func(*store.Voucher) (*pb.Caller, error)) (*op.Response, error) {
	v, err := p.voucher(ctx, o.hash)
	switch {
	case err != nil:
		return nil, p.refuse(ctx, err)
	case v == nil || v.GetClientId() != o.clientID:
		return nil, p.refuse(ctx, errNoVoucher)
	case o.resource != "" && authn.Canonical(o.resource) != v.GetResource():
		return nil, oidc.ErrInvalidTarget().WithDescription("the person consented to another resource")
	}
	var tokens *oidc.AccessTokenResponse
	caller, err := check(v)
	if err == nil {
		tokens, err = p.issue(ctx, o, v.Connection, caller)
	}
	switch {
	case errors.Is(err, errReplayed):
		err = p.end(ctx, v.Connection, errReplayed.Error())
	case errors.Is(err, errStale):
		err = p.noteStale(ctx, o, v.Connection)
	}
	if err != nil {
		return nil, p.refuse(ctx, err)
	}
	return op.NewResponse(tokens), nil
}

func (s *Server) voucher(ctx context.Context, hash []byte) (v *store.Voucher, err error) {
	err = s.gate.Store.Read(ctx, func(r store.Reader) error {
		v, err = r.Voucher(hash)
		return err
	})
	return v, err
}

// usable takes a spent voucher for a stolen one, with one exception: an idle window of an app keeps
// the refresh token that another window has traded since, and sends it from the same address.
func (o offer) usable(v *store.Voucher) error {
	if v == nil {
		return errNoVoucher
	}
	isCode := v.Challenge != ""
	replayed := !v.Spent.IsZero() && (isCode || o.arrived.Sub(v.Spent) > refreshGrace)
	switch {
	case replayed && !isCode && o.sender != "" && o.sender == v.GetRenewedFrom():
		return errStale
	case replayed:
		return errReplayed
	case !o.arrived.Before(v.Expires):
		return errNoVoucher
	}
	return nil
}

func (s *Server) issue(ctx context.Context, o offer, c store.Connection, caller *pb.Caller) (*oidc.AccessTokenResponse, error) {
	secret, access := s.gate.Tokens.Mint(store.Access, caller, accessLife)
	access.Name, access.Resource = c.GetId(), c.GetResource()
	tokens := &oidc.AccessTokenResponse{AccessToken: secret, TokenType: oidc.BearerToken, RefreshToken: newSecret(), ExpiresIn: uint64(accessLife.Seconds())}
	return tokens, s.gate.Store.Change(ctx, func(tx *store.Tx) error {
		// Another replica may have spent it, or changed or ended the connection, since it was read.
		v, err := tx.Voucher(o.hash)
		if err := cmp.Or(err, o.usable(v), tx.AdmitToken(caller.GetId())); err != nil {
			return err
		}
		v.Caller, v.RenewedFrom = caller, o.sender
		return cmp.Or(tx.Spend(o.hash, v.Connection.Connection, refreshLife), tx.AddVoucher(digest(tokens.RefreshToken), c.GetId(), "", refreshLife), tx.AddToken(access))
	})
}

// noteStale records a stale refresh token, counts it for the connection's person to see, and returns the refusal.
func (s *Server) noteStale(ctx context.Context, o offer, c store.Connection) error {
	ctx = context.WithoutCancel(ctx)
	detail := fault.Invalid("connection %s: a replaced refresh token came back from the address of the last refresh", c.GetId())
	_ = s.gate.Audit.Fail(ctx, s.gate.world(c.GetCaller(), "stale_refresh"), audit.Decision{}, detail) // It returns what it recorded.
	return cmp.Or[error](s.gate.Store.Change(ctx, func(tx *store.Tx) error { return tx.CountStale(o.hash) }), errStale)
}

// Revocation is RFC 7009. Either kind of token ends its whole connection, and one that is unknown is no error.
func (p *provider) Revocation(ctx context.Context, r *op.ClientRequest[oidc.RevocationRequest]) (*op.Response, error) {
	c, err := p.connectionOf(ctx, r.Data.Token)
	switch {
	case c == nil:
	case c.GetClientId() != r.Client.GetID():
		err = errNoVoucher
	default:
		err = p.disconnect(ctx, *c, "its client revoked it")
	}
	if err != nil {
		return nil, p.refuse(ctx, err)
	}
	return op.NewResponse(struct{}{}), nil
}

// connectionOf returns the live connection of a refresh or access token, or nil.
func (s *Server) connectionOf(ctx context.Context, secret string) (*store.Connection, error) {
	v, err := s.voucher(ctx, digest(secret))
	if err != nil {
		return nil, err
	}
	if v != nil && v.Challenge == "" {
		return &v.Connection, nil
	}
	token, err := s.gate.Store.Token(ctx, digest(secret))
	if token == nil || token.Purpose != store.Access {
		return nil, err
	}
	return s.gate.Store.Connection(ctx, token.GetName())
}
