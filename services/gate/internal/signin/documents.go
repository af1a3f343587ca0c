package signin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/zitadel/oidc/v3/pkg/oidc"

	pb "forgegate/proto/forgegate/v1"
)

const (
	maxDocumentBytes = 16 << 10
	documentTimeout  = 5 * time.Second
	documentLife     = 5 * time.Minute
)

var errNotPublic = errors.New("is not at a public address")

// documents fetches client-id metadata documents, from addresses that strangers choose.
type documents struct {
	transport *http.Transport
	timeout   time.Duration
	known     *otter.Cache[string, *pb.OAuthClient]
}

// newDocuments asks allowed about the very address that is dialled, so a name that resolves
// differently the second time gains nothing. For the same reason it uses no proxy.
func newDocuments(allowed func(netip.Addr) bool) *documents {
	dialer := &net.Dialer{Timeout: documentTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err != nil || !allowed(to.Addr()) {
			return errNotPublic
		}
		return nil
	}}
	return &documents{
		transport: &http.Transport{
			DialContext: dialer.DialContext, TLSHandshakeTimeout: documentTimeout, DisableKeepAlives: true, MaxResponseHeaderBytes: 32 << 10,
		},
		timeout: documentTimeout,
		known: otter.Must(&otter.Options[string, *pb.OAuthClient]{
			MaximumSize: 1000, ExpiryCalculator: otter.ExpiryWriting[string, *pb.OAuthClient](documentLife),
		}),
	}
}

// notPublic are the special-purpose ranges that netip has no method for.
var notPublic = []string{
	"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24",
	"203.0.113.0/24", "240.0.0.0/4", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
	"168.63.129.16/32", // Azure's host agent
}

// public reports whether an address is on the open internet.
func public(ip netip.Addr) bool {
	ip = ip.Unmap()
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(ip) }
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && (ip.Is4() || within("2000::/3")) && !slices.ContainsFunc(notPublic, within)
}

func isDocument(clientID string) bool { return strings.HasPrefix(clientID, "https://") }

func (d *documents) client(ctx context.Context, id string) (*pb.OAuthClient, error) {
	if client := wellKnownClient(id); client != nil {
		return client, nil
	}
	client, err := d.known.Get(ctx, id, otter.LoaderFunc[string, *pb.OAuthClient](d.load))
	if err != nil {
		return nil, oidc.ErrInvalidClient().WithDescription(
			"the client's metadata document %.100q %v; the gate's administrator can list the client in signin-clients instead", id, err)
	}
	return client, nil
}

func (d *documents) load(ctx context.Context, id string) (*pb.OAuthClient, error) {
	u, err := parseAddress(id)
	if err != nil {
		return nil, err
	}
	if len(u.Path) < 2 || path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/") {
		return nil, errors.New(`needs a path, with no "." or ".." in it`)
	}
	body, err := d.fetch(ctx, id)
	if err != nil {
		return nil, err
	}
	var document struct {
		clientMetadata
		// ChatGPT prefers a signed assertion, and lists here what else it can do.
		AuthMethods []oidc.AuthMethod `json:"token_endpoint_auth_methods_supported"`
	}
	switch {
	case json.Unmarshal(body, &document) != nil:
		return nil, errors.New("is not a JSON object of client metadata")
	case document.ID != id:
		return nil, errors.New("has another client_id than its own address")
	case document.AuthMethod != "" && !slices.Contains(append(document.AuthMethods, document.AuthMethod), oidc.AuthMethodNone):
		return nil, errors.New(`does not offer the token_endpoint_auth_method "none"`)
	}
	return &pb.OAuthClient{Id: id, Name: document.shownName(), RedirectUris: document.RedirectURIs}, nil
}

// fetch uses the transport directly, so no redirect is followed.
func (d *documents) fetch(ctx context.Context, address string) ([]byte, error) {
	// Other requests may wait for this answer too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {"forgegate"}}
	response, err := d.transport.RoundTrip(req)
	if err != nil {
		// One answer for every cause, or it would tell a stranger which inside names exist.
		return nil, errors.New("cannot be fetched: it must be at a public address, with a valid certificate")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("answered with status %d, and only 200 counts", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes+1))
	if err != nil || len(body) > maxDocumentBytes {
		return nil, fmt.Errorf("is larger than %d KiB, or took more than %s", maxDocumentBytes>>10, d.timeout)
	}
	return body, nil
}
