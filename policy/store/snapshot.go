package store

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// A Client is who an address is, and the policy that applies to it.
type Client struct {
	Labels policy.Labels
	Policy *policy.Policy
	// PolicyFile is the absolute path of Policy, or "" if it is the main one.
	PolicyFile string
}

// A Snapshot is every policy and identity in force at one moment. It is immutable.
type Snapshot struct {
	clients *clientTable
	// byPolicy has a Client for each policy: first the main one, as an unlisted
	// address gets it, then one for each of clients.policies.
	byPolicy []Client
}

// Main returns the policy of clients that have none of their own.
func (s *Snapshot) Main() *policy.Policy { return s.byPolicy[0].Policy }

// Client returns the client with the longest prefix that covers addr. It does
// not allocate, and the caller must not change the labels.
func (s *Snapshot) Client(addr netip.Addr) Client {
	levels := s.clients.levels6
	addr = addr.Unmap()
	if addr.Is4() {
		levels = s.clients.levels4
	}
	if len(levels) == 0 || !addr.IsValid() {
		return s.byPolicy[0]
	}
	key := keyOf(addr)
	for _, level := range levels {
		if e, ok := level.entries[key.and(level.mask)]; ok {
			client := s.byPolicy[e.policy]
			client.Labels = e.labels
			return client
		}
	}
	return s.byPolicy[0]
}

// nextExpiry returns the first time after now at which a rule expires, or the zero time.
func (s *Snapshot) nextExpiry(now time.Time) (next time.Time) {
	for _, client := range s.byPolicy {
		if at := client.Policy.NextExpiry(now); !at.IsZero() && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}

// A clientTable is a clients file, arranged for look-ups.
type clientTable struct {
	levels4, levels6 []level // longest prefix first
	policies         []policyRef
	size             int
}

// A level holds all the entries with one prefix length.
type level struct {
	bits    int
	mask    addrKey
	entries map[addrKey]clientEntry
}

type clientEntry struct {
	labels policy.Labels
	policy int // an index of Snapshot.byPolicy
}

// A policyRef is a policy file, and the first line that names it.
type policyRef struct {
	path, absolute string
	line           int
}

// An addrKey is an address that is quick to mask and to hash.
type addrKey struct{ high, low uint64 }

func keyOf(addr netip.Addr) addrKey {
	b := addr.As16()
	return addrKey{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

func (k addrKey) and(mask addrKey) addrKey { return addrKey{k.high & mask.high, k.low & mask.low} }

// newClientTable arranges the entries of file, and adds common to the labels of each.
// An entry whose policy is at the absolute path main has none of its own.
func newClientTable(file string, entries []policy.ClientEntry, common policy.Labels, main string) *clientTable {
	t := &clientTable{size: len(entries)}
	indexes := map[string]int{"": 0}
	for _, e := range entries {
		path := e.PolicyPath(file)
		index, known := indexes[path]
		if !known && absolutePath(path) != main {
			t.policies = append(t.policies, policyRef{path, absolutePath(path), e.Line})
			index = len(t.policies)
		}
		indexes[path] = index
		t.level(e.Prefix).entries[keyOf(e.Prefix.Addr())] = clientEntry{slices.Clip(e.Labels.With(common)), index}
	}
	return t
}

// absolutePath keeps "" as it is. It follows no link, since one could later lead elsewhere.
func absolutePath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil && path != "" {
		return absolute
	}
	return path
}

// level returns the level for prefix, which it adds if need be.
func (t *clientTable) level(prefix netip.Prefix) *level {
	levels := &t.levels6
	if prefix.Addr().Is4() {
		levels = &t.levels4
	}
	i, ok := slices.BinarySearchFunc(*levels, prefix.Bits(), func(l level, bits int) int { return cmp.Compare(bits, l.bits) })
	if !ok {
		const ones = ^uint64(0)
		hostBits := prefix.Addr().BitLen() - prefix.Bits()
		mask := addrKey{ones << max(hostBits-64, 0), ones << hostBits}
		*levels = slices.Insert(*levels, i, level{prefix.Bits(), mask, map[addrKey]clientEntry{}})
	}
	return &(*levels)[i]
}
