// Package enforce is the boundary of "serve --enforce". It puts network interfaces behind
// a server, with one nftables table and, while the process lasts, a locked copy of it.
//
// The rules depend only on the names of the interfaces. They know nothing of
// the policy and outlive the process, so a crash leaves sandboxes with no way out.
package enforce

// Table is the name of the table, in the inet family.
const Table = "hedgerow"

// The rules send traffic to these ports, which [Attach] binds on every address.
//
// They are fixed so that redirected flows stay right across a restart, a host
// firewall can name them, and a second server fails before it touches the
// table. They are privileged so that no user can take them while Hedgerow is
// down, and below the range from which NFS clients pick.
const (
	ResolverPort = 301
	GatePort     = 302
)

// Status describes enforcement in this network namespace.
type Status struct {
	Interfaces Interfaces // none if there is no table
	Served     bool       // something listens on GatePort
	// ClosedInputs names other tables' input chains whose policy is to drop.
	// What our table accepts still has to pass them.
	ClosedInputs []string
}
