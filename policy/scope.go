package policy

import (
	"fmt"
	"net/netip"
	"slices"
)

// A Scope says how far inside a network an address lies. A rule that admits one
// scope admits those before it.
type Scope uint8

// The scopes, from the outside in.
const (
	Public   Scope = iota // the internet, and the documentation ranges
	Private               // RFC 1918, 100.64/10, unique local, and other ranges with no global route
	Local                 // loopback, link-local, cloud metadata, this machine
	Unusable              // unspecified, multicast, broadcast, unassigned: no rule admits these
)

// String returns the scope's name in lower case.
func (s Scope) String() string {
	return [...]string{"public", "private", "local", "unusable"}[min(s, Unusable)]
}

// MarshalText returns the same text as String.
func (s Scope) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (s *Scope) UnmarshalText(text []byte) error {
	for scope := range Unusable + 1 {
		if scope.String() == string(text) {
			*s = scope
			return nil
		}
	}
	return fmt.Errorf("%q is not a scope", string(text))
}

// The tables below are never written.
var (
	nat64      = netip.MustParsePrefix("64:ff9b::/96")   // RFC 6052
	localNAT64 = netip.MustParsePrefix("64:ff9b:1::/48") // RFC 8215
	sixToFour  = netip.MustParsePrefix("2002::/16")      // RFC 3056
	teredo     = netip.MustParsePrefix("2001::/32")      // RFC 4380
	siteLocal  = netip.MustParsePrefix("fec0::/10")      // RFC 3879
	global     = netip.MustParsePrefix("2000::/3")       // all that IANA has given out

	// Metadata services that are not on a link-local address.
	metadata6 = []netip.Prefix{
		netip.MustParsePrefix("fd00:ec2::/64"),          // AWS
		netip.MustParsePrefix("fd20:ce::254/128"),       // Google Cloud
		netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"), // Oracle Cloud
		netip.MustParsePrefix("fd00:a9fe:a9fe::1/128"),  // Akamai
		netip.MustParsePrefix("fd00:42::42/128"),        // Scaleway
	}
	metadata4 = [][4]byte{
		{100, 100, 100, 200}, // Alibaba Cloud
		{168, 63, 129, 16},   // Azure
		{192, 0, 0, 192},     // Oracle Cloud
	}
)

// embeddedIPv4 returns the IPv4 address that addr leads to, or else addr.
func embeddedIPv4(addr netip.Addr) netip.Addr {
	switch b := addr.As16(); {
	case addr.Is4In6(), nat64.Contains(addr), localNAT64.Contains(addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

func scope4(b [4]byte) Scope {
	switch {
	case b[0] == 0, b[0]&0xf0 == 224, b == [4]byte{255, 255, 255, 255}:
		return Unusable
	case b[0] == 127, b[0] == 169 && b[1] == 254, slices.Contains(metadata4, b):
		return Local
	case b[0] == 10, b[0] == 172 && b[1]&0xf0 == 16, b[0] == 192 && b[1] == 168, // RFC 1918
		b[0] == 100 && b[1]&0xc0 == 64,        // RFC 6598
		b[0] == 192 && b[1] == 0 && b[2] == 0, // RFC 6890
		b[0] == 198 && b[1]&0xfe == 18,        // RFC 2544
		b[0] >= 240:                           // reserved, and in use inside clusters
		return Private
	}
	return Public
}

func scope6(addr netip.Addr) Scope {
	switch {
	case teredo.Contains(addr):
		return Private
	case global.Contains(addr):
		return Public
	case addr.IsLoopback(), addr.IsLinkLocalUnicast(),
		slices.ContainsFunc(metadata6, func(p netip.Prefix) bool { return p.Contains(addr) }):
		return Local
	case addr.IsPrivate(), siteLocal.Contains(addr):
		return Private
	}
	return Unusable
}
