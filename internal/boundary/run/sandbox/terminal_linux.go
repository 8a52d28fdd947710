package sandbox

import (
	"errors"

	"golang.org/x/sys/unix"
)

// takeTerminalBack puts this process in the foreground if the group that is there has died.
//
// An interactive shell takes the terminal when it starts and returns it when it exits. Inside, it
// cannot return it, because the group that had it has no number in the PID namespace.
func takeTerminalBack() {
	tty, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer closeFD(tty)
	holder, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	if err != nil || holder == 0 || !errors.Is(unix.Kill(-int(holder), 0), unix.ESRCH) {
		return
	}
	withDisposition(unix.SIGTTOU, sigIgnore, func() {
		_ = unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, unix.Getpgrp())
	})
}
