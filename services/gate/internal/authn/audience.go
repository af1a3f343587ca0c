package authn

import (
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/store"
)

// checkAudience refuses an OAuth token anywhere but at the MCP endpoint for which it was issued.
func checkAudience(token *store.Token, called string) error {
	if token.Purpose != store.Access || called == token.Resource || Canonical(called) == token.Resource {
		return nil
	}
	return fault.New(codes.Unauthenticated, "this token is good only at %s: sign in at this address, or use a token from `forgegate token create`", token.Resource)
}

// Canonical writes a web address with its host in lower case, and without a default port or a final slash.
func Canonical(address string) string {
	u, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil {
		return address
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return u.String()
}
