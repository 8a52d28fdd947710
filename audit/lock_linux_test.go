package audit

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAPinnedLogWaitsForACompressionUnderWay(t *testing.T) {
	path := tempLog(t)
	plain := strings.TrimSuffix(path, ".jsonl") + "-20270102T070000.000000Z.jsonl"
	compressor := must(os.Create(plain))
	check(unix.FcntlFlock(compressor.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Len: 1}))
	var finishing sync.WaitGroup
	defer finishing.Wait()
	finishing.Go(func() {
		time.Sleep(100 * time.Millisecond) // only gives an Open that does not wait the time to return
		check(errors.Join(os.Rename(plain, plain+".zst"), compressor.Close()))
	})
	openLog(t, path, Options{NoRotate: true})
	if files := must(Rotated(path)); !slices.Equal(files, []string{plain + ".zst"}) {
		t.Errorf("Open returned with %v", files)
	}
}
