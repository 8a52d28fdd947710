//go:build !linux

package firewall

import (
	"context"
	"errors"
)

var errUnsupported = errors.New("enforcement needs Linux; here, serve can filter names only")

// Firewall exists only on Linux.
type Firewall struct{}

// Install reports that this system cannot enforce.
func Install(Config) (*Firewall, error) { return nil, errUnsupported }

// Run reports that this system cannot enforce.
func (*Firewall) Run(context.Context) error { return errUnsupported }

// Stats is always zero.
func (*Firewall) Stats() Stats { return Stats{} }

// Inspect reports that this system cannot enforce.
func Inspect() (Status, error) { return Status{}, errUnsupported }

// Remove reports that this system cannot enforce.
func Remove() (Interfaces, error) { return nil, errUnsupported }

// Check reports that this system cannot enforce.
func (Interfaces) Check() (warnings []string, err error) { return nil, errUnsupported }
