// Package endpoint is the admin API's HTTP server: its listener, TLS, timeouts,
// and the checks on Host and origin that come before authentication.
package endpoint

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"time"

	"golang.org/x/net/netutil"

	"github.com/hedgerow-dns/hedgerow/policy"
)

const (
	// maxConnections keeps the console from using up the resolver's descriptors.
	// A further connection waits in the kernel's queue.
	maxConnections = 256
	maxHeaderBytes = 64 << 10

	// headerTimeout is how long a client can hold a connection without sending a request.
	headerTimeout = 10 * time.Second
	// Timeout bounds reading a request, answering it, and waiting for the next.
	// It lets the largest policy arrive over a slow link. A stream renews it.
	Timeout = time.Minute
	// drainTimeout lets a save that is under way finish at shutdown.
	drainTimeout = 5 * time.Second
)

// ErrNeedsTLS refuses to send the token over a network in the clear.
var ErrNeedsTLS = errors.New("an address that is not loopback needs TLS")

// Config says how an endpoint is reached.
type Config struct {
	// Addr is the address that the listener is bound to.
	Addr netip.AddrPort
	// CertFile and KeyFile turn TLS on.
	CertFile, KeyFile string
	// BehindProxy states that a proxy in front provides TLS.
	BehindProxy bool
	// Hosts are names under which the listener is reached, besides localhost
	// and those in the certificate.
	Hosts []policy.Name
}

// Endpoint is a bound listener.
type Endpoint struct {
	config      Config
	listener    net.Listener
	certificate *tls.Certificate // nil without TLS
}

// New prepares to serve on listener, or returns ErrNeedsTLS if that would not be safe.
func New(listener net.Listener, config Config) (*Endpoint, error) {
	e := &Endpoint{config: config, listener: netutil.LimitListener(listener, maxConnections)}
	if config.CertFile != "" || config.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(config.CertFile, config.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("certificate %q and key %q: %w", config.CertFile, config.KeyFile, err)
		}
		e.certificate = &certificate
	}
	if !e.Secure() && !config.Addr.Addr().IsLoopback() {
		return nil, ErrNeedsTLS
	}
	return e, nil
}

// Secure reports whether browsers reach the endpoint over TLS.
func (e *Endpoint) Secure() bool { return e.certificate != nil || e.config.BehindProxy }

// URL returns the address to open.
func (e *Endpoint) URL() string {
	if e.certificate != nil {
		return "https://" + e.config.Addr.String()
	}
	return "http://" + e.config.Addr.String()
}

// Serve answers with handler, behind the guards, until ctx ends. The contexts
// of requests end with ctx, which stops streams.
func (e *Endpoint) Serve(ctx context.Context, handler http.Handler) error {
	server := &http.Server{
		Handler:           e.guard(handler),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       Timeout,
		WriteTimeout:      Timeout,
		IdleTimeout:       Timeout,
		// Anyone can cause a failed handshake, and so could fill the terminal.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	failed := make(chan error, 1)
	go func() {
		if e.certificate == nil {
			failed <- server.Serve(e.listener)
			return
		}
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{*e.certificate}, MinVersion: tls.VersionTLS12}
		failed <- server.ServeTLS(e.listener, "", "")
	}()

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if server.Shutdown(drain) != nil {
		return server.Close()
	}
	return nil
}
