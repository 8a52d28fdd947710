//go:build !linux

package boundary

import (
	"net"

	"github.com/hedgerow-dns/hedgerow/gate"
)

// OriginalTarget is always zero: only Linux redirects connections.
func OriginalTarget(net.Conn) gate.Target { return gate.Target{} }

// StopPacing does nothing.
func StopPacing(net.Listener) {}
