// Package nft holds what the two boundaries share of netfilter: the words that
// their rules are written in, and a tally of the packets that they refuse.
package nft

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
)

// A Refusal stands for like packets that were refused within about a second.
// Past the tally's bounds it keeps less: first it loses the destination,
// protocol and port, and then the source.
type Refusal struct {
	Reason              string // as given to Log, or ReasonOverflow
	Interface           int    // the index of the one that they came in on, or 0
	Source, Destination netip.Addr
	Protocol            string
	Port                uint16
	Count               int
}

// Origin says where the packets came from, as in "from 10.0.3.7 on br0".
func (r *Refusal) Origin() string {
	origin := "from several sources"
	if r.Source.IsValid() {
		origin = "from " + r.Source.String()
	}
	if link, err := net.InterfaceByIndex(r.Interface); err == nil {
		origin += " on " + link.Name
	}
	return origin
}

// ReasonOverflow counts packets that came too fast for the kernel to report.
const ReasonOverflow = "overflow"

// IP protocol numbers, from the IANA registry.
const (
	hopByHop           = 0
	ICMP               = 1
	igmp               = 2
	TCP                = 6
	UDP                = 17
	routing            = 43
	gre                = 47
	ICMPv6             = 58
	destinationOptions = 60
	sctp               = 132
)

// describe fills in what the start of an IP packet says. The sandbox wrote it,
// so any part may be cut short.
func (r *Refusal) describe(packet []byte) {
	const ipv4Header, ipv6Header = 20, 40
	var protocol byte
	var offset int
	switch {
	case len(packet) >= ipv4Header && packet[0]>>4 == 4:
		r.Source, r.Destination = netip.AddrFrom4([4]byte(packet[12:])), netip.AddrFrom4([4]byte(packet[16:]))
		protocol, offset = packet[9], int(packet[0]&0xf)*4
	case len(packet) >= ipv6Header && packet[0]>>4 == 6:
		r.Source, r.Destination = netip.AddrFrom16([16]byte(packet[8:])), netip.AddrFrom16([16]byte(packet[24:]))
		protocol, offset = packet[6], ipv6Header
		// RFC 8200 section 4: each of these starts with the next header and its own length.
		for (protocol == hopByHop || protocol == routing || protocol == destinationOptions) && offset+2 <= len(packet) {
			protocol, offset = packet[offset], offset+(int(packet[offset+1])+1)*8
		}
	default:
		return
	}
	r.Protocol = protocolName(protocol)
	if (protocol == TCP || protocol == UDP || protocol == sctp) && offset+4 <= len(packet) {
		r.Port = binary.BigEndian.Uint16(packet[offset+2:])
	}
}

func protocolName(number byte) string {
	switch number {
	case ICMP:
		return "icmp"
	case igmp:
		return "igmp"
	case TCP:
		return "tcp"
	case UDP:
		return "udp"
	case gre:
		return "gre"
	case ICMPv6:
		return "icmpv6"
	case sctp:
		return "sctp"
	}
	return strconv.Itoa(int(number))
}
