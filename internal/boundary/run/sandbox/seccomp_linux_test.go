package sandbox

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

func TestNativeNumbersAreTheKernels(t *testing.T) {
	native := abis()[0]
	want := abi{
		arch: native.arch, ioctl: unix.SYS_IOCTL, socket: unix.SYS_SOCKET,
		ioUringSetup: unix.SYS_IO_URING_SETUP, requestKey: unix.SYS_REQUEST_KEY,
	}
	if native != want {
		t.Fatalf("got %+v, want %+v", native, want)
	}
}

// The filter runs here in an interpreter, which reaches the 32-bit interface too.
func TestSyscallFilter(t *testing.T) {
	vm, err := bpf.NewVM(syscallFilter(abis()))
	if err != nil {
		t.Fatal(err)
	}
	check := func(name string, want bool, arch, number uint32, args ...uint64) {
		t.Helper()
		data := binary.BigEndian.AppendUint32(nil, number) // the interpreter loads words in network order
		data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(data, arch), 0)
		for _, arg := range append(args, 0, 0) {
			data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(data, uint32(arg)), uint32(arg>>32))
		}
		action, err := vm.Run(data)
		if allowed := action == unix.SECCOMP_RET_ALLOW; err != nil || allowed != want {
			t.Errorf("%s on %#x: action %#x, error %v", name, arch, action, err)
		}
	}
	for _, a := range abis() {
		check("the window size", true, a.arch, a.ioctl, 0, unix.TIOCGWINSZ)
		check("a TCP socket", true, a.arch, a.socket, unix.AF_INET)
		check("another call with the same arguments", true, a.arch, 3, unix.AF_VSOCK, unix.TIOCSTI)
		check("TIOCSTI", false, a.arch, a.ioctl, 0, unix.TIOCSTI)
		check("TIOCSTI with high bits", false, a.arch, a.ioctl, 0, 1<<32|unix.TIOCSTI)
		check("TIOCLINUX", false, a.arch, a.ioctl, 0, unix.TIOCLINUX)
		check("vsock", false, a.arch, a.socket, unix.AF_VSOCK)
		check("vsock with high bits", false, a.arch, a.socket, 1<<32|unix.AF_VSOCK)
		check("io_uring", false, a.arch, a.ioUringSetup)
		check("request_key", false, a.arch, a.requestKey)
		check("x32", false, a.arch, firstX32Call|a.socket, unix.AF_INET)
		if a.socketcall != 0 {
			check("socketcall's socket", false, a.arch, a.socketcall, 1)
			check("socketcall's connect", true, a.arch, a.socketcall, 3)
		}
	}
	check("an unknown interface", false, unix.AUDIT_ARCH_MIPS, 3)
}
