package sandbox

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// signalBacklog has room for one of every signal; os/signal drops what does not fit.
const signalBacklog = 64

// relayed lists the signals that the parent passes on. Those left out concern the parent itself
// (CHLD, PIPE, URG, faults and limits) or cannot be caught.
func relayed() []os.Signal {
	return []os.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM,
		unix.SIGTERM, unix.SIGCONT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGWINCH, unix.SIGPWR,
	}
}

// notifyUnignored catches the relayed signals, except those that the caller was told to ignore, as by
// nohup. A child inherits "ignore" but not a handler, so these must wait until it has started.
func notifyUnignored(c chan<- os.Signal) {
	for _, s := range relayed() {
		if !signal.Ignored(s) {
			signal.Notify(c, s)
		}
	}
}

// notifyAll catches the ignored ones too: the command may install a handler of its own.
func notifyAll(c chan<- os.Signal) { signal.Notify(c, relayed()...) }

// restoreSignals gives the relayed signals their default actions. signal.Stop is slower, and keeps
// the runtime's handler, under which a write to the terminal that raises SIGTTOU is retried forever.
func restoreSignals() {
	for _, s := range relayed() {
		swapSigaction(s.(syscall.Signal), &sigaction{sigDefault}, nil)
	}
}

// sigaction is the kernel's struct of that name, which starts with the handler.
type sigaction [4]uint64

const (
	sigDefault = 0
	sigIgnore  = 1
)

// withDisposition runs f with a signal's handler replaced. os/signal cannot do this: once the
// runtime has installed its handler, it never goes back to the kernel's default action.
func withDisposition(s syscall.Signal, disposition uint64, f func()) {
	var previous sigaction
	if swapSigaction(s, &sigaction{disposition}, &previous) { // STOP and KILL have no handler
		defer swapSigaction(s, &previous, nil)
	}
	f()
}

func swapSigaction(s syscall.Signal, next, previous *sigaction) bool {
	const sigsetSize = 8
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(previous)), sigsetSize, 0, 0)
	return errno == 0
}

// raise makes this process take a signal's default action. If that is to stop, raise returns once
// the process has been continued.
func raise(s syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	withDisposition(s, sigDefault, func() { _ = unix.Tgkill(os.Getpid(), unix.Gettid(), s) })
}

// Reraise kills this process with the signal that killed the command, if one did. An exit status
// would not do: a shell leaves a loop on Ctrl-C only if its child died of SIGINT.
func (r Result) Reraise() {
	if r.Signal != 0 {
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // a core dump would replace the command's
		raise(r.Signal)
	}
}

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
