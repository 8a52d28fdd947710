package insight

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/test/lab"
)

func changed(base, draft *policy.Policy, at time.Time, r *audit.Record) int {
	d := NewDiffer(base, draft, at)
	d.Add(r)
	return d.Diff().Changed
}

func TestReplayUnderTheSamePolicyChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	address := func() netip.Addr {
		return netip.MustParseAddr(pick("192.0.2.1", "10.0.0.1", "127.0.0.1", "224.0.0.1", "2001:db8::1", "fd00::1"))
	}
	for range 5000 {
		text := pick("", "block *.cdn.test;") + pick("allow a.test", "allow *.test private", "allow a.test local", "block a.test") +
			pick("", " until=2027-01-03T00:00:00Z") + pick("", ";default allow")
		p := rules(text)
		req := policy.Request{Name: must(policy.ParseName(pick("a.test", "b.test"))), Time: now(), Observe: random.IntN(2) == 0}
		req.Chain = []policy.Name{must(policy.ParseName(pick("e.cdn.test", "e.test")))}
		for range random.IntN(4) {
			req.Addrs = append(req.Addrs, address())
		}
		d := p.Evaluate(req)
		r := audit.NewRecord(audit.Kind(pick("dns", "connect")), netip.Addr{}, &d)
		switch {
		case r.Kind == audit.KindDNS:
			r.Answers = d.Admitted
		case len(d.Admitted) > 0 && random.IntN(2) == 0:
			r.Address = d.Admitted[random.IntN(len(d.Admitted))]
		default:
			r.Address, r.Error = address(), "unreachable"
		}
		for _, r.Scope = range []policy.Scope{d.Scope, policy.Public} { // as written, and as in an older log
			if changed(nil, p, now().AddDate(1, 0, 0), &r) != 0 {
				t.Fatalf("%s: %+v", text, r)
			}
		}
	}
}

func TestReplayedScope(t *testing.T) {
	const (
		allowed  = `"kind":"connect","action":"allow","reason":"rule",`
		rejected = `"kind":"dns","action":"block","reason":"private-address",`
	)
	for name, c := range map[string]struct {
		wrote, fields string
		same, changes string // drafts
	}{
		"public beside a removed address": {
			wrote: "allow a.test", fields: allowed + `"removed":["10.0.0.1"],"address":"192.0.2.1"`, same: "allow *.test",
		},
		"private beside a removed address": {
			wrote: "allow a.test private", fields: allowed + `"removed":["127.0.0.1"],"address":"10.0.0.1"`,
			same: "allow *.test private", changes: "allow a.test",
		},
		"an address that was not dialled": {
			wrote: "allow a.test", fields: allowed + `"removed":["10.0.0.1"],"address":"10.0.0.1","error":"timeout"`, same: "allow *.test",
		},
		"the machine's own, unmarked": {
			wrote: "allow a.test private", fields: rejected + `"removed":["10.0.0.1"]`, same: "allow a.test", changes: "allow a.test local",
		},
		"the machine's own, with a scope": {
			wrote: "allow a.test", fields: rejected + `"removed":["10.0.0.1"],"scope":"local"`,
			same: "allow a.test private", changes: "allow a.test local",
		},
		"a connection with a scope": {
			wrote: "allow a.test private", fields: allowed + `"scope":"private","address":"10.0.0.1"`,
			same: "allow *.test private", changes: "allow a.test",
		},
	} {
		wrote := rules(c.wrote)
		line := `{"v":1,"time":"2027-01-01T07:00:00.000000Z","domain":"a.test","policy":"` + wrote.Hash() + `",` + c.fields + "}\n"
		var r audit.Record
		must(audit.Reader{Path: lab.File(t, "audit.jsonl", line)}.Scan(t.Context(), audit.Cursor{}, func(read *audit.Record) error {
			r = *read
			return nil
		}))
		for _, base := range []*policy.Policy{nil, wrote} {
			if n := changed(base, wrote, now(), &r) + changed(base, rules(c.same), now(), &r); n != 0 {
				t.Errorf("%s: %d changes, want none", name, n)
			}
			if changed(base, rules(c.changes), now(), &r) != 1 {
				t.Errorf("%s: no change under %q", name, c.changes)
			}
		}
		var s Suggester
		s.Add(&r)
		if out := s.Suggestions(wrote, now()); strings.HasPrefix(c.fields, rejected) && (len(out.Withheld) != 1 || !out.Withheld[0].Local) {
			t.Errorf("%s: suggested %+v", name, out)
		}
	}
}

func TestExpiryCountsUnderAnotherPolicy(t *testing.T) {
	const rule = "allow a.test until=2027-01-03T00:00:00Z"
	r, later := lookup(rules(rule), false, "a.test"), now().AddDate(1, 0, 0)
	if changed(nil, rules(rule+"; allow b.test"), later, r) != 1 || changed(rules("allow a.test"), rules(rule), later, r) != 1 {
		t.Error("an expired rule still allows")
	}
	p := rules(rule + "; allow a.test private")
	r = lookup(p, false, "a.test 10.0.0.1")
	r.Scope = policy.Public // as in an older log
	if changed(rules(""), p, later, r) != 1 {
		t.Error("the rule below an expired one does not apply")
	}
}
