package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// binaryDirVariable carries the directory that Main owns to Binary.
const binaryDirVariable = "LAB_BINARY_DIR"

var buildOnce = sync.OnceValues(build)

// Main runs a package's tests and then removes the binary that they shared.
// Call it from TestMain.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("/tmp", "lab")
	if err == nil {
		err = errors.Join(os.Chmod(dir, 0o755), os.Setenv(binaryDirVariable, dir))
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// Binary returns the path of a static hedgerow that any user can run. The first
// call builds it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildOnce()
	check(t, err)
	return path
}

// Source returns the path of a file in this repository.
func Source(t testing.TB, path string) string {
	t.Helper()
	root, err := moduleRoot()
	check(t, err)
	return filepath.Join(root, path)
}

func moduleRoot() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
}

func build() (string, error) {
	dir := os.Getenv(binaryDirVariable)
	if dir == "" {
		return "", errors.New("call lab.Main from TestMain")
	}
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	// go test reuses a result until something that the test itself opened
	// changes, and it does not see what the compiler opens.
	err = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "hedgerow")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/hedgerow")
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building hedgerow: %w\n%s", err, out)
	}
	return path, nil
}
