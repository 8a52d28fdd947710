package recap

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/policy"
)

const policyText = "block ads.test\nallow *.ok.test\n"

func lines(t *testing.T, records ...audit.Record) []Line {
	t.Helper()
	current, err := policy.Parse("policy", []byte(policyText))
	if err != nil {
		t.Fatal(err)
	}
	var r Recap
	for _, record := range records {
		r.Add(record)
	}
	return r.Lines(current, time.Now())
}

func name(text string) policy.Name {
	parsed, _ := policy.ParseName(text)
	return parsed
}

func blocked(reason policy.Reason) policy.Verdict {
	return policy.Verdict{Action: policy.Block, Reason: reason}
}

func query(host string, v policy.Verdict) audit.Record {
	return audit.Record{Kind: audit.KindDNS, Domain: name(host), Type: "A", Verdict: v}
}

func TestLines(t *testing.T) {
	addr := netip.MustParseAddr
	observed := policy.Verdict{Action: policy.Allow, Reason: policy.ReasonDefault, WouldBlock: true}
	viaCNAME := query("a.ok.test", blocked(policy.ReasonCNAME))
	viaCNAME.Chain = []policy.Name{name("ads.test")}
	local := query("a.ok.test", blocked(policy.ReasonPrivateAddress))
	local.Removed = []netip.Addr{addr("127.0.0.1")}
	unusable := local
	unusable.Removed = []netip.Addr{addr("0.0.0.0")}
	quic := audit.Record{Kind: audit.KindPacket, Verdict: blocked("protocol"), Address: addr("2001:db8::1"), Port: 443, Protocol: "udp"}

	for _, test := range []struct {
		name    string
		records []audit.Record
		want    []Line
	}{
		{
			"a host is listed once",
			[]audit.Record{query("b.test", blocked(policy.ReasonDefault)), query("b.test", blocked(policy.ReasonDefault))},
			[]Line{{Target: "b.test", Why: "matches no rule", Fix: "--allow b.test"}},
		},
		{
			"observed",
			[]audit.Record{query("b.test", observed)},
			[]Line{{Target: "b.test", Why: "matches no rule", Fix: "--allow b.test", Observed: true}},
		},
		{"allowed by a reload since", []audit.Record{query("a.ok.test", blocked(policy.ReasonDefault))}, nil},
		{"a service look-up", []audit.Record{query("_http._tcp.b.test", blocked(policy.ReasonDefault))}, nil},
		{
			"a host that starts with another is no search-list copy",
			[]audit.Record{
				query("a.ok.test", policy.Verdict{Action: policy.Allow, Reason: policy.ReasonRule}),
				query("a.ok.test.cdn.test", blocked(policy.ReasonDefault)),
			},
			[]Line{{Target: "a.ok.test.cdn.test", Why: "matches no rule", Fix: "--allow a.ok.test.cdn.test"}},
		},
		{
			"a CNAME",
			[]audit.Record{viaCNAME},
			[]Line{{Target: "a.ok.test", Why: "has a CNAME that matches rule 1, block ads.test", Fix: `add the rule "allow a.ok.test" above rule 1`}},
		},
		{
			"a local address",
			[]audit.Record{local},
			[]Line{{Target: "a.ok.test", Why: "has only local addresses", Fix: `add the rule "allow a.ok.test local" above rule 2`}},
		},
		{"an address that no rule admits", []audit.Record{unusable}, []Line{{Target: "a.ok.test", Why: "has only unusable addresses"}}},
		{"packets", []audit.Record{quic, quic}, []Line{{Target: "[2001:db8::1]:443 (udp)", Why: "is neither TCP nor DNS"}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := lines(t, test.records...); !slices.Equal(got, test.want) {
				t.Errorf("got %+v\nwant %+v", got, test.want)
			}
		})
	}
}

func TestAPortScanIsBounded(t *testing.T) {
	var scan []audit.Record
	for port := range uint16(2 * maxOthers) {
		scan = append(scan, audit.Record{
			Kind: audit.KindConnect, Verdict: blocked(policy.ReasonNoLookup), Address: netip.MustParseAddr("203.0.113.1"), Port: port,
		})
	}
	if got := len(lines(t, scan...)); got != maxOthers {
		t.Errorf("%d lines", got)
	}
}
