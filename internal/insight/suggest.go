package insight

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/net/publicsuffix"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/lint"
)

// Suggestions sorts the hosts that were blocked, or would have been.
type Suggestions struct {
	Allow []Suggestion `json:"allow"` // most frequent first, as are the others
	// Withheld hosts were stopped on purpose: by a block rule, for an address that
	// only "local" admits or that nothing does, or for a private one of a public host.
	Withheld []Suggestion `json:"withheld"`
	// Noise is by-products of resolving: search-suffix copies, service and
	// reverse look-ups, and names that do not exist.
	Noise          []string `json:"noise"`
	AlreadyAllowed int      `json:"already_allowed"` // hosts that the policy has since let in
	Truncated      bool     `json:"truncated,omitempty"`
}

// A Suggestion is a host, why it was blocked, and what it takes to allow it.
type Suggestion struct {
	Host    string        `json:"host"`
	Line    string        `json:"line,omitempty"` // the rule to add; "" if withheld
	Private bool          `json:"private,omitempty"`
	Local   bool          `json:"local,omitempty"`
	Reason  policy.Reason `json:"reason"`
	// Rule and Pattern are the rule that decided, if one did. Line only works above it.
	Rule    int            `json:"rule,omitempty"`
	Pattern policy.Pattern `json:"pattern,omitzero"`
	// RuleRemoved means that only the log has the block rule, whose number may be another's by now.
	RuleRemoved bool `json:"bygone,omitempty"`
	// Expired is the rule that allowed the host until its time ran out.
	Expired int `json:"expired_rule,omitempty"`
	Usage
}

// A Suggester gathers Suggestions. The zero value is ready.
type Suggester struct {
	blocked table[blockedHost]
	// Allowed hosts are kept to recognise their search-suffix copies. The value is
	// whether the host had a public address.
	allowed table[bool]
}

// A blockedHost is what the records say about one host.
type blockedHost struct {
	request       request        // with the innermost scope of any record
	verdict       policy.Verdict // the logged one with the highest blockRank
	queriedAsHost bool           // by a query for a host that did not get NXDOMAIN
	resolved      bool           // it had addresses, or was connected to
	public        bool           // it had a public address
}

// Add takes in one record.
func (s *Suggester) Add(r *audit.Record) {
	if !isReplayable(r) {
		return
	}
	req := requestOf(r)
	public := len(r.Answers) > 0 && req.Scope == policy.Public
	if req.logged == policy.Allow {
		allowed := s.allowed.row(req.Name.String())
		allowed.Count++
		allowed.value = allowed.value || public
		return
	}
	h := &s.blocked.add(req.Name.String(), r).value
	if blockRank(r.Reason) > blockRank(h.verdict.Reason) {
		h.verdict = r.Verdict
	}
	if h.request.Name.IsZero() || req.Scope > h.request.Scope || (len(h.request.Chain) == 0 && len(req.Chain) > 0) {
		req.Scope = max(req.Scope, h.request.Scope)
		h.request = req.forAnyClient()
	}
	h.public = h.public || public
	absent := r.WouldBlock && r.Rcode == "NXDOMAIN"
	h.queriedAsHost = h.queriedAsHost || (!absent && !isMetadataQuery(r.Type))
	h.resolved = h.resolved || r.Kind == audit.KindConnect || len(r.Answers)+len(r.Removed) > 0
}

func (s *Suggester) restart(*policy.Policy) { *s = Suggester{} }

// isMetadataQuery reports whether a query of this type is about the DNS, and not for a host.
func isMetadataQuery(queryType string) bool {
	return slices.Contains([]string{"SRV", "PTR", "NS", "SOA", "DS", "DNSKEY"}, queryType)
}

// blockRank ranks the reasons for a block by how deliberate they are.
func blockRank(reason policy.Reason) int {
	switch reason {
	case policy.ReasonRule, policy.ReasonCNAME:
		return 3
	case policy.ReasonPrivateAddress:
		return 2
	case policy.ReasonDefault:
		return 1
	}
	return 0
}

// Suggestions returns what has been found so far. If current is not nil, the
// result fits that policy as it stands at now: it leaves out what is allowed
// already, and withholds what a rule blocks.
func (s *Suggester) Suggestions(current *policy.Policy, now time.Time) Suggestions {
	out := Suggestions{Allow: []Suggestion{}, Withheld: []Suggestion{}, Noise: []string{}, Truncated: s.blocked.truncated}
	for _, r := range s.blocked.sorted() {
		if r.value.request.Name.Exact().IsZero() || s.isNoise(r.key, &r.value) {
			out.Noise = append(out.Noise, r.key)
			continue
		}
		found, blocked := s.suggestion(r, current, now)
		switch {
		case !blocked:
			out.AlreadyAllowed++
		case found.Line == "":
			out.Withheld = append(out.Withheld, found)
		default:
			out.Allow = append(out.Allow, found)
		}
	}
	return out
}

// suggestion judges one host, and reports whether it is still blocked.
func (s *Suggester) suggestion(r *row[blockedHost], current *policy.Policy, now time.Time) (Suggestion, bool) {
	h := &r.value
	h.request.correctScope(current)
	pattern, needs := h.request.Name.Exact(), h.request.Scope
	if !h.resolved {
		needs = max(needs, lint.ScopeOf(pattern)) // a blocked name is never looked up
	}
	found, blocked := h.cause(current, now)
	found.Host, found.Usage = r.key, r.Usage
	found.Private, found.Local = needs == policy.Private, needs == policy.Local
	// A public name that turns private is how DNS rebinding looks, so "private" is not offered.
	allowed := s.allowed.index[r.key]
	rebinds := found.Private && (h.public || allowed != nil && allowed.value)
	hasRule := found.Reason == policy.ReasonPrivateAddress && (current != nil || found.Rule != 0)
	if !blocked || isByBlockRule(found.Reason) || needs > policy.Private || rebinds && hasRule {
		return found, blocked
	}
	found.Private = found.Private && !rebinds
	found.Line = policy.Rule{Action: policy.Allow, Pattern: pattern, Private: found.Private}.String()
	if current != nil {
		if first := current.Rule(current.Covering(pattern, time.Unix(0, 0))); first.Action == policy.Allow && first.Expired(now) {
			found.Expired = first.Number
		}
	}
	return found, true
}

func isByBlockRule(reason policy.Reason) bool {
	return reason == policy.ReasonRule || reason == policy.ReasonCNAME
}

// cause returns the reason and rule that block the host, or false if current allows it.
func (h *blockedHost) cause(current *policy.Policy, now time.Time) (Suggestion, bool) {
	if current == nil {
		return Suggestion{Reason: h.verdict.Reason, Rule: h.verdict.Rule, Pattern: h.verdict.Pattern}, true
	}
	v := h.request.decide(current, now)
	if v.Reason == policy.ReasonDefault && !v.Allowed() {
		// A rule at the end would still lose to a block rule on a CNAME target.
		if rule, _ := current.BlockedTarget(&h.request.Request); rule != 0 {
			return Suggestion{Reason: policy.ReasonCNAME, Rule: rule, Pattern: current.Rule(rule).Pattern}, true
		}
	}
	if !isByBlockRule(v.Reason) && isByBlockRule(h.verdict.Reason) {
		return Suggestion{Reason: h.verdict.Reason, Rule: h.verdict.Rule, Pattern: h.verdict.Pattern, RuleRemoved: true}, !v.Allowed()
	}
	return Suggestion{Reason: v.Reason, Rule: v.Rule, Pattern: v.Pattern}, !v.Allowed()
}

func (s *Suggester) isNoise(host string, h *blockedHost) bool {
	if h.resolved {
		return false
	}
	return !h.queriedAsHost || host[0] == '_' || strings.HasSuffix(host, ".in-addr.arpa") ||
		strings.HasSuffix(host, ".ip6.arpa") || s.isSearchCopy(host)
}

// isSearchCopy reports whether host is another requested name with a suffix
// added, as a stub resolver makes of each entry in its search list.
func (s *Suggester) isSearchCopy(host string) bool {
	// example.com.au is not a copy of example.com.
	limit := len(host)
	if suffix, icann := publicsuffix.PublicSuffix(host); icann && suffix != "home.arpa" {
		limit -= len(suffix) + 1
	}
	// The first label alone is not tried: for a short name, the search list gives the real host.
	for i := strings.IndexByte(host, '.') + 1; i < limit; i++ {
		if host[i] == '.' && (s.blocked.index[host[:i]] != nil || s.allowed.index[host[:i]] != nil) {
			return true
		}
	}
	return false
}
