package enforce_test

import (
	"encoding/json"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
)

func TestDoctorOnAFitMachine(t *testing.T) {
	w := newWorld(t)
	result := w.hedgerow("doctor", "--json")
	var report struct {
		OK       bool
		Findings []struct{ Topic, Status string }
	}
	must(t, json.Unmarshal([]byte(result.Stdout), &report))
	passed := map[string]bool{}
	for _, finding := range report.Findings {
		passed[finding.Topic] = passed[finding.Topic] || finding.Status == "ok"
	}
	if result.Code != 0 || !report.OK || len(passed) != 3 || !passed["serve"] || !passed["run"] || !passed["enforce"] {
		t.Errorf("got %s", result)
	}
	if rules := w.Gateway.Sh("nft list ruleset; ls -A"); rules != "" {
		t.Errorf("doctor left:\n%s", rules)
	}
}

func TestDoctorNamesEachFault(t *testing.T) {
	w := newWorld(t)
	wantResult(t, w.hedgerow("doctor", "everything"), 2, "not a topic")
	wantResult(t, w.hedgerow("doctor", "serve", "--policy", lab.File(t, "policy", "permit a.test\n")), 1, "policy:1")
	wantResult(t, w.hedgerow("doctor", "serve", "--upstream", "127.0.0.1"), 1, "127.0.0.1")
	wantResult(t, w.hedgerow("doctor", "serve", "--listen", "10.9.9.9:53"), 1, "an address of this machine")
	wantResult(t, w.hedgerow("doctor", "enforce", "--enforce", "wan"), 1, "would cut this machine off")
	user := lab.Run(t, w.Gateway.UserCommand(lab.Binary(t), "doctor", "serve", "enforce", "--audit-log", "/new/audit.jsonl"))
	for _, fault := range []string{"CAP_NET_BIND_SERVICE", "CAP_NET_ADMIN", "cannot be written"} {
		wantResult(t, user, 1, fault)
	}

	w.Gateway.Sh("nft 'add table inet host; add chain inet host in { type filter hook input priority 0; policy drop; }'")
	wantResult(t, w.hedgerow("doctor", "enforce"), 0, "host/in drops input")
}

func TestDoctorFollowsTheBoundary(t *testing.T) {
	w := newWorld(t)
	wantResult(t, w.hedgerow("doctor", "boundary"), 1, "no interface is enforced")
	server := w.enforce("sb*")
	wantResult(t, w.hedgerow("doctor"), 0, "enforcing sb*")
	wantResult(t, w.hedgerow("doctor", "boundary", "--enforce", "sb1"), 0, "enforcing sb*")
	wantResult(t, w.hedgerow("doctor", "boundary", "--enforce", "br0"), 1, "br0 is not enforced")
	server.Kill()
	wantResult(t, w.hedgerow("doctor"), 1, "not running")
}
