package store

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/policy/internal/policytest"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

func TestASingleFileMountIsWarnedOf(t *testing.T) {
	need.Root(t)
	source, target := policytest.File(t, "allow a.test"), policytest.File(t, "")
	runtime.LockOSThread() // for good, so that the namespace ends with this test
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		need.Missing(t, "a mount namespace: %v", err)
	}
	policytest.Must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	policytest.Must(t, unix.Mount(source, target, "", unix.MS_BIND, ""))
	defer func() { policytest.Must(t, unix.Unmount(target, 0)) }()

	var warning string
	_, err := Open(Sources{Policy: target, OnLoad: func(e Event) { warning = e.Warning }})
	if err != nil || !strings.Contains(warning, "mount its directory") {
		t.Errorf("warning %q, error %v", warning, err)
	}
}
