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
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/store"
)

var (
	errNoVoucher = fault.New(codes.Unauthenticated, "this code or refresh token is unknown, expired, revoked or another client's: connect again")
	errReplayed  = fault.New(codes.Unauthenticated, "a code or refresh token of it was used twice")
)

// VerifyClient authenticates a client at the token and revocation endpoints.
func (p *provider) VerifyClient(ctx context.Context, r *op.Request[op.ClientCredentials]) (op.Client, error) {
	if r.Data.ClientAssertion != "" {
		return nil, p.refuse(ctx, oidc.ErrInvalidClient().WithDescription("the gate takes no client assertion: use one of %v", authMethods))
	}
	// Such a client has no secret, so its document has nothing to say here, and need not be up.
	if isDocument(r.Data.ClientID) {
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

// CodeExchange trades a code for the first tokens.
func (p *provider) CodeExchange(ctx context.Context, r *op.ClientRequest[oidc.AccessTokenRequest]) (*op.Response, error) {
	return p.trade(ctx, r.Client, r.Data.Code, r.Form.Get("resource"), func(v *store.Voucher) (*pb.Caller, error) {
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
	arrived := p.gate.Sources.Now()
	return p.trade(ctx, r.Client, r.Data.RefreshToken, r.Form.Get("resource"), func(v *store.Voucher) (*pb.Caller, error) {
		if v.Challenge != "" {
			return nil, errNoVoucher
		}
		if err := usable(v, arrived); err != nil {
			return nil, err
		}
		return p.recheck(ctx, v.Connection)
	})
}

// trade spends a voucher that check accepts, and issues tokens to the caller that check returns.
func (p *provider) trade(ctx context.Context, client op.Client, secret, resource string, check func(*store.Voucher) (*pb.Caller, error)) (*op.Response, error) {
	arrived := p.gate.Sources.Now()
	v, err := p.voucher(ctx, secret)
	switch {
	case err != nil:
		return nil, p.refuse(ctx, err)
	case v == nil || v.GetClientId() != client.GetID():
		return nil, p.refuse(ctx, errNoVoucher)
	case resource != "" && authn.Canonical(resource) != v.GetResource():
		return nil, oidc.ErrInvalidTarget().WithDescription("the person consented to another resource")
	}
	var tokens *oidc.AccessTokenResponse
	caller, err := check(v)
	if err == nil {
		v.Caller = caller
		tokens, err = p.issue(ctx, digest(secret), v.Connection.Connection, arrived)
	}
	if errors.Is(err, errReplayed) {
		err = p.end(ctx, v.Connection, errReplayed.Error())
	}
	if err != nil {
		return nil, p.refuse(ctx, err)
	}
	return op.NewResponse(tokens), nil
}

func (s *Server) voucher(ctx context.Context, secret string) (v *store.Voucher, err error) {
	err = s.gate.Store.Read(ctx, func(r store.Reader) error {
		v, err = r.Voucher(digest(secret))
		return err
	})
	return v, err
}

// usable judges by when the request arrived, so that a slow forge cannot turn it into a replay.
func usable(v *store.Voucher, arrived time.Time) error {
	switch {
	case v == nil:
		return errNoVoucher
	case !v.Spent.IsZero() && (v.Challenge != "" || arrived.Sub(v.Spent) > refreshGrace):
		return errReplayed
	case !arrived.Before(v.Expires):
		return errNoVoucher
	}
	return nil
}

func (s *Server) issue(ctx context.Context, spent []byte, c *pb.Connection, arrived time.Time) (*oidc.AccessTokenResponse, error) {
	secret, access := s.gate.Tokens.Mint(store.Access, c.GetCaller(), accessLife)
	access.Name, access.Resource = c.GetId(), c.GetResource()
	tokens := &oidc.AccessTokenResponse{AccessToken: secret, TokenType: oidc.BearerToken, RefreshToken: newSecret(), ExpiresIn: uint64(accessLife.Seconds())}
	return tokens, s.gate.Store.Change(ctx, func(tx *store.Tx) error {
		// Another replica may have spent it, or ended the connection, since it was read.
		v, err := tx.Voucher(spent)
		if err := cmp.Or(err, usable(v, arrived), tx.AdmitToken(c.GetCaller().GetId())); err != nil {
			return err
		}
		return cmp.Or(tx.Spend(spent, c, refreshLife), tx.AddVoucher(digest(tokens.RefreshToken), c.GetId(), "", refreshLife), tx.AddToken(access))
	})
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
	v, err := s.voucher(ctx, secret)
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
