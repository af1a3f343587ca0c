package forge

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"forgegate/services/gate/internal/fault"
)

// parseAddress checks a forge's URL. Its errors leave the text out, since it may hold a password.
func parseAddress(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, fault.Invalid("the forge's URL is not a web address: write it as https://forge.example.com")
	case u.User != nil:
		return nil, fault.Invalid("the forge's URL has a user name or password in it: take that out, and set the token instead")
	case u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
		return nil, fault.Invalid(`the forge's URL has a "?" or "#" part: take that out`)
	}
	u.Host = strings.ToLower(u.Host)
	return u, nil
}

// HTTPClient keeps no connection open: one that went stale could cost a refresh token its only answer.
func (c *client) HTTPClient(timeout time.Duration) *http.Client {
	transport := c.transport.Clone()
	transport.DisableKeepAlives = true
	return &http.Client{
		Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// newTransport speaks HTTP/1.1 only. There Go sends a write again only if no byte
// of it left, whereas over HTTP/2 it also does so after some stream errors.
func newTransport(caFile string) (*http.Transport, error) {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: maxInFlight,
		// Shorter than the minute after which common proxies hang up, which can cost a write its answer.
		IdleConnTimeout:        50 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
		Protocols:              new(http.Protocols),
	}
	transport.Protocols.SetHTTP1(true)
	if caFile == "" {
		return transport, nil
	}
	certificates, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fault.Invalid("cannot read the forge's CA file: %v", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fault.Conflict("cannot read the system's certificate authorities: %v", err)
	}
	if !roots.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(certificates), "\ufeff"))) {
		return nil, fault.Invalid("the CA file %s holds no certificate: it must be in PEM form (BEGIN CERTIFICATE)", caFile)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return transport, nil
}

// APIURL is the root of the REST API, without a trailing slash.
func (c *client) APIURL() string { return c.api }

// WebURL implements forge.Forge.
func (c *client) WebURL() string { return c.web }

// page is a web address in the repository.
func (c *client) page(r Repo, below string) string {
	return c.web + "/" + segment(r.Owner) + "/" + segment(r.Name) + below
}

// Remote implements forge.Forge.
func (c *client) Remote(ctx context.Context, r Repo) (Remote, error) {
	token, err := c.credential(ctx, r)
	if err != nil {
		return Remote{}, err
	}
	return Remote{URL: c.page(r, ".git"), Authorization: Credential("Basic " + basicAuth(token)), CAFile: c.caFile}, nil
}

// basicAuth has the user name that GitHub wants for an App. Forgejo takes any.
func basicAuth(token Credential) string {
	return base64.StdEncoding.EncodeToString([]byte("x-access-token:" + string(token)))
}
