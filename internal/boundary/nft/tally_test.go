package nft

import (
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestTallyKeepsEveryPacketInBoundedLines(t *testing.T) {
	quiet := Refusal{Interface: 2, Source: netip.MustParseAddr("10.0.2.2"), Protocol: "udp", Port: 443}
	rapid.Check(t, func(t *rapid.T) {
		sources, ports := rapid.IntRange(1, 600).Draw(t, "sources"), rapid.IntRange(1, 40).Draw(t, "ports")
		var all tally
		for source := range sources {
			for port := range ports {
				all.add(Refusal{Interface: 1, Source: netip.AddrFrom4([4]byte{10, 1, byte(source >> 8), byte(source)}), Port: uint16(port + 1)}, 1)
			}
		}
		all.add(quiet, 1)

		var lines []Refusal
		total := 0
		all.drain(func(r Refusal) {
			total += r.Count
			r.Count = 0
			lines = append(lines, r)
		})
		if want := sources*ports + 1; total != want {
			t.Errorf("counted %d packets of %d", total, want)
		}
		if bound := min(linesPerInterface+1, sources*(linesPerSource+1)) + 1; len(lines) > bound {
			t.Errorf("%d lines, want at most %d", len(lines), bound)
		}
		if !slices.Contains(lines, quiet) {
			t.Error("a flood on one interface hid another's packet")
		}
	})
}

func ipv6Packet(next byte, rest ...byte) []byte {
	return append([]byte{0: 0x60, 6: next, 39: 0}, rest...)
}

func TestDescribeFindsThePortBehindOptions(t *testing.T) {
	withOptions := append(make([]byte, 24), 0, 9, 1, 187)
	withOptions[0], withOptions[9] = 0x46, UDP
	for name, packet := range map[string][]byte{
		"IPv4": withOptions,
		"IPv6": ipv6Packet(hopByHop, UDP, 0, 0, 0, 0, 0, 0, 0, 0, 9, 1, 187),
	} {
		var r Refusal
		if r.describe(packet); r.Protocol != "udp" || r.Port != 443 {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

func FuzzDescribe(f *testing.F) {
	f.Add(ipv6Packet(destinationOptions, TCP, 255))
	f.Add(append([]byte{0x4f}, make([]byte, 19)...))
	f.Fuzz(func(t *testing.T, packet []byte) {
		var r Refusal
		if r.describe(packet); r.Source.IsValid() != (r.Protocol != "") {
			t.Errorf("half described: %+v", r)
		}
	})
}
