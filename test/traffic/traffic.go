// Package traffic makes up a realistic audit log for benchmarks.
package traffic

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/policy"
)

const (
	sites   = 100
	hosts   = 5000
	clients = 1000

	// Spacing is the time between two records.
	Spacing = 10 * time.Millisecond
)

// Policy allows three in four of the sites that the traffic goes to.
func Policy() *policy.Policy {
	var text strings.Builder
	for site := range sites {
		if site%4 != 0 {
			fmt.Fprintf(&text, "allow *.site%d.test\n", site)
		}
	}
	p, _ := policy.Parse("traffic", []byte(text.String()))
	return p
}

// Write logs n look-ups that end now, of hosts with a skewed popularity or, if
// distinct is set, of a new name each time.
func Write(path string, n int, distinct bool) error {
	log, err := audit.Open(path, audit.Options{})
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The same log each time is the point.
	popular := rand.NewZipf(random, 1.1, 4, hosts-1)
	p, start := Policy(), time.Now().Add(-time.Duration(n)*Spacing)
	var batch audit.Batch
	for i := 0; i < n && err == nil; i++ {
		host := popular.Uint64()
		if distinct {
			host = random.Uint64() >> 8
		}
		r := lookup(p, host, random)
		r.Time = start.Add(time.Duration(i)*Spacing + time.Duration(random.Int64N(int64(Spacing))))
		if batch.Add(&r); batch.Len() == 64 || i == n-1 {
			err = log.Commit(&batch)
		}
	}
	return errors.Join(err, log.Close())
}

func lookup(p *policy.Policy, host uint64, random *rand.Rand) audit.Record {
	name, _ := policy.ParseName(fmt.Sprintf("host-%x.site%d.test", host, host%sites))
	client := random.IntN(clients)
	r := audit.Record{
		Kind: audit.KindDNS, Domain: name, Type: "A", Rcode: "NXDOMAIN",
		Client:  netip.AddrFrom4([4]byte{10, 0, byte(client >> 8), byte(client)}),
		Labels:  policy.Labels{{Key: "user", Value: fmt.Sprint("u-", client/10)}, {Key: "chat", Value: fmt.Sprint("c-", client)}},
		Verdict: p.Decide(name, time.Time{}), Policy: p.Hash(),
	}
	addr := netip.AddrFrom4([4]byte{198, 51, 100, byte(host)})
	if random.IntN(2) == 0 {
		r.Type, addr = "AAAA", netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 14: byte(host >> 8), 15: byte(host)})
	}
	if r.Action == policy.Allow {
		r.Rcode, r.Answers = "NOERROR", []netip.Addr{addr}
		if host%5 == 0 {
			target, _ := policy.ParseName(fmt.Sprintf("e%x.cdn.test", host))
			r.Chain = []policy.Name{target}
		}
	}
	return r
}
