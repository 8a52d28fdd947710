// Package explain says why a policy gives a host its verdict.
package explain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/edit"
	"github.com/hedgerow-dns/hedgerow/policy/internal/textfile"
)

// maxListed bounds each list of rules in an Explanation.
const maxListed = 10

// An Explanation is the verdict on a host, or on all the hosts of a wildcard,
// and the rules that bear on it.
type Explanation struct {
	Asked string // Host as text, or the text that was not a host
	Host  policy.Pattern
	policy.Verdict
	Decider    policy.Rule   // the zero Rule if the default decides
	Hidden     []policy.Rule // later rules that match too
	Exceptions []policy.Rule // for a wildcard: earlier rules that do the opposite for some of its hosts
	NearMiss   *NearMiss     // a rule that looks as if it gave the other verdict
}

// Allowed reports whether the host, or every host of the wildcard, is allowed.
func (e Explanation) Allowed() bool { return e.Action == policy.Allow && len(e.Exceptions) == 0 }

// A NearMiss is a rule that does not match a host, though a reader may think so.
type NearMiss struct {
	Kind    MissKind
	Rule    policy.Rule
	Message string
}

// A MissKind says why a rule misses.
type MissKind string

// The ways to miss.
const (
	MissExpired    MissKind = "expired"     // it would match, but its time is over
	MissBareDomain MissKind = "bare-domain" // *.a.test, for a.test
	MissSubdomain  MissKind = "subdomain"   // a.test, for www.a.test
)

// ParseHost reads what someone asks about: a name, a wildcard, a URL or host:port.
func ParseHost(text string) (policy.Pattern, error) {
	patterns, _ := policy.InferPatterns(textfile.Trim(text))
	if len(patterns) != 1 {
		return policy.Pattern{}, fmt.Errorf("%q: %w", text, policy.ErrPattern)
	}
	return patterns[0], nil
}

// Hosts explains the verdict on each of hosts, in one pass over the rules.
func Hosts(p *policy.Policy, hosts []policy.Pattern, now time.Time) []Explanation {
	explanations := make([]Explanation, len(hosts))
	for i, host := range hosts {
		v := p.Evaluate(host.Request(now)).Verdict
		explanations[i] = Explanation{Asked: host.String(), Host: host, Verdict: v, Decider: p.Rule(v.Rule)}
	}
	x := newIndex(p, explanations, now)
	for i, e := range explanations {
		if !e.Host.IsZero() {
			explanations[i].Hidden, explanations[i].NearMiss = x.hidden(e), x.nearMiss(e)
			explanations[i].Exceptions = x[e.Host.String()].exceptions
		}
	}
	return explanations
}

// Texts is [Hosts] for text that [ParseHost] has yet to read. What it cannot
// read, such as an address, is blocked as an invalid name.
func Texts(p *policy.Policy, texts []string, now time.Time) []Explanation {
	hosts := make([]policy.Pattern, len(texts))
	for i, text := range texts {
		hosts[i], _ = ParseHost(text)
	}
	explanations := Hosts(p, hosts, now)
	for i, host := range hosts {
		explanations[i].Asked = cmp.Or(host.String(), texts[i])
	}
	return explanations
}

// parents yields the domains above text, nearest first.
func parents(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(text) {
			if text[i] == '.' && !yield(text[i+1:]) {
				return
			}
		}
	}
}

func (x index) hidden(e Explanation) (rules []policy.Rule) {
	for _, s := range x.covering(e.Host) {
		rules = append(rules, s.live...)
	}
	rules = slices.DeleteFunc(rules, func(r policy.Rule) bool { return r.Number == e.Rule })
	slices.SortFunc(rules, func(a, b policy.Rule) int { return a.Number - b.Number })
	return rules[:min(len(rules), maxListed)]
}

// overrides reports whether r would change the verdict, if it matched.
func (e Explanation) overrides(r policy.Rule) bool {
	return r.Number != 0 && r.Action != e.Action && (e.Rule == 0 || r.Number < e.Rule)
}

func (x index) nearMiss(e Explanation) *NearMiss {
	for _, s := range x.covering(e.Host) {
		if r := s.expired; e.overrides(r) {
			return &NearMiss{MissExpired, r, fmt.Sprintf("%s expired at %s", r.Pattern, r.Until.Format(time.RFC3339))}
		}
	}
	if r := x["*."+e.Host.Domain().String()].first(); !e.Host.IsWildcard() && e.overrides(r) {
		return &NearMiss{MissBareDomain, r, fmt.Sprintf("%s does not match %s itself", r.Pattern, e.Host)}
	}
	for parent := range parents(e.Host.String()) {
		if r := x[parent].first(); e.overrides(r) {
			return &NearMiss{MissSubdomain, r, fmt.Sprintf("%s matches that host only, not the hosts below it", r.Pattern)}
		}
	}
	return nil
}

// A ListedRule is a rule in JSON: its fields, and where it stands.
type ListedRule struct {
	Rule int `json:"rule"`
	Line int `json:"line,omitempty"` // 0 for a rule that is in no file
	edit.DraftRule
}

func listed(r policy.Rule) ListedRule { return ListedRule{r.Number, r.Line, edit.DraftRuleOf(r)} }

// ListRules returns the JSON form of rules. It is never nil.
func ListRules(rules iter.Seq[policy.Rule]) []ListedRule {
	list := []ListedRule{}
	for r := range rules {
		list = append(list, listed(r))
	}
	return list
}

// MarshalJSON writes the Verdict schema of docs/openapi.yaml.
func (e Explanation) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Host     string         `json:"host"`
		Action   policy.Action  `json:"action"`
		Reason   policy.Reason  `json:"reason"`
		Rule     int            `json:"rule,omitempty"`
		Line     int            `json:"line,omitempty"`
		Pattern  policy.Pattern `json:"pattern,omitzero"`
		Comment  string         `json:"comment,omitempty"`
		Except   []ListedRule   `json:"except,omitempty"`
		Hides    []ListedRule   `json:"hides,omitempty"`
		NearMiss *NearMiss      `json:"near_miss,omitempty"`
	}{
		e.Asked, e.Action, e.Reason, e.Rule, e.Decider.Line, e.Pattern, e.Decider.Comment,
		ListRules(slices.Values(e.Exceptions)), ListRules(slices.Values(e.Hidden)), e.NearMiss,
	})
}

// MarshalJSON writes the rule, and why it misses. "kind" and "miss" are synonyms.
func (m NearMiss) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Kind    MissKind `json:"kind"`
		Miss    MissKind `json:"miss"`
		Message string   `json:"message"`
		ListedRule
	}{m.Kind, m.Kind, m.Message, listed(m.Rule)})
}
