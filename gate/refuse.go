package gate

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/hedgerow-dns/hedgerow/gate/internal/inspect"
	"github.com/hedgerow-dns/hedgerow/gate/internal/relay"
	"github.com/hedgerow-dns/hedgerow/policy"
)

// An excuse is what a client is told when it gets no connection.
type excuse interface {
	reply(c *connection) (status int, text string)
}

// A refusal is a block that has yet to be recorded and explained.
type refusal struct {
	decision
	detail string
}

func (r *refusal) Error() string { return "blocked: " + string(r.Reason) }

// reply names no rule and no reason that depends on one: the sandbox may not read the policy.
func (r *refusal) reply(c *connection) (int, string) {
	host := cmp.Or(r.name.String(), c.target.Addr().String())
	hint := r.detail
	switch {
	case hint != "":
	case r.Reason == policy.ReasonNoName, r.Reason == policy.ReasonNoLookup:
		hint = "connect to an allowed host by its name, not by its address"
	case r.Reason == policy.ReasonInvalidName:
		hint = "its Host is not a host name"
	default:
		hint = "ask an administrator to allow this host"
	}
	return http.StatusForbidden, fmt.Sprintf("A network policy blocked this request to %s: %s.\n", host, hint)
}

func (c *connection) refusal(reason policy.Reason, detail string) *refusal {
	return &refusal{decision: decision{Verdict: blockedFor(reason), policy: c.identity().Policy.Hash()}, detail: detail}
}

// isFault reports whether err is about a message, and not about its socket.
func isFault(err error) bool {
	return errors.As(err, new(inspect.Tunnel)) || errors.As(err, new(inspect.Fault)) ||
		errors.Is(err, relay.ErrTooLong) || errors.Is(err, relay.ErrNoRoom)
}

// unreadable turns the failure to read a hello or a request into a refusal.
func (c *connection) unreadable(host string, err error) error {
	var r *refusal
	switch {
	case errors.As(err, new(inspect.Tunnel)):
		r = c.refusal(ReasonHiddenTarget, err.Error())
	case errors.Is(err, relay.ErrNoRoom):
		r = c.refusal(ReasonConnectionLimit, err.Error())
	case isFault(err):
		r = c.refusal(ReasonMalformed, err.Error())
	default:
		r = c.refusal(policy.ReasonNoName, "the client stopped before it named a host")
	}
	r.name, _ = parseHost(host)
	return r
}

// A failure keeps an allowed connection from opening.
type failure struct {
	status int
	text   string // for the client, which learns nothing of the network outside
	err    error  // for the log
}

func (f *failure) Error() string                   { return f.err.Error() }
func (f *failure) reply(*connection) (int, string) { return f.status, f.text }

func unreachable(err error) *failure {
	return &failure{http.StatusBadGateway, "The network policy allows this request, but the host could not be reached.\n", err}
}

func unrecorded(err error) *failure {
	return &failure{http.StatusServiceUnavailable, "The network policy allows this request, but its audit log cannot be written.\n", err}
}

// explain tells the client, in its own protocol, why it gets nothing. The
// reset that others get is the nearest thing left to a refused connect.
func (c *connection) explain(e excuse) {
	if c.protocol == inspect.Undecided {
		c.client.ReadUntil(time.Now().Add(explainTimeout))
		if c.client.Await() == nil {
			c.protocol = new(inspect.Sniffer).Feed(c.client.Buffered())
		}
	}
	c.client.WriteUntil(time.Now().Add(lingerTimeout))
	switch status, text := e.reply(c); {
	case c.protocol == inspect.HTTP:
		_, _ = fmt.Fprintf(c.client, "HTTP/1.1 %d %s\r\nServer: hedgerow\r\nContent-Type: text/plain; charset=utf-8\r\n"+
			"Cache-Control: no-store\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", status, http.StatusText(status), len(text), text)
	case c.protocol == inspect.TLS && status == http.StatusForbidden:
		_, _ = c.client.Write([]byte(inspect.AccessDenied))
	default:
		c.client.Reset()
		return
	}
	c.hangUp()
}
