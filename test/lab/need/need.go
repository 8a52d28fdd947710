// Package need states what a test requires of the machine.
//
// A missing requirement skips the test and says why. When the CI environment
// variable is set it fails the test instead, so that a green build never means
// that nothing ran.
package need

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Missing ends a test whose requirement is not met.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI is set, and this test needs "+format, args...)
	}
	t.Skipf("this test needs "+format, args...)
}

// Linux skips the test on other systems, in CI too: nothing can be installed
// there to make it run.
func Linux(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("this test needs Linux")
	}
}

// Root requires Linux and user ID 0.
func Root(t testing.TB) {
	t.Helper()
	Linux(t)
	if os.Geteuid() != 0 {
		Missing(t, "root")
	}
}

// Program requires a program and returns its path. It also looks in /usr/sbin,
// where Debian keeps servers and which is not on a user's PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, "the program %s", name)
	return ""
}
