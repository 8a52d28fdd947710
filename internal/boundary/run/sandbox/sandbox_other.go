//go:build !linux

package sandbox

import (
	"context"

	"github.com/hedgerow-dns/hedgerow/internal/client"
)

// Sandbox cannot be made on this system.
type Sandbox struct{}

func needsLinux() error {
	return &Refusal{
		Cause: "a sandbox needs Linux namespaces",
		Fix:   "Run it in a Linux virtual machine. Here, `hedgerow serve` can filter names.",
	}
}

// New always returns a [*Refusal].
func New() (*Sandbox, error) { return nil, needsLinux() }

// Start always returns a [*Refusal].
func (*Sandbox) Start(Command) error { return needsLinux() }

// Listeners always returns a [*Refusal].
func (*Sandbox) Listeners() (Listeners, error) { return Listeners{}, needsLinux() }

// Wait always returns a [*Refusal].
func (*Sandbox) Wait() (Result, error) { return Result{}, needsLinux() }

// ReadRefusals always returns a [*Refusal].
func (Listeners) ReadRefusals(context.Context, func(client.Refusal, int)) error { return needsLinux() }

// AwaitAccepted does nothing.
func (Listeners) AwaitAccepted() {}

// Close does nothing.
func (*Sandbox) Close() {}

// Reraise does nothing.
func (Result) Reraise() {}

// GuardsLaterSockets is false: there is no Landlock.
func GuardsLaterSockets() bool { return false }
