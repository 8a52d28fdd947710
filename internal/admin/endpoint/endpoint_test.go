package endpoint

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/test/lab"
)

// serve answers 204 to whatever gets past the guards.
func serve(t *testing.T, e *Endpoint) {
	t.Helper()
	done := make(chan error)
	go func() {
		done <- e.Serve(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.Copy(io.Discard, r.Body); err == nil {
				w.WriteHeader(http.StatusNoContent)
			}
		}))
	}()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
}

func start(t *testing.T, config Config) *Endpoint {
	t.Helper()
	listener := lab.Local(t).Listen("127.0.0.1:0")
	config.Addr = netip.MustParseAddrPort(listener.Addr().String())
	e, err := New(listener, config)
	if err != nil {
		t.Fatal(err)
	}
	serve(t, e)
	return e
}

func TestGuards(t *testing.T) {
	ours, _ := policy.ParseName("admin.test")
	e := start(t, Config{Hosts: []policy.Name{ours}})
	for name, c := range map[string]struct {
		host, header, value string
		want                int
	}{
		"a program":                   {want: 204},
		"localhost":                   {host: "LocalHost:9", want: 204},
		"a forwarded port":            {host: "[::1]:9", want: 204},
		"a configured name":           {host: "admin.test.", want: 204},
		"a rebound name":              {host: "evil.test", want: 421},
		"a name that starts like one": {host: "localhost.evil.test", want: 421},
		"the console itself":          {header: "Sec-Fetch-Site", value: "same-origin", want: 204},
		"another site":                {header: "Sec-Fetch-Site", value: "cross-site", want: 403},
		"another port of this host":   {header: "Sec-Fetch-Site", value: "same-site", want: 403},
		"another site, old browser":   {header: "Origin", value: "http://evil.test", want: 403},
		"an oversized header":         {header: "Padding", value: strings.Repeat("x", 2*maxHeaderBytes), want: 431},
	} {
		t.Run(name, func(t *testing.T) {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPut, e.URL(), nil)
			request.Host = c.host
			if c.header != "" {
				request.Header.Set(c.header, c.value)
			}
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if response.StatusCode != c.want {
				t.Errorf("status = %d, want %d", response.StatusCode, c.want)
			}
			policy := response.Header.Get("Content-Security-Policy")
			if c.want != 431 && (!strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe")) {
				t.Errorf("Content-Security-Policy = %q", policy)
			}
		})
	}
}

func TestPlainHTTPStaysOnLoopback(t *testing.T) {
	for _, addr := range []string{"0.0.0.0:8053", "[::]:8053", "10.0.3.1:8053"} {
		for _, behindProxy := range []bool{false, true} {
			_, err := New(nil, Config{Addr: netip.MustParseAddrPort(addr), BehindProxy: behindProxy})
			if behindProxy && err != nil || !behindProxy && !errors.Is(err, ErrNeedsTLS) {
				t.Errorf("%s, behind a proxy: %v: error = %v", addr, behindProxy, err)
			}
		}
	}
}

func TestTLSAdmitsTheCertificatesName(t *testing.T) {
	ca := lab.NewCA(t)
	certificate, err := ca.Certificate("admin.test")
	if err != nil {
		t.Fatal(err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	e := start(t, Config{
		CertFile: lab.File(t, "cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}))),
		KeyFile:  lab.File(t, "key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
	})
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool, ServerName: "admin.test"}}}
	for host, want := range map[string]int{"admin.test": 204, "other.test": 421} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, e.URL(), nil)
		request.Host = host
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s: status = %d, want %d", host, response.StatusCode, want)
		}
	}
}

// pipes is a listener in memory, so that a fake clock can drive its deadlines.
type pipes struct {
	net.Listener
	accepted chan net.Conn
	closed   context.Context
	close    context.CancelFunc
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed.Done():
		return nil, net.ErrClosed
	}
}

func (p pipes) Close() error { p.close(); return nil }

func TestAStalledClientIsDropped(t *testing.T) {
	for sent, limit := range map[string]time.Duration{
		"GET / HT": headerTimeout,
		"PUT / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{": Timeout,
	} {
		synctest.Test(t, func(t *testing.T) {
			listener := pipes{accepted: make(chan net.Conn)}
			listener.closed, listener.close = context.WithCancel(t.Context())
			serve(t, &Endpoint{listener: listener})

			client, server := net.Pipe()
			defer client.Close()
			listener.accepted <- server
			_ = client.SetDeadline(time.Now().Add(limit + time.Second))
			_, _ = io.WriteString(client, sent)
			if _, err := io.Copy(io.Discard, client); err != nil {
				t.Errorf("after %q the connection stayed open: %v", sent, err)
			}
		})
	}
}
