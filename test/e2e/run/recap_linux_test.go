package run

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

// wantLine checks for a line, whatever the width of its columns.
func wantLine(t *testing.T, text, want string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.Join(strings.Fields(line), " ") == want {
			return
		}
	}
	t.Errorf("no line %q in:\n%s", want, text)
}

func TestWhatWasBlockedIsListedWithFixesThatWork(t *testing.T) {
	need.Program(t, "curl")
	m, n := newConnectedMachine(t)
	n.Upstream.Set("new.test A 203.0.113.10", "bad.ok.test A 203.0.113.10", "db.ok.test A 10.99.0.5")
	n.Internet.HTTP("203.0.113.10:80", nil)
	n.Internet.HTTP("10.99.0.5:80", nil)
	const fetch = "for host in a.ok.test new.test bad.ok.test db.ok.test; do curl -s http://$host; done; "

	result := m.run(fetch + "curl -s http://203.0.113.10 >/dev/null; exit 3")
	if result.Code != 3 || result.Stdout != "hello from a.ok.test\n" || strings.Contains(result.Stderr, "a.ok.test") {
		t.Error(result)
	}
	wantLine(t, result.Stderr, "hedgerow: blocked:")
	wantLine(t, result.Stderr, "new.test matches no rule --allow new.test")
	wantLine(t, result.Stderr, `bad.ok.test matches rule 1, block bad.ok.test add the rule "allow bad.ok.test" above rule 1`)
	wantLine(t, result.Stderr, `db.ok.test has only private addresses add the rule "allow db.ok.test private" above rule 2`)
	wantLine(t, result.Stderr, "203.0.113.10:80 named no host connect by name; no rule allows a bare address")

	m.save(m.policy, "allow bad.ok.test\nblock bad.ok.test\nallow db.ok.test private\nallow *.ok.test\n")
	wantResult(t, m.run(fetch, "--allow", "new.test"), lab.Result{
		Stdout: "hello from a.ok.test\nhello from new.test\nhello from bad.ok.test\nhello from db.ok.test\n",
	})
}

func TestObservedHostsAreListed(t *testing.T) {
	need.Program(t, "curl")
	m, n := newConnectedMachine(t)
	n.Upstream.Set("new.test A 203.0.113.10")
	n.Internet.HTTP("203.0.113.10:80", nil)
	result := m.run("curl -sS http://new.test", "--observe")
	wantText(t, result.Stdout, "hello from new.test")
	wantLine(t, result.Stderr, "hedgerow: would have blocked, without --observe:")
	wantLine(t, result.Stderr, "new.test matches no rule --allow new.test")
}

func TestLongListIsCut(t *testing.T) {
	result := newMachine(t).run("getent hosts $(seq -f host%g.test 50)")
	if lines := strings.Count(result.Stderr, "\n"); lines != 22 {
		t.Errorf("want a heading, 20 hosts and a pointer, got %s", result)
	}
	wantText(t, result.Stderr, "hedgerow suggest")
}

func TestTheListAsJSON(t *testing.T) {
	result := newMachine(t).run("getent hosts new.test", "--log-format", "json")
	var line struct{ Level, Target, Why, Fix, Message string }
	if err := json.Unmarshal([]byte(result.Stderr), &line); err != nil || fmt.Sprint(line) != "{warn new.test matches no rule --allow new.test blocked}" {
		t.Errorf("got %s", result)
	}
}
