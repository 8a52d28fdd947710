package lab_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

// A boundary test proves nothing unless the lab is open without the boundary.
func TestSandboxReachesTheInternetWhenNothingStopsIt(t *testing.T) {
	t.Parallel()
	need.Program(t, "curl")
	n, ca := lab.NewNetwork(t), lab.NewCA(t)
	n.Upstream.Set("*.a.test CNAME b.test", "b.test A 203.0.113.10", "b.test AAAA 2001:db8:1::10")
	n.Sandbox.SetResolvConf("nameserver 198.51.100.1\n")
	for family, address := range map[string]string{"-4": "203.0.113.10:443", "-6": "[2001:db8:1::10]:443"} {
		site := n.Internet.HTTPS(address, ca, nil)
		got := lab.Must(t, n.Sandbox.UserCommand("curl", "-sS", family, "--cacert", ca.File, "https://x.a.test/p"))
		if got != "hello from x.a.test\n" {
			t.Errorf("curl %s printed %q", family, got)
		}
		if !slices.Equal(site.Requests(), []string{"GET x.a.test/p"}) || !slices.Equal(site.ServerNames(), []string{"x.a.test"}) {
			t.Errorf("%s recorded %q and %q", address, site.Requests(), site.ServerNames())
		}
	}
	if !n.Upstream.Asked("x.a.test AAAA") {
		t.Errorf("the upstream recorded %q", n.Upstream.Queries())
	}
	for network, echo := range map[string]*lab.Destination{
		"tcp": n.Internet.TCP("10.99.0.5:22", nil),
		"udp": n.Internet.UDP("10.99.0.5:22"),
	} {
		conn := n.AddSandbox().Dial(network, echo.Addr)
		_, _ = conn.Write([]byte("x"))
		if _, err := conn.Read(make([]byte, 1)); err != nil || echo.Received() != "x" {
			t.Errorf("%s: received %q, error %v", network, echo.Received(), err)
		}
	}
}

func TestApt(t *testing.T) {
	t.Parallel()
	h := lab.NewHost(t)
	h.Upstream("127.0.0.1:53", "deb.test A 127.0.0.2")
	h.HTTP("127.0.0.2:80", lab.AptMirror(t))
	if out := lab.Must(t, h.UserCommand("sh", "-c", lab.AptScript(t, "http://deb.test"))); !strings.HasSuffix(out, lab.AptPackage+"\n") {
		t.Errorf("apt printed %q", out)
	}
}

func TestDockerStaysInsideItsHost(t *testing.T) {
	t.Parallel()
	n := lab.NewNetwork(t)
	n.Upstream.Set("a.test A 203.0.113.10")
	n.Internet.HTTP("203.0.113.10:80", nil)
	docker := n.Gateway.Docker()
	docker.Import("stand-in", "curl")
	docker.Must("network", "create", "inside")
	if got := docker.Must("run", "--rm", "--network", "inside", "stand-in", "curl", "-sS", "http://a.test"); got != "hello from a.test" {
		t.Errorf("curl printed %q", got)
	}
}
