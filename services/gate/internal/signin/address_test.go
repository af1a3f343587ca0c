package signin

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Nothing is dialled here: addresses are only read.
func TestASenderIsNeverAProxy(t *testing.T) {
	for name, c := range map[string]struct {
		peer            string
		lines           []string
		behindProxy     bool
		nearest, sender string
	}{
		"on one machine":             {"127.0.0.1", nil, false, "127.0.0.1", "127.0.0.1"},
		"on one machine, by IPv6":    {"::1", nil, false, "::1", "::1"},
		"a proxy that names nobody":  {"10.0.0.2", nil, true, "10.0.0.2", ""},
		"a public proxy":             {"192.0.2.9", nil, true, "192.0.2.9", ""},
		"a stranger's header":        {"192.0.2.9", []string{"203.0.113.5"}, false, "192.0.2.9", ""},
		"a proxy's client":           {"10.0.0.2", []string{"203.0.113.5"}, true, "203.0.113.5", "203.0.113.5"},
		"a client inside":            {"127.0.0.1", []string{"10.1.2.3"}, true, "10.1.2.3", "10.1.2.3"},
		"a port":                     {"::ffff:10.0.0.2", []string{"203.0.113.5:4711"}, true, "203.0.113.5", "203.0.113.5"},
		"an IPv6 network":            {"fd00::2", []string{"[2001:db8::7]:4711"}, true, "2001:db8::7", "2001:db8::/64"},
		"two proxies":                {"10.0.0.2", []string{"203.0.113.5, 10.0.0.1"}, true, "10.0.0.1", "203.0.113.5 via 10.0.0.1"},
		"two lines":                  {"10.0.0.2", []string{"203.0.113.5", "192.0.2.9"}, true, "192.0.2.9", "203.0.113.5 via 192.0.2.9"},
		"the proxy's own address":    {"10.0.0.2", []string{"10.0.0.2"}, true, "10.0.0.2", ""},
		"a tunnel beside the proxy":  {"10.0.0.2", []string{"127.0.0.1"}, true, "127.0.0.1", ""},
		"the same, by IPv6":          {"127.0.0.1", []string{"::1"}, true, "::1", ""},
		"a hidden client":            {"10.0.0.2", []string{"unknown"}, false, "10.0.0.2", ""},
		"a hidden client, two hops":  {"10.0.0.2", []string{"unknown, 10.0.0.1"}, true, "10.0.0.1", ""},
		"an empty header":            {"127.0.0.1", []string{""}, false, "127.0.0.1", ""},
		"more hops than are kept":    {"10.0.0.2", []string{strings.Repeat("192.0.2.9,", maxHops) + "10.0.0.1"}, true, "10.0.0.1", ""},
		"a gateway that saw nothing": {"", nil, false, "invalid IP", ""},
	} {
		from := originOf(c.peer, http.Header{forwardedFor: c.lines})
		assert.Equal(t, []string{c.nearest, c.sender}, []string{from.nearest().String(), from.sender(c.behindProxy)}, name)
	}
}
