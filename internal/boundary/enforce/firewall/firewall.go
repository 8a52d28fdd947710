// Package firewall puts network interfaces behind the resolver and the gate,
// with one nftables table and, while the process lasts, a locked copy of it.
//
// The rules depend only on the names of the interfaces. They know nothing of
// the policy and outlive the process, so a crash leaves sandboxes with no way out.
package firewall

import (
	"time"

	"github.com/hedgerow-dns/hedgerow/internal/client"
)

// Table is the name of the table, in the inet family.
const Table = "hedgerow"

// The rules send traffic to these ports, which the caller binds on every
// address before [Install].
//
// They are fixed so that redirected flows stay right across a restart, a host
// firewall can name them, and a second server fails before it touches the
// table. They are privileged so that no user can take them while Hedgerow is
// down, and below the range from which NFS clients pick.
const (
	ResolverPort = 301
	GatePort     = 302
)

// Config says what to enforce, and whom to tell. The functions are called from
// [Firewall.Run], possibly at the same time.
type Config struct {
	Interfaces Interfaces
	// OnRefusal is told of refused packets.
	OnRefusal func(r client.Refusal, count int)
	// OnGap is told when the table was altered, or an interface is out of its sight.
	OnGap func(Gap)
}

// A Gap is a stretch in which the table did not hold.
type Gap struct {
	Cause string
	// Covered is set if the locked copy held meanwhile, so that nothing got out.
	Covered bool
	// Repair is the time from noticing it to its end.
	Repair time.Duration
	// Err is set instead if it goes on, and says why.
	Err error
}

// Stats counts what has happened since [Install].
type Stats struct {
	Restores uint64 // of the table
	Refused  uint64 // packets
}

// Status describes enforcement in this network namespace.
type Status struct {
	Interfaces Interfaces // none if there is no table
	Served     bool       // something listens on GatePort
	// ClosedInputs names other tables' input chains whose policy is to drop.
	// What our table accepts still has to pass them.
	ClosedInputs []string
}
