package edit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/internal/policytest"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

func TestEditsSideBySideAreAllKept(t *testing.T) {
	const editors = 32
	path := policytest.File(t, "default block\n")
	var group sync.WaitGroup
	for i := range editors {
		group.Go(func() {
			if _, err := Add(path, 1, allow(fmt.Sprintf("h%d.test", i), "")); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if f, err := Read(path); err != nil || f.Policy.Len() != editors {
		t.Errorf("%v in:\n%s", err, content(t, path))
	}
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("left behind: %v", files)
	}
}

func TestASaveByAnEditorThatTakesNoLockIsKept(t *testing.T) {
	path := policytest.File(t, "allow a.test\n")
	_, err := AddFunc(path, 0, func(p *policy.Policy) []policy.Rule {
		if p.Len() == 1 {
			policytest.Must(t, os.WriteFile(path, []byte("allow a.test\nallow b.test\n"), 0o600))
		}
		return []policy.Rule{allow("c.test", "")}
	})
	if got := content(t, path); err != nil || got != "allow a.test\nallow b.test\nallow c.test\n" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestSymlinkModeAndAttributesStay(t *testing.T) {
	target, link := policytest.File(t, "allow a.test\n"), filepath.Join(t.TempDir(), "link")
	policytest.Must(t, errors.Join(os.Symlink(target, link), os.Chmod(target, 0o664)))
	hasAttributes := unix.Setxattr(target, "user.note", []byte("x"), 0) == nil
	_, err := Add(link, 0, allow("b.test", ""))
	policytest.Must(t, err)
	info, _ := os.Stat(target)
	if to, _ := os.Readlink(link); to != target || info.Mode() != 0o664 || content(t, target) != "allow a.test\nallow b.test\n" {
		t.Errorf("link to %q, mode %s, content %q", to, info.Mode(), content(t, target))
	}
	if _, err := unix.Getxattr(target, "user.note", nil); hasAttributes && err != nil {
		t.Errorf("extended attribute: %v", err)
	}
}

func TestOwnerStays(t *testing.T) {
	need.Root(t)
	path := policytest.File(t, "allow a.test\n")
	policytest.Must(t, os.Chown(path, 1234, 5678))
	_, err := Add(path, 0, allow("b.test", ""))
	policytest.Must(t, err)
	info, _ := os.Stat(path)
	if st := info.Sys().(*syscall.Stat_t); st.Uid != 1234 || st.Gid != 5678 {
		t.Errorf("owner %d:%d", st.Uid, st.Gid)
	}
}

func TestAFIFOIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	policytest.Must(t, syscall.Mkfifo(path, 0o600))
	if _, err := Add(path, 0, allow("a.test", "")); err == nil {
		t.Error("no error")
	}
}

func TestCreateFollowsNoDanglingLink(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	policytest.Must(t, os.Symlink("absent", link))
	if err := Create(link, nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
}
