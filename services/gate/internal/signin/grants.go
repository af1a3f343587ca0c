package signin

import (
	"context"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"time"

	"github.com/maypok86/otter/v2"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/poll"
	"forgegate/services/gate/internal/store"
)

// refreshLease outlasts a request to the forge.
const refreshLease = forgeTimeout + 5*time.Second

// grants keeps each person's forge token fresh. There is one to a person, whatever they
// connect, because on Forgejo each sign-in voids the refresh token of the last.
type grants struct {
	gate     Gate
	upstream *upstream
	vault    cipher.AEAD
	known    *otter.Cache[string, forgeToken]
}

func newGrants(gate Gate, u *upstream, vault cipher.AEAD) *grants {
	return &grants{gate: gate, upstream: u, vault: vault, known: otter.Must(&otter.Options[string, forgeToken]{
		MaximumSize: 10_000, ExpiryCalculator: otter.ExpiryWriting[string, forgeToken](time.Second),
	})}
}

// due leaves a quarter of a token's life for the calls that are using it.
func (g *grants) due(t forgeToken) bool {
	return t.Refresh != "" && t.Life > 0 && g.gate.Sources.Now().Sub(t.Got) > t.Life*3/4
}

func (g *grants) token(ctx context.Context, owner string) (forge.Credential, error) {
	if t, ok := g.known.GetIfPresent(owner); ok && g.due(t) {
		g.known.Invalidate(owner)
	}
	t, err := g.known.Get(ctx, owner, otter.LoaderFunc[string, forgeToken](g.load))
	return t.access(), err
}

// load refreshes a token that is due, or waits for the replica that does. A refresh token
// works once, so the work goes on even if the call that asked for it is cancelled.
func (g *grants) load(ctx context.Context, owner string) (t forgeToken, err error) {
	ctx = context.WithoutCancel(ctx)
	done, err := poll.Until(ctx, refreshLease+time.Second, func() (bool, error) {
		sealed, err := g.gate.Store.Grant(ctx, owner)
		if err != nil {
			return false, err
		}
		if t, err = g.open(owner, sealed); err != nil || !g.due(t) {
			return true, err
		}
		if mine, err := g.gate.Store.LeaseGrant(ctx, owner, sealed, refreshLease); !mine {
			return false, err
		}
		var current bool
		t, current, err = g.refresh(ctx, owner, sealed, t)
		return current, err
	})
	if err == nil && !done {
		err = g.upstream.silent()
	}
	return t, err
}

// refresh reports that its result is not current if the person signed in again meanwhile.
func (g *grants) refresh(ctx context.Context, owner string, sealed []byte, old forgeToken) (t forgeToken, current bool, err error) {
	t, failure := g.upstream.refresh(ctx, old)
	next := sealed
	if failure == nil {
		t.Got, next = g.gate.Sources.Now(), g.seal(owner, t)
	}
	if current, err = g.gate.Store.ReleaseGrant(ctx, owner, sealed, next); !current {
		return t, false, err
	}
	if errors.Is(failure, errWithdrawn) {
		failure = g.signOut(ctx, owner, errWithdrawn.Error())
	}
	return t, true, failure
}

// signOut ends all that a person has, and returns the error that tells them why.
func (g *grants) signOut(ctx context.Context, owner, why string) error {
	defer g.known.Invalidate(owner)
	if err := g.gate.commit(ctx, &pb.Caller{Id: owner, Kind: authn.Person}, "sign_out", why, func(tx *store.Tx) error { return tx.SignOut(owner) }); err != nil {
		return err
	}
	return fault.New(codes.Unauthenticated, "%s: sign in again", why)
}

// seal binds a token to its owner, so that a row copied to another person does not open.
func (g *grants) seal(owner string, t forgeToken) []byte {
	t.Got = g.gate.Sources.Now()
	plain, _ := json.Marshal(t) // It holds only plain values.
	return g.vault.Seal(nil, nil, plain, []byte(owner))
}

func (g *grants) open(owner string, sealed []byte) (t forgeToken, err error) {
	plain, err := g.vault.Open(nil, nil, sealed, []byte(owner))
	if err != nil && sealed != nil {
		g.gate.Log.Error("a stored forge token does not open: all replicas need the same sign-in key", "caller", owner)
	}
	if err != nil || json.Unmarshal(plain, &t) != nil || t.Access == "" {
		return t, fault.New(codes.Unauthenticated, "the gate no longer has your forge token: sign in again")
	}
	return t, nil
}
