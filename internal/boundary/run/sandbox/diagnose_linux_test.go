package sandbox

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"
)

func TestTheErrorNamesTheFix(t *testing.T) {
	for _, test := range []struct {
		name        string
		step        step
		errno       unix.Errno
		file, value string
		want        string // "" for a plain error
	}{
		{"Ubuntu", stepNamespaces, unix.EACCES, "proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "{ userns, }"},
		{"old Debian", stepNamespaces, unix.EPERM, "proc/sys/kernel/unprivileged_userns_clone", "0\n", "unprivileged_userns_clone=1"},
		{"Docker", stepNamespaces, unix.EPERM, ".dockerenv", "", "seccomp=unconfined"},
		{"Podman's masked /proc", stepProc, unix.EPERM, "run/.containerenv", "", "systempaths=unconfined"},
		{"no user namespaces", stepNamespaces, unix.ENOSPC, "proc/sys/user/max_user_namespaces", "0\n", "user.max_user_namespaces="},
		{"no network namespaces", stepNamespaces, unix.ENOSPC, "proc/sys/user/max_net_namespaces", "0\n", "user.max_net_namespaces="},
		{"no nftables", stepRedirect, unix.EPROTONOSUPPORT, "x", "", "modprobe"},
		{"old kernel", stepMounts, unix.ENOSYS, "x", "", "Linux 5.12"},
		{"a file's permissions are not the container's doing", stepMounts, unix.EACCES, ".dockerenv", "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			err := diagnose(failureAt(test.step, test.errno), fstest.MapFS{test.file: {Data: []byte(test.value)}})
			unsupported, ok := errors.AsType[*UnsupportedError](err)
			if ok != (test.want != "") || ok && !strings.Contains(unsupported.Fix, test.want) {
				t.Errorf("got %q, want a fix with %q", err, test.want)
			}
			if !strings.Contains(err.Error(), test.errno.Error()) {
				t.Errorf("%q does not give the cause", err)
			}
		})
	}
}
