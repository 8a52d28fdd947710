package audit

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

const cannotMount = "cannot mount: "

// fillDisk runs in a mount namespace of its own, and prints what it meets.
func fillDisk(dir string) {
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		fmt.Println(cannotMount, err)
		return
	}
	path := dir + "/audit.jsonl"
	appendText(dir+"/ballast", strings.Repeat("x", 960<<10))
	warnings := make(chan string, maxQueuedWarnings)
	l := must(Open(path, Options{Warn: func(message string) { warnings <- message }}))
	fmt.Println(<-warnings)
	n := 1
	for l.Write(numbered("a", n)) == nil {
		n++
	}
	fmt.Println(<-warnings)
	fmt.Println("refusing:", errors.Is(l.Ready(), syscall.ENOSPC))
	check(os.Remove(dir + "/ballast"))
	check(l.Ready())
	fmt.Println(<-warnings)
	check(errors.Join(l.Write(numbered("a", n)), l.Close()))
	records, torn := readAll(Reader{Path: path})
	fmt.Println("missing:", n+1-len(records), "torn:", torn, "before last:", records[len(records)-2].Kind)
	text := "\n" + string(must(os.ReadFile(path)))
	fmt.Println("records that start inside a line:", strings.Count(text, recordStart)-strings.Count(text, "\n"+recordStart))
}

func TestFullDisk(t *testing.T) {
	cmd := process(t, "full-disk", t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.Output()
	if cmd.Process == nil || strings.HasPrefix(string(out), cannotMount) {
		need.Missing(t, "user namespaces: %v %s", err, out)
	}
	want := regexp.MustCompile(`^only \d+\.\d KiB is free .*
cannot write the audit log: .*no space left on device.*
refusing: true
the audit log is being written again.*: 1
missing: 0 torn: 1 before last: gap
records that start inside a line: 0
$`)
	if err != nil || !want.Match(out) || strings.Contains(string(out), " --") { // a library names no flag
		t.Errorf("%v:\n%s", err, out)
	}
}
