package gate

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
)

func TestOtherAddresses(t *testing.T) {
	on := func(link int, hardware, addr string) neighbour {
		return neighbour{netip.MustParseAddr(addr), card{link, hardware}}
	}
	n := neighbours{list: func() []neighbour {
		return []neighbour{
			on(1, "a", "10.0.1.2"), on(1, "a", "fd10:1::2"), on(1, "a", "fd10:1::99"),
			on(1, "b", "10.0.1.3"),
			on(2, "a", "10.0.2.2"), // a borrowed hardware address on another link
			on(3, "c", "10.0.3.2"), on(3, "c", "10.0.3.3"), on(3, "c", "fd10:3::2"),
			on(4, "d", "fd10:4::2"), on(4, "d", "fd10:4::3"),
		}
	}}
	for client, want := range map[string]string{
		"fd10:1::2": "[10.0.1.2 fd10:1::99]",
		"10.0.1.3":  "[]",
		"10.0.2.2":  "[]",
		"10.0.3.2":  "[]",
		"fd10:3::2": "[]",
		"fd10:4::2": "[]",
		"10.9.9.9":  "[]",
	} {
		if got := fmt.Sprint(n.otherAddresses(netip.MustParseAddr(client))); got != want {
			t.Errorf("%s: got %s, want %s", client, got, want)
		}
	}
}

func TestACardSharesLeasesWithinOneIdentityOnly(t *testing.T) {
	r := newRig(t, usualRules, func(g *Gate) {
		g.neighbours.list = func() []neighbour {
			return []neighbour{{addr: netip.MustParseAddr("127.0.0.1")}, {addr: netip.MustParseAddr("fd10:1::2")}}
		}
	})
	r.tcp(shared+":22", nil)
	r.lease(shared, "ok.test")
	own := [2]netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr(shared)}
	r.leases[[2]netip.Addr{netip.MustParseAddr("fd10:1::2"), own[1]}], r.leases[own] = r.leases[own], nil

	for i, other := range []string{"user=u-2", "user=u-1 policy=" + lab.File(t, "other", "default allow\n")} {
		r.save(r.sources.Clients, "127.0.0.1 user=u-1\nfd10:1::2 "+other+"\n")
		r.dial(shared+":22").send(get("ok.test")).wantReply(403, "by its name")
		if got := len(r.log.Find(lab.Record{Reason: "no-lookup"})); got != i+1 {
			t.Errorf("%s: %d refusals are recorded", other, got)
		}
	}
	r.wantDialed()
	r.save(r.sources.Clients, "127.0.0.1 user=u-1\nfd10:1::2 user=u-1\n")
	r.dial(shared + ":22").wantEcho()
}
