package transport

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
	"forgegate/services/gate/internal/forge"
)

// ParseURL checks a forge's URL. Its errors leave the text out, since it may hold a password.
func ParseURL(text string) (*url.URL, error) {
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

// HTTPClient implements forge.Forge. It reuses no connection: a refresh token works only
// once, so an answer that is lost on a stale connection cannot be asked for again.
func (c *Client) HTTPClient(timeout time.Duration) *http.Client {
	t := c.transport.Clone()
	t.DisableKeepAlives = true
	return &http.Client{
		Transport: t, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// newTransport allows only HTTP/1.1. Over HTTP/1.1 Go resends a write only if none of it was
// sent, whereas over HTTP/2 it also does so after some stream errors.
func newTransport(caFile string) (*http.Transport, error) {
	t := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: maxInFlight,
		// Common proxies close an idle connection after a minute. A write sent at that moment would lose its answer.
		IdleConnTimeout:        50 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
		Protocols:              new(http.Protocols),
	}
	t.Protocols.SetHTTP1(true)
	if caFile == "" {
		return t, nil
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
	t.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return t, nil
}

// APIURL is the root of the REST API, without a trailing slash.
func (c *Client) APIURL() string { return c.apiURL }

// WebURL implements forge.Forge.
func (c *Client) WebURL() string { return c.webURL }

// RepoURL is the web address of the repository, followed by below.
func (c *Client) RepoURL(r forge.Repo, below string) string {
	return c.webURL + "/" + Escape(r.Owner) + "/" + Escape(r.Name) + below
}

// Remote implements forge.Forge.
func (c *Client) Remote(ctx context.Context, r forge.Repo) (forge.Remote, error) {
	token, err := c.credential(ctx, r)
	if err != nil {
		return forge.Remote{}, err
	}
	return forge.Remote{URL: c.RepoURL(r, ".git"), Authorization: forge.Credential("Basic " + basicAuth(token)), CAFile: c.caFile}, nil
}

// basicAuth encodes the token with the user name that GitHub requires for an App. Forgejo accepts any.
func basicAuth(token forge.Credential) string {
	return base64.StdEncoding.EncodeToString([]byte("x-access-token:" + string(token)))
}
