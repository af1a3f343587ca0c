package rig

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// caddyOptions keep Caddy to loopback and to its own folder: no admin API, no ACME, and no root in a trust store.
const caddyOptions = `{
	admin off
	persist_config off
	default_bind 127.0.0.1
	https_port %s
	auto_https disable_redirects
	local_certs
	skip_install_trust
	ocsp_stapling off
	storage file_system data
	servers {
		protocols h1 h2
	}
}
`

// A CaddyServer is a real HTTPS proxy, with an authority of its own.
type CaddyServer struct {
	// Address is where it listens. Host is the name of its site, which is never looked up.
	Address, Host string
	// Certificate is that of its site.
	Certificate *x509.Certificate

	roots *x509.CertPool
}

// Caddy serves a Caddyfile that has one site, and no global options, until the test ends.
func Caddy(t testing.TB, host, caddyfile string) *CaddyServer {
	t.Helper()
	program, err := findServer("caddy")
	need(t, err)
	dir, err := newHome("caddy")
	require.NoError(t, err)
	t.Cleanup(dir.remove)
	c := &CaddyServer{Host: host, roots: x509.NewCertPool()}
	c.Address, err = FreeAddress()
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(c.Address)
	require.NoError(t, os.WriteFile(dir.path("Caddyfile"), []byte(fmt.Sprintf(caddyOptions, port)+caddyfile), 0o644))
	server, err := dir.serve(func() error { return c.shakeHands(dir) }, program, "run", "--config", "Caddyfile")
	require.NoError(t, err)
	t.Cleanup(func() { server.stop(os.Kill) })
	return c
}

func (c *CaddyServer) shakeHands(dir home) error {
	root, err := os.ReadFile(dir.path("data/pki/authorities/local/root.crt"))
	if err != nil {
		return err
	}
	c.roots.AppendCertsFromPEM(root)
	conn, err := tls.Dial("tcp", c.Address, &tls.Config{ServerName: c.Host, RootCAs: c.roots})
	if err != nil {
		return err
	}
	c.Certificate = conn.ConnectionState().PeerCertificates[0]
	return conn.Close()
}

// From returns the transport of a machine at a loopback address, such as 127.0.0.2, on which the site's name leads to this Caddy.
func (c *CaddyServer) From(ip string) *http.Transport {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
	return &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: c.roots}, ForceAttemptHTTP2: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == c.Host+":443" {
				address = c.Address
			}
			return dialer.DialContext(ctx, network, address)
		},
	}
}
