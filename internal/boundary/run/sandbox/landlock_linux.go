package sandbox

import (
	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// resolveUnixABI is the first version of Landlock that governs Unix sockets with a path.
const resolveUnixABI = 9

// GuardsLaterSockets reports whether this kernel can keep a command from the Unix sockets that
// the host makes after the command has started.
func GuardsLaterSockets() bool {
	abi, err := llsyscall.LandlockGetABIVersion()
	return err == nil && abi >= resolveUnixABI
}

// guardSockets keeps this thread and its children from every Unix socket but their own and the
// shared ones. Landlock refuses links and renames between directories unless they are granted.
func guardSockets(shared []string) error {
	config := landlock.Config{HandledAccessFS: llsyscall.AccessFSResolveUnix | llsyscall.AccessFSRefer}
	ruleset, flags, err := config.NewRulesetFD(
		landlock.PathAccess(llsyscall.AccessFSRefer, "/"),
		landlock.PathAccess(llsyscall.AccessFSResolveUnix, shared...),
	)
	if err != nil {
		return err
	}
	defer closeFD(ruleset)
	return llsyscall.LandlockRestrictSelf(ruleset, flags)
}
