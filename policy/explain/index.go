package explain

import (
	"time"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// An index holds the rules on each domain that is at or above a host asked about.
type index map[string]*domain

type domain struct {
	exact, wildcard ruleSet

	// For a wildcard that is asked about: its verdict, and the rules that override it in part.
	asked      *Explanation
	exceptions []policy.Rule
}

// A ruleSet is the first rules that have one pattern.
type ruleSet struct {
	live    []policy.Rule
	expired policy.Rule
}

func (s *ruleSet) first() policy.Rule {
	if len(s.live) == 0 {
		return policy.Rule{}
	}
	return s.live[0]
}

func newIndex(p *policy.Policy, explanations []Explanation, now time.Time) index {
	x := index{}
	var wildcards bool
	for i, e := range explanations {
		d := x.ensure(e.Host.Domain().String())
		if e.Host.IsWildcard() {
			d.asked, wildcards = &explanations[i], true
		}
		for parent := range parents(e.Host.String()) {
			x.ensure(parent)
		}
	}
	for r := range p.Rules() {
		if d := x[r.Pattern.Domain().String()]; d != nil {
			d.add(r, now)
		}
		if !wildcards {
			continue
		}
		for parent := range parents(r.Pattern.String()) {
			d := x[parent]
			if d != nil && d.asked != nil && len(d.exceptions) < maxListed && d.asked.overrides(r) && p.Evaluate(r.Pattern.Request(now)).Rule == r.Number {
				d.exceptions = append(d.exceptions, r)
			}
		}
	}
	return x
}

func (x index) ensure(name string) *domain {
	if x[name] == nil {
		x[name] = new(domain)
	}
	return x[name]
}

func (d *domain) add(r policy.Rule, now time.Time) {
	s := &d.exact
	if r.Pattern.IsWildcard() {
		s = &d.wildcard
	}
	switch expired := r.Expired(now); {
	case expired && s.expired.Number == 0:
		s.expired = r
	case !expired && len(s.live) <= maxListed: // one more, for the rule that decides
		s.live = append(s.live, r)
	}
}

// covering returns the rules of each pattern that matches all of host.
func (x index) covering(host policy.Pattern) (sets []*ruleSet) {
	if !host.IsWildcard() {
		sets = append(sets, &x[host.String()].exact)
	}
	for parent := range parents(host.String()) {
		sets = append(sets, &x[parent].wildcard)
	}
	return sets
}
