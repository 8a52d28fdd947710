package gate

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/hedgerow-dns/hedgerow/internal/client"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/resolver"
	"github.com/hedgerow-dns/hedgerow/test/lab"
)

func TestANICSharesLeasesWithinOneIdentityOnly(t *testing.T) {
	r := newRig(t, usualRules)
	r.gate.clients.AddNIC(netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("fd10:1::2"))
	r.tcp(shared+":22", nil)
	r.leaseTo("fd10:1::2", shared, "ok.test")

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

func nthAddr(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)})
}

func nthAnswer(source, name, addr int, now time.Time) resolver.Answer {
	host := must(policy.ParseName(fmt.Sprintf("n%d.test", name)))
	return resolver.Answer{Client: nthAddr(source), Name: host, Addrs: []netip.Addr{nthAddr(addr)}, Time: now, Expires: now}
}

func TestAClientOverItsLeasesLosesOnlyItsOwn(t *testing.T) {
	g, now := newRig(t, usualRules).gate, time.Now()
	quota := g.clients.Quota(client.Leases)
	g.Grant(nthAnswer(1, 0, 0, now))
	most := int(quota.Each)
	for addr := range most + 1 {
		g.Grant(nthAnswer(2, 0, addr, now))
	}
	for name := range 2 * maxNames {
		g.Grant(nthAnswer(2, name, most, now))
	}
	got := fmt.Sprint(len(g.Leases(nthAddr(1), nthAddr(0))), len(g.Leases(nthAddr(2), nthAddr(0))),
		len(g.Leases(nthAddr(2), nthAddr(most))), quota.Used.Load())
	if want := fmt.Sprint(1, 0, maxNames, most+1); got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	// Clients that have gone give their share back.
	const newcomers = 2000
	for source := range newcomers {
		g.Grant(nthAnswer(100+source, 0, 0, now.Add(leaseGrace+time.Second)))
	}
	if used := quota.Used.Load(); used != newcomers {
		t.Errorf("%d leases are counted, want %d", used, newcomers)
	}
}

func TestAHolderThatIsEvictedGivesItsLeasesBack(t *testing.T) {
	g := newRig(t, usualRules).gate
	for source := range 2 * maxHolders {
		g.Grant(nthAnswer(source, 0, 0, time.Now()))
	}
	if used := g.clients.Quota(client.Leases).Used.Load(); used > maxHolders {
		t.Errorf("%d leases are counted, for at most %d holders", used, maxHolders)
	}
}

func TestRenewingALeaseDoesNotAllocate(t *testing.T) {
	g, answer := newRig(t, usualRules).gate, nthAnswer(1, 0, 0, time.Now())
	if n := testing.AllocsPerRun(200, func() { g.Grant(answer) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
