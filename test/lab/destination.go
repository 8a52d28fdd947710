package lab

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"testing"
)

// Destination is a server that records what reaches it.
type Destination struct {
	// Addr is the IP:PORT that it listens on.
	Addr string

	t           testing.TB
	peers       journal[string]
	received    transcript
	requests    journal[string]
	serverNames journal[string]
}

// Peers lists the source of each connection or datagram so far.
func (d *Destination) Peers() []string { return d.peers.all() }

// Received is the bytes read so far, as they were on the wire.
func (d *Destination) Received() string { return d.received.String() }

// Requests lists the HTTP requests so far, each like "GET a.test/path".
func (d *Destination) Requests() []string { return d.requests.all() }

// ServerNames lists the server name of each TLS hello so far.
func (d *Destination) ServerNames() []string { return d.serverNames.all() }

// WantUntouched fails the test if any connection or datagram has arrived.
func (d *Destination) WantUntouched() {
	d.t.Helper()
	if peers := d.Peers(); len(peers) > 0 {
		d.t.Errorf("%s was reached from %v, and received %.200q", d.Addr, peers, d.Received())
	}
}

// TCP serves each connection with handle, and then closes it. A nil handle echoes.
func (h *Host) TCP(address string, handle func(net.Conn)) *Destination {
	h.t.Helper()
	if handle == nil {
		handle = func(conn net.Conn) { _, _ = io.Copy(conn, conn) }
	}
	d, l := h.destination(address)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				defer context.AfterFunc(h.t.Context(), func() { conn.Close() })()
				handle(conn)
			}()
		}
	}()
	return d
}

// UDP echoes datagrams.
func (h *Host) UDP(address string) *Destination {
	h.t.Helper()
	conn := h.ListenPacket(address)
	d := &Destination{Addr: conn.LocalAddr().String(), t: h.t}
	go func() {
		buffer := make([]byte, 1<<16)
		for {
			n, peer, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = d.received.Write(buffer[:n])
			d.peers.add(peer.String())
			_, _ = conn.WriteTo(buffer[:n], peer)
		}
	}()
	return d
}

// HTTP serves plain HTTP. A nil handler answers "hello from HOST\n".
func (h *Host) HTTP(address string, handler http.Handler) *Destination {
	h.t.Helper()
	d, l := h.destination(address)
	go d.httpServer(handler).Serve(l) //nolint:errcheck // It ends with the test.
	return d
}

// HTTPS is like HTTP, with HTTP/2 and a certificate from ca for any name.
func (h *Host) HTTPS(address string, ca *CA, handler http.Handler) *Destination {
	h.t.Helper()
	d, l := h.destination(address)
	server := d.httpServer(handler)
	server.TLSConfig = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		d.serverNames.add(hello.ServerName)
		return ca.Certificate(hello.ServerName)
	}}
	go server.ServeTLS(l, "", "") //nolint:errcheck // It ends with the test.
	return d
}

func (d *Destination) httpServer(handler http.Handler) *http.Server {
	server := &http.Server{
		ErrorLog:          log.New(io.Discard, "", 0),
		ReadHeaderTimeout: Patience,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			d.requests.add(r.Method + " " + r.Host + r.URL.RequestURI())
			if handler == nil {
				fmt.Fprintln(w, "hello from", r.Host)
				return
			}
			handler.ServeHTTP(w, r)
		}),
	}
	d.t.Cleanup(func() { server.Close() })
	return server
}

func (h *Host) destination(address string) (*Destination, net.Listener) {
	h.t.Helper()
	l := h.Listen(address)
	d := &Destination{Addr: l.Addr().String(), t: h.t}
	return d, recordingListener{l, d}
}

type recordingListener struct {
	net.Listener
	destination *Destination
}

func (l recordingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.destination.peers.add(conn.RemoteAddr().String())
	return recordingConn{conn, io.TeeReader(conn, &l.destination.received)}, nil
}

// recordingConn hides the TCP connection's WriteTo, which would bypass Read.
type recordingConn struct {
	net.Conn
	tee io.Reader
}

func (c recordingConn) Read(p []byte) (int, error) { return c.tee.Read(p) }

func (c recordingConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
