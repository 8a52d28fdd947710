package explain

import (
	"time"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// An index holds, by pattern, the rules on each domain that is at or above a host asked about.
type index map[string]*ruleSet

// A ruleSet is the first rules that have one pattern.
type ruleSet struct {
	live    []policy.Rule
	expired policy.Rule

	// For a wildcard that is asked about: its verdict, and the rules that override it in part.
	asked      *Explanation
	exceptions []policy.Rule
}

func (s *ruleSet) first() policy.Rule {
	if len(s.live) == 0 {
		return policy.Rule{}
	}
	return s.live[0]
}

func newIndex(p *policy.Policy, explanations []Explanation, now time.Time) index {
	x := index{}
	wildcards := index{} // those asked about, by domain
	for i, e := range explanations {
		for domain := range parents("." + e.Host.Domain().String()) {
			if x[domain] == nil {
				x[domain], x["*."+domain] = new(ruleSet), new(ruleSet)
			}
		}
		if s := x[e.Host.String()]; e.Host.IsWildcard() {
			s.asked, wildcards[e.Host.Domain().String()] = &explanations[i], s
		}
	}
	for r := range p.Rules() {
		switch s, expired := x[r.Pattern.String()], r.Expired(now); {
		case s == nil:
		case expired && s.expired.Number == 0:
			s.expired = r
		case !expired && len(s.live) <= maxListed: // one more, for the rule that decides
			s.live = append(s.live, r)
		}
		if len(wildcards) == 0 {
			continue
		}
		for parent := range parents(r.Pattern.String()) {
			s := wildcards[parent]
			if s != nil && len(s.exceptions) < maxListed && s.asked.overrides(r) && p.Evaluate(r.Pattern.Request(now)).Rule == r.Number {
				s.exceptions = append(s.exceptions, r)
			}
		}
	}
	return x
}

// covering returns the rules of each pattern that matches all of host.
func (x index) covering(host policy.Pattern) (sets []*ruleSet) {
	if !host.IsWildcard() {
		sets = append(sets, x[host.String()])
	}
	for parent := range parents(host.String()) {
		sets = append(sets, x["*."+parent])
	}
	return sets
}
