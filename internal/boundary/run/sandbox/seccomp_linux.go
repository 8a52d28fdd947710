package sandbox

import (
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data. An argument's is that of its low half, on these little-endian
// machines: the kernel ignores the high half of an int, so a filter must too.
const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArg0   = 16
	offsetArg1   = 24
)

// firstX32Call is where the numbers of the x32 interface start, which shares amd64's arch value.
const firstX32Call = 0x40000000

// An abi is one system call interface. A 64-bit process can use its machine's 32-bit one as well.
type abi struct {
	arch                                    uint32
	ioctl, socket, ioUringSetup, requestKey uint32
	socketcall                              uint32 // 0 where there is none
}

func abis() []abi {
	switch runtime.GOARCH {
	case "amd64":
		return []abi{
			{arch: unix.AUDIT_ARCH_X86_64, ioctl: 16, socket: 41, ioUringSetup: 425, requestKey: 249},
			{arch: unix.AUDIT_ARCH_I386, ioctl: 54, socket: 359, ioUringSetup: 425, requestKey: 287, socketcall: 102},
		}
	case "arm64":
		return []abi{
			{arch: unix.AUDIT_ARCH_AARCH64, ioctl: 29, socket: 198, ioUringSetup: 425, requestKey: 218},
			{arch: unix.AUDIT_ARCH_ARM, ioctl: 54, socket: 281, ioUringSetup: 425, requestKey: 310},
		}
	}
	return nil
}

// denials lists the calls that reach past the namespaces.
func (a abi) denials() []bpf.Instruction {
	program := slices.Concat(
		// These type into the terminal, and so into the shell that started the sandbox.
		when(offsetNumber, a.ioctl, when(offsetArg1, unix.TIOCSTI, fail(unix.EPERM))),
		when(offsetNumber, a.ioctl, when(offsetArg1, unix.TIOCLINUX, fail(unix.EPERM))),
		// A vsock leads to the hypervisor from any network namespace.
		when(offsetNumber, a.socket, when(offsetArg0, unix.AF_VSOCK, fail(unix.EAFNOSUPPORT))),
		// io_uring opens sockets unseen by this filter. Programs fall back when it is absent.
		when(offsetNumber, a.ioUringSetup, fail(unix.ENOSYS)),
		// request_key can have the host look a name up, through its dns_resolver helper.
		when(offsetNumber, a.requestKey, fail(unix.ENOSYS)),
	)
	if a.socketcall != 0 {
		const sysSocket = 1 // its family is in memory, where a filter cannot look
		program = append(program, when(offsetNumber, a.socketcall, when(offsetArg0, sysSocket, fail(unix.ENOSYS)))...)
	}
	return program
}

func syscallFilter(interfaces []abi) []bpf.Instruction {
	program := slices.Concat([]bpf.Instruction{
		bpf.LoadAbsolute{Off: offsetNumber, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: firstX32Call, SkipFalse: 1},
	}, fail(unix.ENOSYS))
	for _, a := range interfaces {
		program = append(program, when(offsetArch, a.arch, append(a.denials(), verdict(unix.SECCOMP_RET_ALLOW)...))...)
	}
	return append(program, fail(unix.ENOSYS)...)
}

// detectMounts sets refused when this thread or a child tries to mount, which Landlock forbids, so
// that the user can be told of the flag that allows it. No protection depends on it, and it does
// nothing if an outer sandbox holds the one seccomp listener that a process can have.
func detectMounts(native abi, refused *atomic.Bool) {
	listener, err := installFilter(append(
		when(offsetArch, native.arch, when(offsetNumber, unix.SYS_MOUNT, verdict(unix.SECCOMP_RET_USER_NOTIF))),
		verdict(unix.SECCOMP_RET_ALLOW)...), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if err != nil {
		return
	}
	go refuseNotified(listener, refused)
}

// refuseNotified fails each system call that the seccomp listener receives, as Landlock would have.
func refuseNotified(listener uintptr, refused *atomic.Bool) {
	type response struct { // struct seccomp_notif_resp
		id    uint64
		_     int64
		errno int32
		_     uint32
	}
	defer closeFD(int(listener))
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			return // no process is left under the filter
		}
		var notification [10]uint64 // struct seccomp_notif, which starts with the ID
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&notification))); errno != 0 {
			continue // the caller was interrupted
		}
		refused.Store(true)
		reply := response{id: notification[0], errno: -int32(unix.EPERM)}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&reply)))
	}
}

// when runs then if the word at offset has the given value.
func when(offset, value uint32, then []bpf.Instruction) []bpf.Instruction {
	return append([]bpf.Instruction{
		bpf.LoadAbsolute{Off: offset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(then))},
	}, then...)
}

func verdict(action uint32) []bpf.Instruction { return []bpf.Instruction{bpf.RetConstant{Val: action}} }

func fail(errno unix.Errno) []bpf.Instruction { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// installFilter applies a filter to this thread and its children.
func installFilter(program []bpf.Instruction, flags uintptr) (uintptr, error) {
	raw, err := bpf.Assemble(program)
	if err != nil {
		return 0, err
	}
	filter := make([]unix.SockFilter, len(raw))
	for i, in := range raw {
		filter[i] = unix.SockFilter{Code: in.Op, Jt: in.Jt, Jf: in.Jf, K: in.K}
	}
	header := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return 0, errno
	}
	return result, nil
}
