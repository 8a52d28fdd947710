package gate

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
)

const (
	upgrade  = "GET /ws HTTP/1.1\r\nHost: ok.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	accepted = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	emptyOK  = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
)

// onBothPorts runs a test where the name decides and where a lease does.
func onBothPorts(t *testing.T, web, other string, test func(t *testing.T, r *rig, target string)) {
	for _, port := range []string{web, other} {
		t.Run(port, func(t *testing.T) {
			r := newRig(t, usualRules)
			r.lease(shared, "ok.test")
			test(t, r, shared+":"+port)
		})
	}
}

// answering replies to each head, never reads a body, and gives all that it got.
func (r *rig) answering(address string, replies ...string) sink {
	s := make(sink, 16)
	r.tcp(address, func(conn net.Conn) {
		var got strings.Builder
		lines := bufio.NewScanner(io.TeeReader(conn, &got))
		for next, last := 0, ""; lines.Scan(); last = lines.Text() {
			if lines.Text() == "" && last != "" && next < len(replies) {
				_, _ = io.WriteString(conn, replies[next])
				next++
			}
		}
		s <- got.String()
	})
	return s
}

func TestEachRequestIsDecided(t *testing.T) {
	onBothPorts(t, "80", "8080", func(t *testing.T, r *rig, target string) {
		got := r.answering(target, emptyOK, emptyOK)
		c := r.dial(target).send(get("ok.test") + "\r\n" + get("ok.test") + get("bad.test") + get("ok.test"))
		c.wantReply(200, "")
		c.wantReply(200, "")
		c.wantReply(403, "bad.test")
		c.wantEnd(nil)
		if text := got.next(t); text != get("ok.test")+get("ok.test") {
			t.Errorf("the destination got %q", text)
		}
	})
}

func TestAnotherHostGetsItsOwnDestination(t *testing.T) {
	r := newRig(t, usualRules)
	r.upstream.Set("b.ok.test A 203.0.113.11")
	first, second := r.web(shared+":80", nil), r.web("203.0.113.11:80", nil)
	c := r.dial(shared + ":80")
	c.send(get("ok.test")).wantReply(200, "ok.test")
	c.send(get("b.ok.test")).wantReply(200, "b.ok.test")
	if got := append(first.Requests(), second.Requests()...); !slices.Equal(got, []string{"GET ok.test/", "GET b.ok.test/"}) || len(second.Peers()) != 1 {
		t.Errorf("the destinations got %q", got)
	}
	r.log.Wait(lab.Record{Kind: "close", Domain: "ok.test"})
}

func TestBodyCannotPassForARequest(t *testing.T) {
	onBothPorts(t, "80", "8080", func(t *testing.T, r *rig, target string) {
		got := r.answering(target, emptyOK)
		hidden := get("bad.test")
		head := fmt.Sprintf("GET / HTTP/1.1\r\nHost: ok.test\r\nContent-Length: %d\r\n", len(hidden))
		c := r.dial(target).send(head + "Connection: keep-alive\r\n\r\n" + hidden + get("ok.test"))
		if !c.wantReply(200, "") {
			t.Error("the client was not told that the connection ends")
		}
		c.wantEnd(nil)
		_ = c.Close()
		if text := got.next(t); text != head+"Connection: close\r\n\r\n"+hidden {
			t.Errorf("the destination got %q", text)
		}
	})
}

func TestChunkedRequestIsFramedAfresh(t *testing.T) {
	const head = "POST / HTTP/1.1\r\nHost: ok.test\r\nTransfer-Encoding: chunked\r\n"
	for _, test := range []struct{ name, body, want string }{
		{"extensions and padding", "002;a=\"b\r\nhi\r\nA \r\n0123456789\r\n0\r\nSum: 1\r\n\r\n", "2\r\nhi\r\na\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n"},
		{"a chunk that overruns", "2\r\nhi" + get("bad.test"), ""},
		{"a size with a sign", "+2\r\nhi\r\n0\r\n\r\n", ""},
		{"a size that overflows", "10000000000000002\r\nhi\r\n0\r\n\r\n", ""},
		{"a Host in the trailer", "0\r\nHost: bad.test\r\n\r\n", ""},
		{"a request as the trailer", "0\r\nGET http://bad.test/ HTTP/1.1\r\n\r\n", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t, usualRules)
			got := r.sink(shared+":80", "")
			c := r.dial(shared + ":80").send(head + "\r\n" + test.body)
			if _ = c.CloseWrite(); test.want == "" {
				c.wantReply(403, "")
				r.log.Wait(lab.Record{Action: "block", Reason: "malformed", Domain: "ok.test"})
			}
			if text := got.next(t); text != head+"Connection: close\r\n\r\n"+test.want {
				t.Errorf("the destination got %q", text)
			}
		})
	}
}

func TestLargeBodies(t *testing.T) {
	r := newRig(t, usualRules)
	r.web(shared+":80", nil)
	body := strings.Repeat("0123456789abcdef", 200_000)
	r.dial(shared+":80").send(fmt.Sprintf("PUT / HTTP/1.1\r\nHost: ok.test\r\nContent-Length: %d\r\n\r\n%s", len(body), body)).wantReply(200, body)
	r.dial(shared+":80").send(fmt.Sprintf("PUT / HTTP/1.1\r\nHost: ok.test\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body)).wantReply(200, body)
}

func TestContinue(t *testing.T) {
	r := newRig(t, usualRules)
	r.web(shared+":80", nil)
	c := r.dial(shared + ":80").send("POST / HTTP/1.1\r\nHost: ok.test\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n")
	c.wantReply(100, "")
	c.send("body").wantReply(200, "ok.testbody")
}

func TestRepliesArriveAsTheyWereSent(t *testing.T) {
	for _, test := range []struct {
		name, method, reply string
		reusable            bool
	}{
		{"a length", "GET", "HTTP/1.1 200 OK\r\nzeta: 1\r\ncontent-length: 2\r\n\r\nhi", true},
		{"chunks", "GET", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nSum: 1\r\n\r\n", true},
		{"HEAD", "HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", true},
		{"not modified", "GET", "HTTP/1.1 304 Not Modified\r\nTransfer-Encoding: chunked\r\n\r\n", true},
		{"early hints", "GET", "HTTP/1.1 103 Early Hints\r\n\r\n" + emptyOK, true},
		{"no length", "GET", "HTTP/1.0 200 OK\r\n\r\nhi", false},
		{"an odd coding", "GET", "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\nhi", false},
		{"not HTTP", "GET", "ICY 200 OK\r\n", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t, usualRules)
			got := r.answering(shared+":80", test.reply, test.reply)
			request := test.method + " / HTTP/1.1\r\nhOST: ok.test\r\n\r\n"
			c := r.dial(shared + ":80").send(request)
			c.wantBytes(test.reply)
			if test.reusable {
				c.send(request).wantBytes(test.reply)
				request += request
			}
			_ = c.CloseWrite()
			c.wantEnd(nil)
			if text := got.next(t); text != request {
				t.Errorf("the destination got %q", text)
			}
		})
	}
}

func TestStreamedReplyIsNotHeldBack(t *testing.T) {
	r := newRig(t, usualRules)
	const part = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n"
	r.answering(shared+":80", part)
	r.dial(shared + ":80").send(get("ok.test")).wantBytes(part)
}

func TestIdleCloseReachesTheClient(t *testing.T) {
	r := newRig(t, usualRules)
	r.tcp(shared+":80", func(conn net.Conn) {
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		_, _ = io.WriteString(conn, emptyOK)
	})
	c := r.dial(shared + ":80").send(get("ok.test"))
	c.wantReply(200, "")
	c.wantEnd(nil)
}

func TestCutReplyDoesNotLookWhole(t *testing.T) {
	r := newRig(t, usualRules)
	l := r.host.Listen("127.0.0.1:0")
	r.place(shared+":80", l.Addr().String())
	c := r.dial(shared + ":80").send(get("ok.test"))
	server := must(l.Accept()).(*net.TCPConn)
	_, _ = io.WriteString(server, "HTTP/1.0 200 OK\r\n\r\nhalf")
	c.wantBytes("HTTP/1.0 200 OK\r\n\r\nhalf")
	_, _ = server.SetLinger(0), server.Close()
	c.wantEnd(syscall.ECONNRESET)
}

func TestWebSocket(t *testing.T) {
	onBothPorts(t, "80", "8080", func(t *testing.T, r *rig, target string) {
		got := r.answering(target, accepted+"\x81\x02hi")
		c := r.dial(target).send(upgrade + "\n\x81early")
		c.wantBytes(accepted + "\x81\x02hi")
		_ = c.send("\x81late").CloseWrite()
		if text := got.next(t); text != upgrade+"\n\x81early\x81late" {
			t.Errorf("the destination got %q", text)
		}
		c.wantEnd(nil)
	})
}

func TestNoTunnelWithoutAnAgreedWebSocket(t *testing.T) {
	for _, test := range []struct {
		name, request, reply string
		status               int
	}{
		{"a refused upgrade", upgrade, "HTTP/1.1 426 Upgrade Required\r\nContent-Length: 0\r\n\r\n", 426},
		{"an ignored upgrade", upgrade, emptyOK, 200},
		{"another protocol", upgrade, strings.Replace(accepted, "websocket", "h2c", 1), 403},
		{"a switch that nobody asked for", get("ok.test"), accepted, 403},
		{"an offer of h2c", strings.Replace(upgrade, "websocket", "h2c", 1), accepted, 403},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t, usualRules)
			got := r.answering(shared+":80", test.reply)
			c := r.dial(shared + ":80").send(test.request + get("bad.test"))
			c.wantReply(test.status, "")
			c.wantEnd(nil)
			if text := got.next(t); strings.Contains(text, "bad.test") || strings.Contains(text, "h2c") {
				t.Errorf("the destination got %q", text)
			}
		})
	}
}
