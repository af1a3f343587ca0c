package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"forgegate/gateways/relay"
)

const (
	// maxFormBytes holds a pasted text of over 400,000 characters in any script.
	maxFormBytes = 4 << 20
	// maxStrangersFormBytes holds the sign-in form.
	maxStrangersFormBytes = 16 << 10
)

var safetyHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Resource-Policy": "same-origin",
	// With no-referrer, browsers would send our own forms with "Origin: null".
	"Referrer-Policy":        "same-origin",
	"X-Content-Type-Options": "nosniff",
	"X-Frame-Options":        "DENY",
}

// guard refuses what another site could make a browser send.
func (c *console) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	// A proxy may rewrite Host. The call fails only without a public address, which leaves nothing to trust.
	_ = origins.AddTrustedOrigin(c.public.Scheme + "://" + c.public.Host)
	next = origins.Handler(next)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range safetyHeaders {
			w.Header().Set(name, value)
		}
		if host := address(r).Hostname(); !c.serves(host) {
			http.Error(w, fmt.Sprintf("The console is not served as %q. Use its public address, or set --public-url to this one.", host), http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func address(r *http.Request) *url.URL { return &url.URL{Host: r.Host} }

// serves keeps out a DNS name that a stranger has pointed at this machine. An IP address cannot be rebound.
func (c *console) serves(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || relay.Loopback(host) || host != "" && strings.EqualFold(host, c.public.Hostname())
}

// formToken proves that a form came from a page of this session. Every replica derives the same one.
func formToken(session string) string {
	mac := hmac.New(sha256.New, []byte(session))
	mac.Write([]byte("forgegate console form"))
	return hex.EncodeToString(mac.Sum(nil))
}

// localPath returns target if it is a page of this console, and otherwise the inbox.
func localPath(target string) string {
	// Browsers read a backslash as a slash, and drop tabs and line ends.
	odd := strings.ContainsFunc(target, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' })
	if odd || !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") {
		return "/"
	}
	return target
}
