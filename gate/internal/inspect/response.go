package inspect

import (
	"bytes"
	"net/http"
)

// A Response is the head of a reply to a [Request]. The gate reads replies only
// to learn where they end and whether the protocol changes.
type Response struct {
	To *Request // set before parsing

	Body     Body
	Interim  bool // another reply to the same request follows
	Switched bool // the connection is now a WebSocket
	Last     bool // no request may follow on the connection

	head head
}

// Parse returns the length of the head.
func (r *Response) Parse(data []byte) (int, error) {
	const start = "HTTP/"
	if !bytes.HasPrefix([]byte(start), data[:min(len(data), len(start))]) {
		return 0, Fault("the reply is not HTTP")
	}
	n := r.head.scan(data, true)
	if n == 0 {
		return 0, nil
	}
	parsed, err := http.ReadResponse(r.head.reader(), &http.Request{Method: r.To.Method}) //nolint:bodyclose // Only the head is there.
	switch {
	case err != nil:
		return 0, Fault("the reply is malformed")
	case parsed.StatusCode == http.StatusSwitchingProtocols:
		r.Switched = r.To.WebSocket && isWebSocket(r.head.values("Upgrade"))
		if !r.Switched {
			return 0, Tunnel("the destination switched to a protocol other than WebSocket")
		}
	case parsed.StatusCode < http.StatusOK:
		r.Interim = true
	default:
		r.frame(parsed)
	}
	return n, nil
}

func (r *Response) frame(parsed *http.Response) {
	switch {
	case r.To.Method == http.MethodHead,
		parsed.StatusCode == http.StatusNoContent, parsed.StatusCode == http.StatusNotModified:
		r.Body = NoBody
	case len(parsed.TransferEncoding) > 0:
		r.Body = Chunked
	case parsed.ContentLength < 0:
		r.Body = UntilClose
	default:
		r.Body = Body(parsed.ContentLength)
	}
	// After a refused upgrade, a careless proxy tunnels all the same.
	r.Last = parsed.Close || r.To.Last || r.To.WebSocket
	if r.Last && !parsed.Close {
		r.head.markLast()
	}
}

// TakeHead returns, once, the head to send to the client.
func (r *Response) TakeHead() []byte { return r.head.take() }
