// Package authn makes tokens, and turns one into its caller.
package authn

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/store"
)

// The kinds of caller.
const (
	Agent  = "agent"
	Person = "person"
	Admin  = "admin"
)

// recheck is how long a token is trusted without a look at the store, and so how late a revocation can bite.
const recheck = time.Second

type hash = [sha256.Size]byte

// Tokens authenticates callers.
type Tokens struct {
	store *store.Store
	now   func() time.Time
	known *otter.Cache[hash, *store.Token]
	local sync.Map // hash → *store.Token
}

// New returns the tokens of a store.
func New(s *store.Store, now func() time.Time) *Tokens {
	return &Tokens{store: s, now: now, known: otter.Must(&otter.Options[hash, *store.Token]{
		MaximumSize:      100_000,
		ExpiryCalculator: otter.ExpiryWriting[hash, *store.Token](recheck),
	})}
}

// Mint makes a token for the store, and its secret of 260 random bits. A life of zero never ends.
func (t *Tokens) Mint(purpose store.Purpose, caller *pb.Caller, life time.Duration) (string, store.Token) {
	secret := "fg_" + rand.Text() + rand.Text()
	sum := sha256.Sum256([]byte(secret))
	token := &pb.Token{Name: caller.GetName(), Caller: caller, CreatedAt: timestamppb.New(t.now()), State: "active"}
	if life > 0 {
		token.ExpiresAt = timestamppb.New(t.now().Add(life))
	}
	return secret, store.Token{Token: token, Purpose: purpose, Hash: sum[:]}
}

// Local makes a token that only this process knows, for callers inside it.
func (t *Tokens) Local(caller *pb.Caller) string {
	secret, token := t.Mint(store.Named, caller, 0)
	t.local.Store(hash(token.Hash), &token)
	return secret
}

// Authenticate returns the active token that has the secret.
func (t *Tokens) Authenticate(ctx context.Context, secret string) (*store.Token, error) {
	if secret == "" {
		return nil, fault.New(codes.Unauthenticated, "no token was sent: send `Authorization: Bearer TOKEN`, with one from `forgegate token create`")
	}
	sum := sha256.Sum256([]byte(secret))
	if token, ok := t.local.Load(sum); ok {
		return token.(*store.Token), nil
	}
	return t.known.Get(ctx, sum, otter.LoaderFunc[hash, *store.Token](t.load))
}

// Forget makes this gate honour its own revocations at once.
func (t *Tokens) Forget() { t.known.InvalidateAll() }

func (t *Tokens) load(ctx context.Context, sum hash) (*store.Token, error) {
	// Other calls wait for this answer too.
	token, err := t.store.Token(context.WithoutCancel(ctx), sum[:])
	switch {
	case err != nil:
		return nil, err
	case token == nil:
		return nil, fault.New(codes.Unauthenticated, "the gate does not know this token: use one from `forgegate token create`, not a forge's token")
	case token.GetState() != "active":
		return nil, fault.New(codes.Unauthenticated, "this token is %s: get a new one", token.GetState())
	}
	return token, nil
}
