package signin

import (
	"net/http"
	"net/netip"
	"strings"
)

const (
	forwardedFor = "X-Forwarded-For"
	// senderHeader takes a request's sender past the library, which shows its provider only headers.
	senderHeader = "Forgegate-Sender"
	maxHops      = 8
)

// origin is where an HTTP request came from.
type origin struct {
	// peer connected to the gateway.
	peer netip.Addr
	// hops are the entries of X-Forwarded-For. The last proxy wrote the last one, and anyone may have
	// written the others. One that is no IP address is the zero value.
	hops []netip.Addr
}

func originOf(peer string, header http.Header) origin {
	o := origin{peer: parseIP(peer)}
	for _, line := range header.Values(forwardedFor) {
		for hop := range strings.SplitSeq(line, ",") {
			o.hops = append(o.hops, parseIP(strings.TrimSpace(hop)))
		}
	}
	return o
}

// parseIP drops the port that some proxies add.
func parseIP(text string) netip.Addr {
	ip, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		ip = withPort.Addr()
	}
	return ip.Unmap().WithZone("")
}

// forwarded reports whether a proxy has named its client. Only an inside address is taken for a proxy.
func (o origin) forwarded() bool {
	return (o.peer.IsLoopback() || o.peer.IsPrivate()) && len(o.hops) > 0 && o.hops[len(o.hops)-1].IsValid()
}

// nearest is the address that the client cannot choose. It may be a proxy's, so it serves only for rate limits.
func (o origin) nearest() netip.Addr {
	if o.forwarded() {
		return o.hops[len(o.hops)-1]
	}
	return o.peer
}

// sender tells one client's requests from another's. It is empty if the gate may be seeing only a proxy,
// which all clients share. It has every hop, so that a second proxy hides nobody, and a forged hop never matches.
func (o origin) sender(behindProxy bool) string {
	route := o.hops
	switch {
	case len(route) == 0 && !behindProxy:
		route = []netip.Addr{o.peer}
	case !o.forwarded() || len(route) > maxHops:
		return ""
	case route[0] == o.peer || route[0] == netip.IPv6Loopback() || route[0] == netip.AddrFrom4([4]byte{127, 0, 0, 1}):
		return "" // A tunnel on the proxy's machine looks like this.
	}
	var shown []string
	for _, hop := range route {
		switch {
		case !hop.IsValid():
			return ""
		case hop.Is4() || hop.IsLoopback():
			shown = append(shown, hop.String())
		default:
			shown = append(shown, network(hop).String())
		}
	}
	return strings.Join(shown, " via ")
}

// network counts an IPv6 /64 as one address, since one machine may hold it all, and moves about in it.
func network(ip netip.Addr) netip.Prefix {
	prefix, _ := ip.Prefix(min(ip.BitLen(), 64))
	return prefix
}
