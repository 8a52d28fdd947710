package nft

import (
	"testing"

	"github.com/hedgerow-dns/hedgerow/internal/client"
)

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
		var r client.Refusal
		if describe(&r, packet); r.Protocol != "udp" || r.Port != 443 {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

func FuzzDescribe(f *testing.F) {
	f.Add(ipv6Packet(destinationOptions, TCP, 255))
	f.Add(append([]byte{0x4f}, make([]byte, 19)...))
	f.Fuzz(func(t *testing.T, packet []byte) {
		var r client.Refusal
		if describe(&r, packet); r.Source.IsValid() != (r.Protocol != "") {
			t.Errorf("half described: %+v", r)
		}
	})
}
