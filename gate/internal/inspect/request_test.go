package inspect

import (
	"errors"
	"strings"
	"testing"
)

// crlf lets a head be written on one line, with "|" for each line break.
func crlf(text string) string { return strings.ReplaceAll(text, "|", "\r\n") }

func TestRequestsThatPass(t *testing.T) {
	for _, test := range []struct {
		in, host string
		body     Body
		out      string // if not the same
	}{
		{in: "GET /a%20b?q=%zz HTTP/1.1|zeta: 1|hOsT:\ta.test:8080 |X_Y: é||", host: "a.test"},
		{in: "GET http://A.test:80/ HTTP/1.1|Host: a.test||", host: "a.test"},
		{in: "GET //b.test/ HTTP/1.1|Host: a.test||", host: "a.test"},
		{in: "OPTIONS * HTTP/1.1|Host: [::1]:80||", host: "::1"},
		{in: "GET / HTTP/1.0||"},
		{in: "POST / HTTP/1.1|Host: a.test|Content-Length: 0||", host: "a.test"},
		{in: "GET / HTTP/1.1|Host: a.test|Connection: keep-alive, Upgrade|Upgrade: WebSocket||", host: "a.test"},
		{"|\nGET / HTTP/1.1\nHost: a.test\n\n", "a.test", NoBody, "GET / HTTP/1.1|Host: a.test||"},
		{
			"PUT / HTTP/1.1|Connection: keep-alive|Host: a.test|Content-Length: 5||", "a.test", 5,
			"PUT / HTTP/1.1|Host: a.test|Content-Length: 5|Connection: close||",
		},
		{
			"PUT / HTTP/1.1|Host: a.test|Transfer-Encoding: Chunked||", "a.test", Chunked,
			"PUT / HTTP/1.1|Host: a.test|Transfer-Encoding: Chunked|Connection: close||",
		},
		{
			"GET / HTTP/1.1|Host: a.test|Connection: Upgrade, HTTP2-Settings|Upgrade: h2c|HTTP2-Settings: AA||", "a.test", NoBody,
			"GET / HTTP/1.1|Host: a.test|Connection: close||",
		},
		{
			"GET / HTTP/1.1|Host: a.test|Connection: Upgrade|Upgrade: websocket, h2c||", "a.test", NoBody,
			"GET / HTTP/1.1|Host: a.test|Connection: close||",
		},
	} {
		var r Request
		in, want := crlf(test.in), crlf(test.out)
		if want == "" {
			want = in
		}
		n, err := r.Parse([]byte(in + "next"))
		if got := string(r.TakeHead()); n != len(in) || err != nil || r.Host != test.host || r.Body != test.body || got != want {
			t.Errorf("%q gave %d, %v, host %q, body %d and %q", in, n, err, r.Host, r.Body, got)
		}
	}
}

func TestRequestsThatHideTheirTarget(t *testing.T) {
	for _, in := range []string{
		"CONNECT b.test:443 HTTP/1.1|Host: a.test||",
		"connect / HTTP/1.1|Host: a.test||",
		"PRI * HTTP/2.0||SM||",
		"GET / HTTP/1.1|Host: a.test|host: b.test||",
		"GET http://b.test/ HTTP/1.1|Host: a.test||",
		"GET http://b.test/ HTTP/1.0||",
		"GET http://b.test@a.test/ HTTP/1.1|Host: a.test||",
		"GET ftp://a.test/ HTTP/1.1|Host: a.test||",
		"GET http:b.test HTTP/1.1|Host: a.test||",
		"GET b.test:80 HTTP/1.1|Host: a.test||",
	} {
		if _, err := new(Request).Parse([]byte(crlf(in))); !errors.As(err, new(Tunnel)) {
			t.Errorf("%q gave %v", in, err)
		}
	}
}

func TestRequestsWithASecondReading(t *testing.T) {
	const start = "POST / HTTP/1.1|Host: a.test|"
	for _, in := range []string{
		start + "Host : b.test||",
		start + " Host: b.test||",
		start + "X: 1|\tHost: b.test||",
		start + "X: 1\rHost: b.test||",
		start + "X: 1\x00||",
		start + "\r|X: 1||",
		start + "no colon||",
		start + "Content-Length: 1|Transfer-Encoding: chunked||",
		start + "Content-Length: 1|Content-Length: 1||",
		start + "Content-Length: +1||",
		start + "Content-Length: 1, 1||",
		start + "Content-Length:||",
		start + "Content_Length: 1||",
		start + "Transfer-Encoding: identity||",
		start + "Transfer-Encoding: gzip, chunked||",
		start + "Transfer-Encoding: \vchunked||",
		start + "Connection: close, host||",
		"POST / HTTP/1.0|Host: a.test|Transfer-Encoding: chunked||",
		"GET / HTTP/2.0|Host: a.test||",
		"GET /\rHost:b.test HTTP/1.1|Host: a.test||",
		"GET / x HTTP/1.1|Host: a.test||",
		"GET @b.test/ HTTP/1.1|Host: a.test||",
		"GET /|Host: a.test||",
	} {
		if _, err := new(Request).Parse([]byte(crlf(in))); !errors.As(err, new(Fault)) {
			t.Errorf("%q gave %v", in, err)
		}
	}
}
