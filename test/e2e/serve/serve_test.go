// Package serve tests what an operator sees of hedgerow serve: messages, signals and metrics.
package serve

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/miekg/dns"

	"github.com/hedgerow-dns/hedgerow/test/e2e/load"
	"github.com/hedgerow-dns/hedgerow/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	zone     = "*.test A 203.0.113.10"
	answered = "NOERROR 203.0.113.10"
)

func start(t *testing.T, rules string, args ...string) (*lab.Server, load.Client, *lab.Upstream) {
	t.Helper()
	host := lab.Local(t)
	upstream := host.Upstream("127.0.0.1:0", zone)
	server := host.Serve(rules, append([]string{"--listen", "localhost:0", "--upstream", upstream.Addr}, args...)...)
	return server, load.Client{Host: host, Server: server.Addr}, upstream
}

func wantText(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("want %q in:\n%s", part, output)
		}
	}
}

func TestStartUpSaysWhatIsInUse(t *testing.T) {
	t.Parallel()
	server, _, upstream := start(t, "block a.test\nallow a.test\nallow b.test\n", "--observe")
	server.WaitOutput("warning: " + server.Policy + ":2: ")
	result := server.Stop()
	wantText(t, result.Stderr, server.Addr, server.Policy+": 3 rules, default block", upstream.Addr, server.Log.Path,
		"names only", "let through", " b.test\n")
	if result.Code != 0 || result.Stdout != "" {
		t.Errorf("got %s", result)
	}
}

func TestReloadsAreAppliedToldAndRecorded(t *testing.T) {
	t.Parallel()
	server, client, _ := start(t, "allow a.test\n")
	server.SetPolicy("allow b.test\n")
	client.Want(t, "a.test", "NXDOMAIN")
	client.Want(t, "b.test", answered)
	server.WaitOutput("loaded 1 rule")

	server.SetPolicy("allow a.test\nallow \x1b[2J\n")
	server.WaitOutput(server.Policy + ":2: ")
	client.Want(t, "b.test", answered)
	loads := server.Log.Find(lab.Record{Kind: "policy"})
	if !strings.Contains(loads[2].Error, ":2: ") || strings.Contains(server.Output(), "\x1b") {
		t.Errorf("recorded %+v, and printed %q", loads[2], server.Output())
	}
	if kept := loads[2].Policy; kept == "" || kept != loads[1].Policy {
		t.Errorf("the refusal has the hash %q, and %q is in force", kept, loads[1].Policy)
	}

	// Polling would not report an unchanged file again.
	server.Signal(syscall.SIGHUP)
	lab.Eventually(t, "SIGHUP to read the file", func() bool { return len(server.Log.Find(lab.Record{Kind: "policy"})) == 4 })
}

func TestTemporaryRuleExpiresWithNoReload(t *testing.T) {
	t.Parallel()
	server, client, _ := start(t, "default block\n")
	loads := func() int { return len(server.Log.Find(lab.Record{Kind: "policy"})) }
	// A slow machine can miss a rule's whole life, so each attempt gives a longer one.
	name := ""
	for seconds := 2; name == "" || client.Ask(name) != answered; seconds *= 2 {
		if seconds > 16 {
			t.Fatal("no temporary rule was ever in force")
		}
		name = fmt.Sprint("for", seconds, ".test")
		before := loads()
		lab.Must(t, client.Host.Command(lab.Binary(t), "rules", "add", "allow", name, "--for", fmt.Sprint(seconds, "s"), "--policy", server.Policy))
		lab.Eventually(t, "the rule to load", func() bool { return loads() > before })
	}
	before := loads()
	lab.Eventually(t, "the rule to expire", func() bool { return client.Ask(name) == "NXDOMAIN" })
	server.Log.Wait(lab.Record{Domain: name, Action: "block", Reason: "default"})
	if loads() != before {
		t.Error("it took a reload")
	}
}

func TestInitTakesOverFromTheStarter(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/etc/hedgerow/policy"); err == nil {
		t.Skip("this machine has a policy, so serve would not use the starter")
	}
	host := lab.Local(t)
	server := lab.Start(t, host.Command(lab.Binary(t), "serve", "--listen", "127.0.0.1:0", "--upstream", host.Upstream("127.0.0.1:0", zone).Addr))
	client := load.Connect(t, host, server)
	follower := lab.Start(t, host.Command(lab.Binary(t), "log", "-f"))
	client.Want(t, "a.test", "NXDOMAIN")
	follower.WaitOutput("a.test")

	host.Sh(lab.Binary(t) + " init; echo allow a.test >> $XDG_CONFIG_HOME/hedgerow/policy")
	lab.Eventually(t, "the new file to apply", func() bool { return client.Ask("a.test") == answered })
	if output := server.Output(); !strings.Contains(output, "built-in starter") || strings.Contains(output, "warning") {
		t.Errorf("the server printed:\n%s", output)
	}
}

func TestTerminationAnswersTheQueriesInHand(t *testing.T) {
	t.Parallel()
	server, client, upstream := start(t, "allow a.test\n")
	release, outcome := make(chan struct{}), make(chan string, 1)
	upstream.Tamper(func(reply *dns.Msg) *dns.Msg {
		<-release
		return reply
	})
	go func() { outcome <- client.Ask("a.test") }()
	lab.Eventually(t, "the query to go upstream", func() bool { return upstream.Asked("a.test") })
	server.Signal(syscall.SIGTERM)
	lab.Eventually(t, "the drain to begin", func() bool {
		return strings.Contains(load.Client{Host: client.Host, Server: client.Server, Network: "tcp"}.Ask("b.test"), "refused")
	})
	close(release)
	if got, result := <-outcome, server.Wait(); got != answered || result.Code != 0 {
		t.Errorf("the client got %s, and the server %s", got, result)
	}
}

func TestSurvivesTheReaderOfItsMessages(t *testing.T) {
	t.Parallel()
	host, policy := lab.NewHost(t), lab.File(t, "policy", "allow a.test\n")
	host.Upstream("127.0.0.2:53", zone)
	out, in, err := os.Pipe()
	load.Check(t, err)
	defer in.Close()
	out.Close()
	cmd := host.Command(lab.Binary(t), "serve", "--policy", policy, "--upstream", "127.0.0.2")
	cmd.Stderr = in
	lab.Start(t, cmd)
	lab.Eventually(t, "an answer", func() bool { return load.Client{Host: host, Server: "127.0.0.1:53"}.Ask("a.test") == answered })
}

func TestFailuresToStartGiveCauseAndFix(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t)
	host.ListenPacket("127.0.0.53:53") // as systemd-resolved does
	host.Listen("127.0.0.1:9153")
	policy := lab.File(t, "policy", "allow a.test\n")
	for args, want := range map[string][]string{
		"--listen 0.0.0.0":                               {"address already in use", "DNSStubListener=no"},
		"--listen 10.9.9.9":                              {"No interface has that address"},
		"--listen 127.0.0.1":                             {"resolv.conf lists only Hedgerow itself", "--upstream"},
		"--listen :1053 --upstream 127.0.0.9:1053":       {"is Hedgerow itself", "--upstream"},
		"--upstream 127.0.0.53 --metrics 127.0.0.1:9153": {"address already in use", "give --metrics another"},
	} {
		result := lab.Run(t, host.Command(lab.Binary(t), append([]string{"serve", "--policy", policy}, strings.Fields(args)...)...))
		wantText(t, result.String(), append(want, "exit 2")...)
	}
	wantText(t, lab.Run(t, host.UserCommand(lab.Binary(t), "serve")).String(), "exit 2", "CAP_NET_BIND_SERVICE", "--listen 127.0.0.1:1053")
}

func TestBothWildcardsAndTheSystemsUpstream(t *testing.T) {
	t.Parallel()
	n := lab.NewNetwork(t)
	n.Upstream.Set(zone)
	n.Gateway.Serve("allow a.test\n", "--listen", "0.0.0.0", "--listen", "::", "--allow-from", "10.0.1.2")
	load.Client{Host: n.Sandbox, Server: "10.0.1.1:53"}.Want(t, "a.test", answered)
	load.Client{Host: n.Sandbox, Server: "[fd10:1::1]:53"}.Want(t, "a.test", "REFUSED")
}
