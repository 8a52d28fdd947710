package store

import (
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
	addr = addr.Unmap()
	for _, bits := range s.clients.lengths {
		prefix, _ := addr.Prefix(bits) // an IPv6 length gives an IPv4 address the zero prefix, which is not listed
		if e, ok := s.clients.entries[prefix]; ok {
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
	entries  map[netip.Prefix]clientEntry
	lengths  []int // of their prefixes, longest first
	policies []policyRef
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

// newClientTable arranges the entries of file, and adds common to the labels of each.
// An entry whose policy is at the absolute path main has none of its own.
func newClientTable(file string, entries []policy.ClientEntry, common policy.Labels, main string) *clientTable {
	t := &clientTable{entries: make(map[netip.Prefix]clientEntry, len(entries))}
	indexes := map[string]int{"": 0}
	for _, e := range entries {
		path := e.PolicyPath(file)
		index, known := indexes[path]
		if !known && absolutePath(path) != main {
			t.policies = append(t.policies, policyRef{path, absolutePath(path), e.Line})
			index = len(t.policies)
		}
		indexes[path] = index
		t.entries[e.Prefix] = clientEntry{slices.Clip(e.Labels.With(common)), index}
		if !slices.Contains(t.lengths, e.Prefix.Bits()) {
			t.lengths = append(t.lengths, e.Prefix.Bits())
		}
	}
	slices.SortFunc(t.lengths, func(a, b int) int { return b - a })
	return t
}

// absolutePath keeps "" as it is. It follows no link, since one could later lead elsewhere.
func absolutePath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil && path != "" {
		return absolute
	}
	return path
}
