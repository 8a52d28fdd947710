package lab

import (
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const ownNamespace = "/proc/thread-self/ns/net"

// newNamespace makes a network namespace with no name. Only the returned file
// holds it, so test processes cannot collide, and a crash leaves nothing behind.
func newNamespace() (namespace *os.File, err error) {
	err = visit(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		namespace, err = os.Open(ownNamespace)
		return err
	})
	return namespace, err
}

func inNamespace(namespace *os.File, f func() error) error {
	return visit(func() error {
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return f()
	})
}

// visit lets f move its thread to another namespace, and brings it back. Letting
// the thread die instead would kill the children that it had started.
func visit(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(ownNamespace)
	if err != nil {
		return err
	}
	defer home.Close()
	defer func() {
		if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) != nil {
			// Either the thread never left, or it must not be used again.
			runtime.LockOSThread()
		}
	}()
	return f()
}

// dieWithTest ends a child even when the test binary crashes or times out.
func dieWithTest() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
