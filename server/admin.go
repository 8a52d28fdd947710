package server

import (
	"context"
	"net/netip"

	"github.com/hedgerow-dns/hedgerow/internal/admin"
	"github.com/hedgerow-dns/hedgerow/internal/admin/auth"
	"github.com/hedgerow-dns/hedgerow/internal/admin/endpoint"
	"github.com/hedgerow-dns/hedgerow/policy"
)

// ErrNeedsTLS is the error for an admin address to which the token would cross a network in the clear.
var ErrNeedsTLS = endpoint.ErrNeedsTLS

// Admin sets up the web console and the admin API.
type Admin struct {
	Addr netip.AddrPort
	// TokenFile holds the token. With CreateToken, it is generated if it does not exist.
	TokenFile   string
	CreateToken bool
	// CertFile and KeyFile turn TLS on. BehindProxy states that a proxy provides it.
	CertFile, KeyFile string
	BehindProxy       bool
	// Hosts are further names by which browsers reach the console.
	Hosts []policy.Name
	// Connectors is the directory of connectors' lists, if there is one.
	Connectors string
}

func (s *Server) listenAdmin() error {
	a := s.config.Admin
	if a == nil {
		return nil
	}
	l, addr, err := s.listenTCP("Admin", a.Addr)
	if err != nil {
		return err
	}
	e, err := endpoint.New(l, endpoint.Config{Addr: addr, CertFile: a.CertFile, KeyFile: a.KeyFile, BehindProxy: a.BehindProxy, Hosts: a.Hosts})
	if err != nil {
		return err
	}
	readToken := auth.ReadToken
	if a.CreateToken {
		readToken = auth.EnsureToken
	}
	token, err := readToken(a.TokenFile)
	if err != nil {
		return err
	}
	handler := admin.New(admin.Config{
		Auth: auth.New(token, e.Secure()), Policies: s.policies, Audit: s.audit, AuditPath: s.config.AuditLog,
		Connectors: a.Connectors, Observe: s.config.Resolver.Observe,
	})
	s.addrs.AdminURL = e.URL()
	s.tasks = append(s.tasks, func(ctx context.Context) error { return e.Serve(ctx, handler) })
	return nil
}
