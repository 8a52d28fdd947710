// Package faults runs the real binary while its disk, upstreams, clients and
// inputs misbehave.
package faults

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/e2e/load"
	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	rules    = "allow *.ok.test\n"
	zone     = "*.ok.test A 203.0.113.10"
	answered = "NOERROR 203.0.113.10"

	// memoryBound is what no client or input may push the server past.
	memoryBound = 256 << 20
)

// unlimited keeps the rate limit out of a test that is about something else.
func unlimited() []string { return []string{"--rate-limit", "10000000"} }

func freshName(n int64) string { return fmt.Sprintf("n%d.ok.test", n) }

// A rig is a server on loopback, with its upstream and a well-behaved client.
type rig struct {
	*lab.Server
	load.Client

	t        *testing.T
	upstream *lab.Upstream
}

func newRig(t *testing.T, args ...string) *rig {
	t.Helper()
	need.Linux(t)
	host := lab.Local(t)
	r := &rig{t: t, upstream: host.Upstream("127.0.0.1:0", zone)}
	r.Server = host.Serve(rules, slices.Concat(listening(r.upstream), args)...)
	r.Client = load.Client{Host: host, Server: r.Addr}
	return r
}

func listening(upstream *lab.Upstream) []string {
	return []string{"--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0", "--upstream", upstream.Addr}
}

// serveCommand is for a test that must wrap the server or redirect its output; see start.
func serveCommand(t *testing.T, host *lab.Host, log string, wrapper ...string) *exec.Cmd {
	t.Helper()
	argv := slices.Concat(wrapper,
		[]string{lab.Binary(t), "serve", "--policy", lab.File(t, "policy", rules), "--audit-log", log},
		listening(host.Upstream("127.0.0.1:0", zone)), unlimited())
	return host.Command(argv[0], argv[1:]...)
}

func start(t *testing.T, host *lab.Host, cmd *exec.Cmd) (*lab.Process, load.Client) {
	t.Helper()
	server := lab.Start(t, cmd)
	return server, load.Connect(t, host, server)
}

func (r *rig) monitor() load.Monitor { return load.NewMonitor(r.t, r.Host, r.Process) }

// wantBoundedMemory is the last word on every abusive client.
func (r *rig) wantBoundedMemory() {
	r.t.Helper()
	peak := load.PeakMemory(r.t, r.PID())
	r.t.Logf("peak memory: %d MiB", peak>>20)
	if peak > memoryBound {
		r.t.Errorf("the server grew to %d MiB", peak>>20)
	}
}

// An account holds the names that got an allowed answer, to be found in the log.
type account map[string]bool

func (a account) note(name, outcome string) {
	if outcome == answered {
		a[name] = true
	}
}

func (a account) wantRecordedIn(t *testing.T, logs ...string) {
	t.Helper()
	total := len(a)
	for _, log := range logs {
		load.EachRecord(t, log, func(r lab.Record) {
			if r.Rcode == "NOERROR" {
				delete(a, r.Domain)
			}
		})
	}
	if total == 0 || len(a) > 0 {
		t.Errorf("%d of %d answered queries are not in the log", len(a), total)
	}
}
