package gate

import (
	"bytes"
	"crypto/ecdh"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/gate/internal/inspect"
	"github.com/hedgerow-dns/hedgerow/test/lab"
)

// helloOf returns the first flight of a real client.
func helloOf(config *tls.Config) string {
	var wire capture
	_ = tls.Client(&wire, config).Handshake()
	return wire.sent.String()
}

func clientHello(name string) string {
	return helloOf(&tls.Config{ServerName: name, InsecureSkipVerify: true})
}

type capture struct {
	net.Conn
	sent bytes.Buffer
}

func (c *capture) Write(p []byte) (int, error) { return c.sent.Write(p) }
func (*capture) Read([]byte) (int, error)      { return 0, io.EOF }

func vector(body string) string { return string([]byte{byte(len(body) >> 8), byte(len(body))}) + body }

// records frames handshake bytes, size at a time.
func records(handshake string, size int) (wire string) {
	for ; handshake != ""; handshake = handshake[min(size, len(handshake)):] {
		wire += "\x16\x03\x03" + vector(handshake[:min(size, len(handshake))])
	}
	return wire
}

// payload undoes records.
func payload(wire string) (handshake string) {
	for wire != "" {
		end := 5 + int(wire[3])<<8 + int(wire[4])
		handshake, wire = handshake+wire[5:end], wire[end:]
	}
	return handshake
}

// secure starts a TLS server that echoes.
func (r *rig) secure(address string, config *tls.Config) (*lab.Destination, *lab.CA) {
	ca := lab.NewCA(r.t)
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return ca.Certificate(hello.ServerName) }
	return r.tcp(address, func(conn net.Conn) {
		server := tls.Server(conn, config)
		_, _ = io.Copy(server, server)
	}), ca
}

func TestHandshakes(t *testing.T) {
	for name, server := range map[string]*tls.Config{
		"TLS 1.3":           {},
		"TLS 1.2":           {MaxVersion: tls.VersionTLS12},
		"HelloRetryRequest": {CurvePreferences: []tls.CurveID{tls.CurveP384}},
	} {
		t.Run(name, func(t *testing.T) {
			onBothPorts(t, "443", "8443", func(t *testing.T, r *rig, target string) {
				site, ca := r.secure(target, server.Clone())
				conn := tls.Client(r.dial(target), &tls.Config{ServerName: "ok.test", RootCAs: ca.Pool})
				must(io.WriteString(conn, "hi"))
				must(io.ReadFull(conn, make([]byte, 2)))
				if got := conn.ConnectionState().HelloRetryRequest; got != (name == "HelloRetryRequest") {
					t.Errorf("retried: %v", got)
				}

				err := tls.Client(r.dial(target), &tls.Config{ServerName: "bad.test", RootCAs: ca.Pool}).Handshake()
				if err == nil || !strings.Contains(err.Error(), "access denied") || strings.Contains(site.Received(), "bad.test") {
					t.Errorf("a blocked name gave %v", err)
				}
			})
		})
	}
}

func TestLargeAndSplitHellos(t *testing.T) {
	large := func(name string) string {
		protocols := make([]string, 200)
		for i := range protocols {
			protocols[i] = strings.Repeat("p", 250)
		}
		return helloOf(&tls.Config{ServerName: name, NextProtos: protocols})
	}
	for name, hello := range map[string]func(string) string{
		"50 kB":             large,
		"one byte a record": func(name string) string { return records(payload(clientHello(name)), 1) },
		"many records":      func(name string) string { return records(payload(large(name)), 100) },
	} {
		t.Run(name, func(t *testing.T) {
			onBothPorts(t, "443", "8443", func(t *testing.T, r *rig, target string) {
				got := r.sink(target, "")
				good, bad := hello("ok.test"), hello("bad.test")
				_ = r.dial(target).trickle(good[:20]).send(good[20:]).CloseWrite()
				if got.next(t) != good {
					t.Error("the hello arrived changed")
				}
				r.dial(target).trickle(bad[:20]).send(bad[20:]).wantBytes(inspect.AccessDenied)
				r.log.Wait(lab.Record{Action: "block", Domain: "bad.test", Protocol: "tls"})
			})
		})
	}
}

func TestSecondHelloMustNameTheSameHost(t *testing.T) {
	random := sha256.Sum256([]byte("HelloRetryRequest"))
	retry := "\x02\x00\x00\x26\x03\x03" + string(random[:]) + "\x00\x13\x01\x00"
	const changeCipherSpec, earlyData = "\x14\x03\x03\x00\x01\x01", "\x17\x03\x03\x00\x02hi"
	first, second := clientHello("ok.test"), clientHello("bad.test")
	for _, test := range []struct{ name, answer, passed, held string }{
		{"at once", records(retry, 100), "", second},
		{"after other records", records(retry, 100), changeCipherSpec + earlyData, second},
		{"split", records(retry, 100), "", records(payload(second), 1)},
		{"after an empty record", records(retry, 100), "", "\x16\x03\x03\x00\x00" + second},
		{"after a key exchange", records(retry, 100), "", records("\x10\x00\x00\x00", 4) + second},
		{"with no name", records(retry, 100), "", clientHello("")},
		{"when the request is split", records(retry, 10), "", second},
	} {
		t.Run(test.name, func(t *testing.T) {
			onBothPorts(t, "443", "8443", func(t *testing.T, r *rig, target string) {
				got := make(sink, 1)
				r.tcp(target, func(conn net.Conn) {
					must(io.ReadFull(conn, make([]byte, len(first))))
					_, _ = io.WriteString(conn, test.answer)
					rest, _ := io.ReadAll(conn)
					got <- string(rest)
				})
				r.dial(target).send(first + test.passed + test.held)
				r.log.Wait(lab.Record{Kind: "connect", Action: "block"})
				if text := got.next(t); text != test.passed {
					t.Errorf("after the hello the destination got %.100q", text)
				}
			})
		})
	}
}

func TestSecondHelloInTheFirstRecord(t *testing.T) {
	r := newRig(t, usualRules)
	r.dial(shared + ":443").send(records(payload(clientHello("ok.test")+clientHello("bad.test")), 16000)).wantBytes(inspect.AccessDenied)
	r.wantDialed()
}

// A server without the key sees real ECH just as it sees a browser's decoy.
func TestEncryptedHelloGoesByItsOuterName(t *testing.T) {
	hello := func(outer, inner string) string {
		key := must(ecdh.X25519().GenerateKey(rand.Reader)).PublicKey().Bytes()
		config := "\x01\x00\x20" + vector(string(key)) + vector("\x00\x01\x00\x01") + "\x20" + vector(outer)[1:] + vector("")
		return helloOf(&tls.Config{
			ServerName: inner, MinVersion: tls.VersionTLS13,
			EncryptedClientHelloConfigList: []byte(vector("\xfe\x0d" + vector(config))),
		})
	}
	r := newRig(t, usualRules)
	r.tcp(shared+":443", nil)
	r.dial(shared + ":443").send(hello("bad.test", "ok.test")).wantBytes(inspect.AccessDenied)
	r.wantDialed()
	decoy := hello("ok.test", "ok.test")
	r.dial(shared + ":443").send(decoy).wantBytes(decoy)
}

// Older servers warn of an unrecognized name before their ServerHello.
func TestKeyExchangeAfterAWarning(t *testing.T) {
	const warning = "\x15\x03\x03\x00\x02\x01\x70"
	r := newRig(t, usualRules)
	got := r.sink(shared+":443", warning)
	flights := clientHello("ok.test") + records("\x10\x00\x00\x01k", 5)
	c := r.dial(shared + ":443").send(flights)
	_ = c.CloseWrite()
	c.wantBytes(warning)
	if got.next(t) != flights {
		t.Error("the key exchange did not arrive")
	}
}
