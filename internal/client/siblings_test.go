package client

import (
	"fmt"
	"net/netip"
	"testing"
)

func TestSameNIC(t *testing.T) {
	on := func(link int, hardware, addr string) neighbor {
		return neighbor{netip.MustParseAddr(addr), nic{link, hardware}}
	}
	all := []neighbor{
		on(1, "a", "10.0.1.2"), on(1, "a", "fd10:1::2"), on(1, "a", "fd10:1::99"),
		on(1, "b", "10.0.1.3"),
		on(2, "a", "10.0.2.2"), // a borrowed hardware address on another link
		on(3, "c", "10.0.3.2"), on(3, "c", "10.0.3.3"), on(3, "c", "fd10:3::2"),
		on(4, "d", "fd10:4::2"), on(4, "d", "fd10:4::3"),
	}
	for client, want := range map[string]string{
		"fd10:1::2": "[10.0.1.2 fd10:1::99]",
		"10.0.1.3":  "[]",
		"10.0.2.2":  "[]",
		"10.0.3.2":  "[]",
		"fd10:3::2": "[]",
		"fd10:4::2": "[]",
		"10.9.9.9":  "[]",
	} {
		if got := fmt.Sprint(sameNIC(all, netip.MustParseAddr(client))); got != want {
			t.Errorf("%s: got %s, want %s", client, got, want)
		}
	}
}
