// Package recap lists what one command was refused, and what would allow each thing.
package recap

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/internal/insight"
	"github.com/hedgerow-dns/hedgerow/policy"
)

// maxOthers bounds the refusals that no rule decided, such as those of a port scan.
const maxOthers = 1000

// A Line is one thing that was refused.
type Line struct {
	Target string // a host, or an address and port
	Why    string
	Fix    string // the flag or rule that would allow it, or else advice; may be empty

	// Observed is set if it was let through all the same, by --observe.
	Observed bool
}

// A Recap gathers lines from audit records. The zero value is ready, and it is safe for
// concurrent use.
type Recap struct {
	mu       sync.Mutex
	hosts    insight.Suggester
	observed bool
	others   []Line // in the order in which they first happened
}

// Add takes in one record, as [audit.Options.OnRecord] gives it.
func (r *Recap) Add(record audit.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.observed = r.observed || record.WouldBlock
	r.hosts.Add(&record)
	if record.Action != policy.Block && !record.WouldBlock {
		return
	}
	if line, ok := otherLine(&record); ok && len(r.others) < maxOthers && !slices.Contains(r.others, line) {
		r.others = append(r.others, line)
	}
}

// otherLine describes a refusal that adding a rule for its host would not lift.
func otherLine(record *audit.Record) (Line, bool) {
	if record.Reason.ByRules() {
		return Line{}, false
	}
	line := Line{Target: target(record), Observed: record.WouldBlock}
	switch record.Reason {
	case policy.ReasonNoName:
		line.Why, line.Fix = "named no host", "connect by name; no rule allows a bare address"
	case policy.ReasonNoLookup:
		line.Why, line.Fix = "was not looked up", "connect by name; no rule allows a bare address"
	case policy.ReasonInvalidName:
		line.Why = "is not a host name"
	case policy.ReasonProtocol:
		line.Why = "is neither TCP nor DNS"
	case policy.ReasonRateLimit:
		line.Target, line.Why, line.Fix = "queries", "came too fast", "raise --rate-limit"
	default:
		line.Why = strings.TrimSuffix(string(record.Reason)+": "+record.Message, ": ")
	}
	return line, true
}

func target(record *audit.Record) string {
	switch {
	case !record.Domain.IsZero():
		return record.Domain.String()
	case !record.Address.IsValid() && record.Kind == audit.KindDNS:
		return "queries"
	case !record.Address.IsValid():
		return "other traffic"
	}
	text := record.Address.String()
	if record.Port != 0 {
		text = netip.AddrPortFrom(record.Address, record.Port).String()
	}
	if record.Kind == audit.KindPacket {
		text += " (" + record.Protocol + ")"
	}
	return text
}

// Lines returns what was refused, hosts first. The fixes fit the current policy, and hosts that it
// has let in meanwhile are left out.
func (r *Recap) Lines(current *policy.Policy, now time.Time) []Line {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := r.hosts.Suggestions(current, now)
	var lines []Line
	for _, s := range slices.Concat(found.Allow, found.Withheld, blockedNoise(found.Noise, current, now)) {
		line := hostLine(s, current)
		line.Observed = r.observed && s.Reason != policy.ReasonPrivateAddress
		lines = append(lines, line)
	}
	return append(lines, r.others...)
}

// blockedNoise returns the blocked hosts that were mistaken for search-suffix copies. A command has no search list.
func blockedNoise(hosts []string, current *policy.Policy, now time.Time) []insight.Suggestion {
	var blocked []insight.Suggestion
	for _, host := range hosts {
		name, err := policy.ParseName(host)
		if err != nil || host[0] == '_' || strings.HasSuffix(host, ".arpa") {
			continue
		}
		if v := current.Decide(name, now); v.Action == policy.Block {
			blocked = append(blocked, insight.Suggestion{Host: host, Reason: v.Reason, Rule: v.Rule, Pattern: v.Pattern})
		}
	}
	return blocked
}

func hostLine(s insight.Suggestion, current *policy.Policy) Line {
	line := Line{Target: s.Host}
	option := ""
	switch {
	case s.Private:
		option = "private"
	case s.Local:
		option = "local"
	}
	switch s.Reason {
	case policy.ReasonRule:
		line.Why = fmt.Sprintf("matches rule %d, block %s", s.Rule, s.Pattern)
	case policy.ReasonCNAME:
		line.Why = fmt.Sprintf("has a CNAME that matches rule %d, block %s", s.Rule, s.Pattern)
	case policy.ReasonPrivateAddress:
		line.Why = "has only " + cmp.Or(option, "unusable") + " addresses"
		if option == "" {
			return line
		}
	default:
		line.Why = "matches no rule"
		if option == "" {
			line.Fix = "--allow " + s.Host
			return line
		}
	}
	line.Fix = fmt.Sprintf("add the rule %q", strings.TrimSpace("allow "+s.Host+" "+option))
	// A rule from --allow has no line, and comes after all that the file holds.
	if s.Rule > 0 && s.Rule <= current.Len() && current.Rule(s.Rule).Line > 0 {
		line.Fix += fmt.Sprintf(" above rule %d", s.Rule)
	}
	return line
}
