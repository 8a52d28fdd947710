package resolver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
	"github.com/hedgerow-dns/hedgerow/resolver"
	"github.com/hedgerow-dns/hedgerow/resolver/upstream"
)

// This serves the starter policy on a free port, and asks it for a name that no rule allows.
func Example() {
	forward, err := upstream.ParseAddress("127.0.0.1:5353")
	if err != nil {
		log.Fatal(err)
	}
	r, err := resolver.New(resolver.Config{
		Policies: store.Fixed(policy.Starter()),
		Audit:    audit.New(io.Discard),
		Upstream: upstream.Config{Servers: []upstream.Address{forward}},
	})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := resolver.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- r.Serve(ctx, listener) }()

	stub := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, listener.Addr().String())
	}}
	_, err = stub.LookupHost(ctx, "paste.example.")
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		fmt.Println(failure.Err)
	}

	stop()
	fmt.Println(<-served)
	r.Close()
	// Output:
	// no such host
	// <nil>
}
