// Package example tests the Go API from outside the module, through examples/embed.
package example

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/e2e/load"
	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestAnOutsideModuleStartsAResolverAndAGate(t *testing.T) {
	program := filepath.Join(lab.Dir(t), "embed")
	lab.Must(t, exec.Command("go", "-C", lab.Source(t, "examples/embed"), "build", "-buildvcs=false", "-o", program, "."))

	curl, n := need.Program(t, "curl"), lab.NewNetwork(t)
	n.Upstream.Set("example.com A 203.0.113.10", "example.org A 203.0.113.10")
	site := n.Internet.HTTP("203.0.113.10:80", nil)
	embed := lab.Start(t, n.Gateway.Command(program))
	embed.WaitOutput("loaded 1 rule")
	fetch := func(url string) string {
		return lab.Run(t, n.Gateway.Command(curl, "-s", "-x", "127.0.0.1:8080", url)).Stdout
	}

	lab.Eventually(t, "an allowed request", func() bool { return strings.Contains(fetch("http://example.com/"), "hello from example.com") })
	if got := fetch("http://example.org/"); !strings.Contains(got, "A network policy blocked") || strings.Contains(site.Received(), "example.org") {
		t.Errorf("a blocked request got %q, and the site got %q", got, site.Received())
	}
	client := load.Client{Host: n.Gateway, Server: "127.0.0.1:1053"}
	client.Want(t, "example.com", "NOERROR 203.0.113.10")
	client.Want(t, "example.org", "NXDOMAIN")

	embed.Signal(os.Interrupt)
	if result := embed.Wait(); result.Code != 0 || !strings.Contains(result.Stdout, `"kind":"connect","action":"block","domain":"example.org"`) {
		t.Errorf("got %s", result)
	}
}
