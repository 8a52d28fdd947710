package admin

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

func TestMain(m *testing.M) { lab.Main(m) }

// The admin listener is on every address of the gateway, and the sandbox has the token.
func adminArgs(t *testing.T, port string) []string {
	return []string{"--admin", ":" + port, "--admin-behind-proxy", "--admin-host", "gateway.test", "--admin-token-file", lab.File(t, "token", token)}
}

// fetch returns whatever curl got from url, run as command makes it.
func fetch(t *testing.T, command func(string, ...string) *exec.Cmd, url string) string {
	t.Helper()
	return lab.Run(t, command(need.Program(t, "curl"), "-sg", "--max-time", "30", "-H", "Authorization: Bearer "+token, url)).Stdout
}

func wantUnreachable(t *testing.T, n *lab.Network, command func(string, ...string) *exec.Cmd, port string) {
	t.Helper()
	if got := fetch(t, n.Gateway.Command, "http://gateway.test:"+port+"/v1/policy"); !strings.Contains(got, `"rules"`) {
		t.Fatalf("the gateway itself got %q", got)
	}
	for _, host := range []string{"gateway.test", "10.0.1.1", "[fd10:1::1]", "198.51.100.2", "127.0.0.1"} {
		if got := fetch(t, command, fmt.Sprintf("http://%s:%s/v1/policy", host, port)); strings.Contains(got, `"rules"`) {
			t.Errorf("the sandbox read the policy through %s", host)
		}
	}
}

func TestNoRuleOpensTheAdminListenerBehindEnforce(t *testing.T) {
	// The gate decides port 80 by name, and others by lease.
	for _, port := range []string{"80", "8053"} {
		t.Run(port, func(t *testing.T) {
			n := lab.NewNetwork(t)
			n.Upstream.Set("gateway.test A 10.0.1.1")
			n.Gateway.HTTP("10.0.1.1:8080", nil)
			n.Gateway.Serve("default allow private\nallow gateway.test local\n", append(adminArgs(t, port), "--enforce", "sb*")...)

			if got := fetch(t, n.Sandbox.Command, "http://gateway.test:8080/"); !strings.Contains(got, "hello") {
				t.Fatalf("the rule does not open the gateway's other ports: %q", got)
			}
			wantUnreachable(t, n, n.Sandbox.Command, port)
		})
	}
}

func TestACommandUnderRunCannotReachTheConsole(t *testing.T) {
	n := lab.NewNetwork(t)
	n.Upstream.Set("gateway.test A 10.0.1.1", "site.test A 203.0.113.10")
	n.Internet.HTTP("203.0.113.10:8053", nil)
	rules := lab.File(t, "policy", "default allow private\n")
	console := lab.Start(t, n.Gateway.Command(lab.Binary(t), append([]string{"console", "--policy", rules}, adminArgs(t, "8053")...)...))
	console.WaitOutput("token in")

	sandboxed := func(name string, args ...string) *exec.Cmd {
		return n.Gateway.UserCommand(lab.Binary(t), append([]string{"run", "--policy", rules, "--", name}, args...)...)
	}
	if got := fetch(t, sandboxed, "http://site.test:8053/"); !strings.Contains(got, "hello") {
		t.Fatalf("the sandbox has no network: %q", got)
	}
	wantUnreachable(t, n, sandboxed, "8053")
}

func TestACommandUnderRunCannotReadTheGeneratedToken(t *testing.T) {
	host := lab.NewHost(t)
	lab.Must(t, host.UserCommand(lab.Binary(t), "init"))
	console := lab.Start(t, host.UserCommand(lab.Binary(t), "console"))
	console.WaitOutput("admin-token\n")
	_, path, _ := strings.Cut(strings.TrimSpace(console.Output()), "token in ")
	secret := strings.TrimSpace(lab.Must(t, host.UserCommand("cat", path)))

	inside := lab.Run(t, host.UserCommand(lab.Binary(t), "run", "--upstream", "127.0.0.9", "--", "sh", "-c", "echo started; cat "+path))
	if inside.Stdout != "started\n" || strings.Contains(console.Output(), secret) {
		t.Errorf("inside: %v\nthe console printed: %s", inside, console.Output())
	}
}

func TestAListenerOffLoopbackNeedsTLS(t *testing.T) {
	result := lab.Run(t, lab.NewHost(t).Command(lab.Binary(t), "console", "--policy", lab.File(t, "policy", ""), "--admin", ":8053"))
	if result.Code != 2 || !strings.Contains(result.Stderr, "--admin-cert and --admin-key, or --admin-behind-proxy") {
		t.Error(result)
	}
}

func TestAnAdminHostThatCouldNeverMatchIsRefused(t *testing.T) {
	result := lab.Run(t, lab.Local(t).Command(lab.Binary(t), "console", "--policy", lab.File(t, "policy", ""),
		"--admin", "127.0.0.1:0", "--admin-host", "https://console.test:8443"))
	if result.Code != 2 || !strings.Contains(result.Stderr, "--admin-host https://console.test:8443") {
		t.Error(result)
	}
}
