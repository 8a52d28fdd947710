package sandbox

import "syscall"

// The statuses that shells give a command that could not be started.
const (
	codeCannotExecute = 126
	codeNotFound      = 127
	codeSignalBase    = 128
)

// Result is how a command ended.
type Result struct {
	Code   int            // the exit status, as a shell would give it
	Signal syscall.Signal // what killed the command, or zero

	// NotStarted says why the command could not be executed, or is empty.
	NotStarted string

	// MountRefused is set if the command tried something that [Command.AllowMounts] permits.
	MountRefused bool

	// Exposed lists the files of [Command.Hide] that the host replaced or removed meanwhile. Until
	// it was masked again, the command could read or write each.
	Exposed []string
}
