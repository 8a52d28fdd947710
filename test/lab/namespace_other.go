//go:build !linux

package lab

import (
	"errors"
	"os"
	"syscall"
)

func newNamespace() (*os.File, error) { return nil, errors.ErrUnsupported }

func inNamespace(*os.File, func() error) error { return errors.ErrUnsupported }

func dieWithTest() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
