package authn

import (
	"context"
	"strings"

	"google.golang.org/grpc/metadata"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/store"
)

// FromMetadata returns the active token that a gRPC call carries.
func (t *Tokens) FromMetadata(ctx context.Context) (*store.Token, error) {
	scheme, secret, _ := strings.Cut(Header(ctx, pb.HeaderAuthorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		secret = ""
	}
	token, err := t.Authenticate(ctx, strings.TrimSpace(secret))
	if err != nil {
		return nil, err
	}
	return token, checkAudience(token, Header(ctx, pb.HeaderResource))
}

// Header returns the value of a call's metadata, if it has exactly one.
func Header(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) == 1 {
		return values[0]
	}
	return ""
}
