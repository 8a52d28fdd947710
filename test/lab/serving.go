package lab

import (
	"cmp"
	"net"
	"regexp"
)

// WaitServing waits until hedgerow serve suggests a query, which it does once
// everything listens, and returns the IP:PORT in it.
func (p *Process) WaitServing() string {
	p.t.Helper()
	suggestion := regexp.MustCompile(`dig .*@(\S+)(?: -p (\d+))?.*\n`)
	poll(func() bool { return p.Exited() || suggestion.MatchString(p.Output()) })
	match := suggestion.FindStringSubmatch(p.Output())
	if match == nil {
		p.t.Fatalf("hedgerow serve did not start:\n%s", p.Output())
	}
	return net.JoinHostPort(match[1], cmp.Or(match[2], "53"))
}
