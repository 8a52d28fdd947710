package resolver_test

import (
	"net/netip"
	"testing"

	"go.uber.org/goleak"

	"github.com/hedgerow-dns/hedgerow/gate"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/resolver"
)

func TestMain(m *testing.M) {
	// The scenarios use the real gate, which only this external package can import.
	resolver.StartGate = func(t *testing.T, r *resolver.Resolver) (resolver.Gate, func(source, addr netip.Addr) [][]policy.Name) {
		g := gate.New(gate.Config{Resolver: r})
		t.Cleanup(g.Close)
		return g, func(source, addr netip.Addr) (names [][]policy.Name) {
			for _, lease := range g.Leases(source, addr) {
				names = append(names, append([]policy.Name{lease.Name}, lease.Chain...))
			}
			return names
		}
	}
	goleak.VerifyTestMain(m)
}
