package inspect

import (
	"bytes"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A Request is the head of a plain HTTP request. The zero value is ready to parse one.
type Request struct {
	Method    string
	Host      string // without the port; empty if there is no Host field. Often set despite an error.
	Body      Body
	WebSocket bool // it asks for an upgrade to WebSocket
	Last      bool // no request may follow it on its connection

	head      head
	versioned bool
}

// Parse returns the length of the head.
func (r *Request) Parse(data []byte) (int, error) {
	n := r.head.scan(data, true)
	if lines := data[r.head.start:r.head.next]; len(lines) > 0 && !r.versioned {
		// A client of HTTP/0.9 sends one line and waits.
		r.versioned = bytes.Contains(lines, []byte(" HTTP/"))
		if !r.versioned {
			return 0, Fault("the request line has no HTTP version")
		}
	}
	if n == 0 {
		return 0, nil
	}
	return n, r.read()
}

// TakeHead returns, once, the head to send to the destination.
func (r *Request) TakeHead() []byte { return r.head.take() }

func (r *Request) read() error {
	hosts := r.head.values("Host")
	if len(hosts) > 0 {
		r.Host = strings.Clone(hostname(hosts[0]))
	}
	method, _, _ := strings.Cut(r.head.lines[0], " ")
	r.Method = strings.Clone(method)
	switch {
	case strings.EqualFold(r.Method, http.MethodConnect):
		return Tunnel("CONNECT hides what it carries")
	case r.Method == "PRI":
		return Tunnel("HTTP/2 without TLS hides its hosts")
	case len(hosts) > 1:
		return Tunnel("the request has more than one Host")
	}
	if err := checkFields(r.head.lines[1:]); err != nil {
		return err
	}
	parsed, err := http.ReadRequest(r.head.reader())
	if err != nil || parsed.ProtoMajor != 1 || parsed.ProtoMinor > 1 {
		return Fault("the HTTP request is malformed")
	}
	if err := r.checkTarget(parsed); err != nil {
		return err
	}
	if err := r.checkFraming(parsed); err != nil {
		return err
	}
	r.Body, r.Last = Body(parsed.ContentLength), parsed.Close
	r.restrict()
	return nil
}

// hostname drops the port, and the brackets of what may be an IPv6 address.
func hostname(authority string) string {
	host := (&url.URL{Host: authority}).Hostname()
	if strings.HasPrefix(authority, "[") && !strings.Contains(host, ":") {
		return authority
	}
	return host
}

// checkTarget refuses a URL that names another host than Host does. The URL
// should win (RFC 9112, section 3.2.2), but not every server agrees.
func (r *Request) checkTarget(parsed *http.Request) error {
	target := parsed.RequestURI
	if target == "*" || strings.HasPrefix(target, "/") {
		return nil
	}
	if u := parsed.URL; u.Scheme != "http" && u.Scheme != "ws" || u.User != nil ||
		r.Host == "" || !strings.EqualFold(u.Hostname(), r.Host) {
		return Tunnel("the request's URL disagrees with its Host")
	}
	return nil
}

// checkFraming refuses a request that has two possible ends (RFC 9112, section 6).
func (r *Request) checkFraming(parsed *http.Request) error {
	lengths, encodings := len(r.head.values("Content-Length")), len(r.head.values("Transfer-Encoding"))
	if lengths+encodings > 1 || encodings > 0 && parsed.ProtoMinor == 0 {
		return Fault("the length of the request's body is ambiguous")
	}
	// A proxy drops the fields that Connection lists, and the server behind it
	// would then see another request.
	for _, value := range r.head.values("Connection") {
		for option := range strings.SplitSeq(value, ",") {
			if isRouting(strings.Trim(option, " \t")) {
				return Fault("Connection lists a header that the request depends on")
			}
		}
	}
	return nil
}

// restrict rewrites the head so that whatever the destination reads after it
// is something the gate has checked.
func (r *Request) restrict() {
	upgrades := r.head.values("Upgrade")
	r.WebSocket = r.Method == http.MethodGet && r.Body == NoBody && isWebSocket(upgrades) &&
		httpguts.HeaderValuesContainsToken(r.head.values("Connection"), "upgrade")

	// Java offers h2c, and Apache's client TLS, on every plain request. An offer
	// may be ignored (RFC 9110, section 7.8), so it is withheld, not refused.
	withheld := len(upgrades) > 0 && !r.WebSocket
	if withheld {
		r.head.remove("Upgrade")
		r.head.remove("HTTP2-Settings")
	}
	// A server that has no use for a body may leave it unread, and then take it
	// for the next request.
	if withheld || r.Body != NoBody {
		r.Last = true
		r.head.markLast()
	}
}

func isWebSocket(upgrades []string) bool {
	return len(upgrades) == 1 && strings.EqualFold(upgrades[0], "websocket")
}
