package run

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

func wantNoPrivileges(s *shell) {
	s.t.Helper()
	status := s.succeeds("cat /proc/self/status")
	for _, set := range []string{"Inh", "Prm", "Eff", "Bnd", "Amb"} {
		wantText(s.t, status, "Cap"+set+":\t0000000000000000\n")
	}
	wantText(s.t, status, "NoNewPrivs:\t1\n")
	s.fails("ip link set lo down", "not permitted")
	s.fails("cat /proc/1/environ", denied)
	if fds := strings.Fields(s.succeeds("ls /proc/$$/fd")); len(fds) != 3 {
		s.t.Errorf("open descriptors: %q", fds)
	}
}

func TestCommandHasNoPrivileges(t *testing.T) {
	m := newMachine(t)
	s := m.shell()
	wantNoPrivileges(s)
	s.fails(fmt.Sprintf("kill -0 %d", s.PID()), "No such process")
}

// Root's powers are only asked about, never used: they are powers over the real machine.
func TestStartedByRoot(t *testing.T) {
	host := lab.NewHost(t)
	host.Sh("mkdir -p .config/hedgerow; echo 'default block' > .config/hedgerow/policy")
	const script = `mkdir chroot-proc; mount -t proc none chroot-proc; exec "$0" run --allow-mounts -- sh`
	s := startShell(t, host.Command("sh", "-ec", script, lab.Binary(t)))
	wantNoPrivileges(s)
	s.fails("cat .config/hedgerow/policy", absent)
	s.fails("mv .config aside", busy)
	for _, path := range []string{"/proc/sys/kernel/core_pattern", "chroot-proc/sys/kernel/core_pattern", "/proc/sysrq-trigger", "/sys/class/net/lo/mtu"} {
		s.fails("test -w "+path, "")
	}
	if devices := s.succeeds("find /dev -type b -o -name mem -o -name kmsg"); devices != "" {
		t.Errorf("devices within reach:\n%s", devices)
	}
	s.fails("unshare --user --pid --fork --mount-proc true", "not permitted") // a fresh /proc would be writable
	s.succeeds("head -c1 /dev/urandom > /dev/null; test -c /dev/ptmx -a -d /dev/shm -a -e /dev/fd/1")
}

// Each call has arguments that the kernel rejects in another way, so none could take effect.
func TestCallsThatPassNamespacesAreDenied(t *testing.T) {
	need.Program(t, "python3")
	s := newMachine(t).shell()
	for _, call := range []struct {
		name   string
		number int
		args   string
		want   unix.Errno
	}{
		{"TIOCSTI", unix.SYS_IOCTL, fmt.Sprint("-1, ", unix.TIOCSTI, ", 0"), unix.EPERM},
		{"vsock", unix.SYS_SOCKET, fmt.Sprint(unix.AF_VSOCK, ", -1, 0"), unix.EAFNOSUPPORT},
		{"io_uring", unix.SYS_IO_URING_SETUP, "0, 0", unix.ENOSYS},
		{"request_key", unix.SYS_REQUEST_KEY, "0, 0, 0, 0", unix.ENOSYS},
	} {
		script := fmt.Sprintf(`python3 -c 'import ctypes as c; c.CDLL(None, use_errno=True).syscall(%d, %s); print(c.get_errno())'`, call.number, call.args)
		if got := s.succeeds(script); got != fmt.Sprintln(int(call.want)) {
			t.Errorf("%s: errno %s, want %d", call.name, got, call.want)
		}
	}
}

func TestRootHasTerminalsOfItsOwn(t *testing.T) {
	need.Program(t, "script")
	host := lab.NewHost(t)
	inside := lab.File(t, "inside", "tty; echo terminals: $(ls /dev/pts); script -qec tty /dev/null")
	output := lab.Must(t, host.Command("script", "-qec", lab.Binary(t)+" run -- sh -e "+inside, "/dev/null"))
	wantText(t, output, "/dev/console", "terminals: ptmx\r", "/dev/pts/0")
}
