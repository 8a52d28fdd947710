package gate

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/hedgerow-dns/hedgerow/gate/internal/inspect"
)

// An outcome is the state in which a reply leaves the connection.
type outcome int

const (
	over     outcome = iota // no further request is taken
	reusable                // the next request may follow
	switched                // it is a WebSocket now
)

// relayHTTP decides each request in turn. A pipelined request waits in the
// gate until the reply before it is whole, so every byte that the destination
// gets belongs to a request that was checked.
func (c *connection) relayHTTP() error {
	for {
		request, err := c.nextRequest()
		if err != nil {
			return err
		}
		switch next, err := c.exchange(request); {
		case err != nil:
			return err
		case next == switched:
			return c.relayOpaque()
		case next == over:
			c.disconnect(nil)
			c.hangUp()
			return nil
		}
	}
}

// nextRequest reads and decides a request, and sends its head on.
func (c *connection) nextRequest() (*inspect.Request, error) {
	request := new(inspect.Request)
	n, err := c.readHead(request.Parse)
	if err != nil {
		return nil, c.unreadable(request.Host, err)
	}
	// The head leaves out blank lines ahead of it, and keeps its first line as it came.
	early := len(bytes.TrimLeft(c.client.Buffered()[:c.ahead], "\r\n"))
	c.ahead = 0
	c.client.Discard(n)
	if err := c.admit(request.Host); err != nil {
		return nil, err
	}
	_, err = c.server.Write(request.TakeHead()[early:])
	return request, err
}

// exchange relays a request's body and its reply side by side, since either end
// may wait for the other, as with 100-continue. If the connection can be used
// again, it returns when the client has begun the next request.
func (c *connection) exchange(request *inspect.Request) (outcome, error) {
	r := &reply{connection: c, to: request, ended: make(chan struct{})}
	stop := c.readServer(r.run)

	err := copyBody(c.server, c.client, request.Body)
	if err == nil {
		err = c.awaitRequest(request)
	}
	switch {
	case isFault(err):
		stop()
		if r.begun {
			c.client.Reset() // a 403 would land in the middle of the reply
		}
		return over, c.unreadable(request.Host, err)
	case errors.Is(err, io.EOF):
		c.server.CloseWrite()
		c.upstreamEnded(nil)
	case err != nil && !interrupted(err):
		c.upstreamEnded(err)
	}
	<-r.ended
	stop()
	if r.tunnel != nil {
		return over, c.unreadable(request.Host, r.tunnel)
	}
	if err != nil && r.outcome == reusable {
		return over, nil
	}
	return r.outcome, nil
}

// awaitRequest returns when the client sends more than the blank lines that may
// follow a request (RFC 9112, section 2.2).
func (c *connection) awaitRequest(last *inspect.Request) error {
	for {
		if err := c.client.Await(); err != nil || last.WebSocket {
			return err
		}
		data := c.client.Buffered()
		rest := len(bytes.TrimLeft(data, "\r\n"))
		c.client.Discard(len(data) - rest)
		if rest > 0 {
			return nil
		}
	}
}

// A reply is the destination's side of an exchange. Its results may be read once run has returned.
type reply struct {
	*connection
	to    *inspect.Request
	ended chan struct{} // closed after the reply's last byte

	outcome outcome
	begun   bool
	tunnel  error // set if the reply would open one
}

func (r *reply) run() {
	var err error
	r.outcome, err = r.relay()
	close(r.ended)
	switch {
	case errors.As(err, new(inspect.Tunnel)):
		r.tunnel = err
		r.client.ReadUntil(time.Unix(1, 0))
	case err != nil:
		r.downstreamEnded(err)
	case r.outcome == switched:
	case r.outcome == reusable && interrupted(r.server.Await()):
	default:
		// The reply was the last, or the server has closed an idle connection.
		r.outcome = over
		r.client.CloseWrite()
		r.client.ReadUntil(time.Now().Add(lingerTimeout))
		r.server.WriteUntil(time.Now().Add(lingerTimeout))
	}
}

func (r *reply) relay() (outcome, error) {
	for {
		response := inspect.Response{To: r.to}
		n, err := r.server.Parse(response.Parse)
		switch {
		case errors.As(err, new(inspect.Tunnel)):
			return over, err
		case isFault(err), errors.Is(err, io.EOF):
			// The client may make sense of it. With no end to find, no request can follow.
			r.begun = true
			return over, copyAll(r.client, r.server)
		case err != nil:
			return over, err
		}
		r.server.Discard(n)
		r.begun = !response.Interim
		if _, err := r.client.Write(response.TakeHead()); err != nil {
			return over, err
		}
		switch {
		case response.Switched:
			return switched, nil
		case response.Interim:
			continue
		}
		if err := copyBody(r.client, r.server, response.Body); errors.Is(err, io.EOF) {
			return over, nil // cut short, as the client can tell from the framing
		} else if err != nil || response.Last {
			return over, err
		}
		return reusable, nil
	}
}
