package insight

import (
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
	// Bygone means that only the log has the block rule, whose number may be another's by now.
	Bygone bool `json:"bygone,omitempty"`
	// Expired is the rule that allowed the host until its time ran out.
	Expired int `json:"expired_rule,omitempty"`
	Usage
}

// A Suggester gathers Suggestions. The zero value is ready.
type Suggester struct {
	refused table[refusal]
	// To recognise their search-suffix copies; the value is refusal.public.
	allowed table[bool]
}

// A refusal is what the records say about one host.
type refusal struct {
	request  request        // with the widest reach that any record needed
	verdict  policy.Verdict // the one that is hardest to overrule
	wanted   bool           // asked for as a host, and not known to be absent
	resolved bool           // it had addresses, or was connected to
	public   bool           // it had a public address
}

// Add takes in one record.
func (s *Suggester) Add(r *audit.Record) {
	req, ok := requestOf(r)
	if !ok {
		return
	}
	public := len(r.Answers) > 0 && req.needs == policy.Public
	if req.logged == policy.Allow {
		if allowed := s.allowed.row(req.name.String(), 1); allowed != nil {
			allowed.Count++
			allowed.value = allowed.value || public
		}
		return
	}
	refused := s.refused.add(req.name.String(), r)
	if refused == nil {
		return
	}
	f := &refused.value
	if firmness(r.Reason) > firmness(f.verdict.Reason) {
		f.verdict = r.Clone().Verdict
	}
	if f.request.name.IsZero() || req.needs > f.request.needs || (len(f.request.chain) == 0 && len(req.chain) > 0) {
		req.needs = max(req.needs, f.request.needs)
		f.request = req.clone()
	}
	f.public = f.public || public
	absent := r.WouldBlock && r.Rcode == "NXDOMAIN"
	f.wanted = f.wanted || (!absent && !isLookupAid(r.Type))
	f.resolved = f.resolved || r.Kind == audit.KindConnect || len(r.Answers)+len(r.Removed) > 0
}

// isLookupAid reports whether a query of this type is about the DNS, and not for a host.
func isLookupAid(queryType string) bool {
	switch queryType {
	case "SRV", "PTR", "NS", "SOA", "DS", "DNSKEY":
		return true
	}
	return false
}

// firmness ranks the reasons for a block by how deliberate they are.
func firmness(reason policy.Reason) int {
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
	out := Suggestions{Allow: []Suggestion{}, Withheld: []Suggestion{}, Noise: []string{}, Truncated: s.refused.truncated()}
	for _, r := range s.refused.sorted() {
		if r.value.request.name.Exact().IsZero() || s.isNoise(r.key, &r.value) {
			out.Noise = append(out.Noise, r.key)
			continue
		}
		switch found, blocked := s.suggestion(r, current, now); {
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
func (s *Suggester) suggestion(r *row[refusal], current *policy.Policy, now time.Time) (Suggestion, bool) {
	f := &r.value
	pattern, needs := f.request.name.Exact(), f.request.needs
	if !f.resolved {
		needs = max(needs, lint.ScopeOf(pattern)) // a blocked name is never looked up
	}
	v, bygone := f.verdictUnder(current, now)
	found := Suggestion{
		Host: r.key, Private: needs == policy.Private, Local: needs == policy.Local,
		Reason: v.Reason, Rule: v.Rule, Pattern: v.Pattern, Bygone: bygone, Usage: r.Usage,
	}
	// A public name that turns private is how DNS rebinding looks, so "private" is not offered.
	rebinds := found.Private && s.wasPublic(r)
	hasRule := v.Reason == policy.ReasonPrivateAddress && (current != nil || v.Rule != 0)
	if v.Action == policy.Allow || isByBlockRule(v) || needs > policy.Private || rebinds && hasRule {
		return found, v.Action != policy.Allow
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

func (s *Suggester) wasPublic(r *row[refusal]) bool {
	allowed := s.allowed.find(r.key)
	return r.value.public || allowed != nil && allowed.value
}

func isByBlockRule(v policy.Verdict) bool {
	return v.Reason == policy.ReasonRule || v.Reason == policy.ReasonCNAME
}

// verdictUnder returns what stands in the host's way, or an allow. It is bygone
// if it is a block rule that current no longer has.
func (f *refusal) verdictUnder(current *policy.Policy, now time.Time) (v policy.Verdict, bygone bool) {
	logged := f.verdict
	logged.Action = policy.Block
	if current == nil {
		return logged, false
	}
	if v = f.request.decide(current, now); v.Reason == policy.ReasonDefault && v.Action == policy.Block {
		// A rule at the end would still lose to a block rule on a CNAME target.
		if rule, _ := current.BlockedTarget(&policy.Request{Chain: f.request.chain, Time: now}); rule != 0 {
			return policy.Verdict{Action: policy.Block, Reason: policy.ReasonCNAME, Rule: rule, Pattern: current.Rule(rule).Pattern}, false
		}
	}
	if v.Action == policy.Block && !isByBlockRule(v) && isByBlockRule(logged) {
		return logged, true
	}
	return v, false
}

func (s *Suggester) isNoise(host string, f *refusal) bool {
	if f.resolved {
		return false
	}
	return !f.wanted || host[0] == '_' || strings.HasSuffix(host, ".in-addr.arpa") ||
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
	// A single label is no original: there it is the copy that was meant.
	for i := strings.IndexByte(host, '.') + 1; i < limit; i++ {
		if host[i] == '.' && (s.refused.find(host[:i]) != nil || s.allowed.find(host[:i]) != nil) {
			return true
		}
	}
	return false
}
