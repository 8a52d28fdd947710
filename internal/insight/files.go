package insight

import (
	"io"
	"os"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// LoadPolicy is [policy.Load] that also reads a pipe, as in <(git show main:policy).
func LoadPolicy(path string) (*policy.Policy, error) {
	if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return policy.Load(path)
	}
	f, err := os.Open(path) //nolint:gosec // The user names it.
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, policy.MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	return policy.Parse(path, data)
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
