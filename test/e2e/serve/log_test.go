package serve

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/test/lab"
)

func TestTheLogRotatesBesideAConsole(t *testing.T) {
	t.Parallel()
	server, client, _ := start(t, "default block\n", "--audit-rotate", "16KiB")
	console := lab.Start(t, client.Host.Command(lab.Binary(t),
		"console", "--policy", server.Policy, "--audit-log", server.Log.Path, "--admin", "127.0.0.1:0"))
	console.WaitOutput("the console is at")
	for n := range 400 {
		client.Want(t, fmt.Sprint("host", n, ".test"), "NXDOMAIN")
	}
	if rotated, err := audit.Rotated(server.Log.Path); len(rotated) < 2 {
		t.Errorf("the rotated files are %q (%v)", rotated, err)
	}
}

func TestAClientIsReportedAgainstItsOwnPolicy(t *testing.T) {
	t.Parallel()
	clients := lab.File(t, "clients", "127.0.0.1 policy="+lab.File(t, "own.policy", "allow own.test\n")+"\n")
	server, client, _ := start(t, "allow main.test\n", "--clients", clients)
	client.Want(t, "own.test", answered)
	report := lab.Must(t, client.Host.Command(lab.Binary(t), "report", "--policy", server.Policy, "--audit-log", server.Log.Path, "--client", "127.0.0.1"))
	if !regexp.MustCompile(`allow +own.test +1 `).MatchString(report) || strings.Contains(report, "main.test") {
		t.Errorf("got:\n%s", report)
	}
}
