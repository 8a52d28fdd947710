// Command embed starts a resolver and a gate on a policy held in memory, and
// writes the audit log to standard output. While it runs:
//
//	dig @127.0.0.1 -p 1053 example.com            # answered
//	curl -x 127.0.0.1:8080 http://example.com/    # relayed
//	curl -x 127.0.0.1:8080 http://example.org/    # 403
package main

import (
	"context"
	"log"
	"net"
	"net/netip"
	"os"
	"os/signal"

	"github.com/hedgerow-dns/hedgerow/gate"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/resolver"
	"github.com/hedgerow-dns/hedgerow/server"
)

func main() {
	rules := must(policy.Parse("policy", []byte("allow example.com\n")))
	s := must(server.New(server.Config{Policy: rules, AuditLog: "-"}))
	err := s.Attach(server.Boundary{
		DNS:  must(resolver.Listen(netip.MustParseAddrPort("127.0.0.1:1053"))),
		Gate: []net.Listener{must(net.Listen("tcp", "127.0.0.1:8080"))},
		// Every connection counts as one to port 80, where its Host decides.
		Target: func(net.Conn) gate.Target { return gate.Target{Addr: netip.MustParseAddrPort("0.0.0.0:80")} },
	})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop)
	if err == nil {
		err = s.Run(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
