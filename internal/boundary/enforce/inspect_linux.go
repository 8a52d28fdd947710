package enforce

import (
	"errors"
	"fmt"
	"slices"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/nft"
)

// Inspect reads the state of enforcement from the kernel. It takes the same
// privilege as [Attach], and changes nothing.
func Inspect() (status Status, err error) {
	var conn nftables.Conn
	chains, err := conn.ListChains()
	if err != nil {
		return Status{}, explain(err)
	}
	for _, chain := range chains {
		if closesInput(chain) {
			status.ClosedInputs = append(status.ClosedInputs, chain.Table.Name+"/"+chain.Name)
		}
	}
	rules, err := conn.GetRules(newTable(), &nftables.Chain{Name: sourceChain})
	if err != nil {
		return Status{}, explain(err)
	}
	for _, rule := range rules {
		if pattern, ok := nft.FromPattern(rule); ok {
			status.Interfaces = append(status.Interfaces, pattern)
		}
	}
	status.ClosedInputs = slices.Compact(status.ClosedInputs) // iptables has one for each family
	status.Served, err = gateListens()
	return status, err
}

func closesInput(chain *nftables.Chain) bool {
	ip := []nftables.TableFamily{nftables.TableFamilyINet, nftables.TableFamilyIPv4, nftables.TableFamilyIPv6}
	return slices.Contains(ip, chain.Table.Family) &&
		chain.Hooknum != nil && *chain.Hooknum == *nftables.ChainHookInput &&
		chain.Policy != nil && *chain.Policy == nftables.ChainPolicyDrop
}

// gateListens asks the kernel, since binding the port to find out could make a
// starting server fail.
func gateListens() (bool, error) {
	for _, family := range []uint8{unix.AF_INET6, unix.AF_INET} {
		sockets, err := netlink.SocketDiagTCP(family)
		if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
			return false, fmt.Errorf("listing sockets: %w", err)
		}
		if slices.ContainsFunc(sockets, func(s *netlink.Socket) bool {
			return s.State == netlink.TCP_LISTEN && s.ID.SourcePort == GatePort
		}) {
			return true, nil
		}
	}
	return false, nil
}
