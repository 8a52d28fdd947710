package run

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

func TestALogElsewhereRotatesBetweenRuns(t *testing.T) {
	need.Program(t, "getent")
	const runs, lookups = 4, 10
	m := newMachine(t)
	log := m.path("out/audit.jsonl")
	for run := range runs {
		s := m.shell("--audit-log", log, "--audit-rotate", "1KiB")
		for n := range lookups {
			s.fails(fmt.Sprintf("getent ahostsv4 h%d-%d.test.", run, n), "")
		}
		files, err := filepath.Glob(m.path("out/*"))
		check(t, err)
		if len(files) != run+1 {
			t.Fatalf("during run %d the files are %v", run+1, files)
		}
		for _, file := range files {
			s.fails("cat "+file, denied)
		}
		if result := s.exit(); result.Code != 0 || strings.Contains(result.Stderr, "was replaced") {
			t.Error(result)
		}
	}

	records := lab.Must(t, m.command(lab.Binary(t), "log", "--audit-log", log, "--json"))
	for run := range runs {
		for n := range lookups {
			if count := strings.Count(records, fmt.Sprintf(`"domain":"h%d-%d.test"`, run, n)); count != 1 {
				t.Errorf("look-up %d of run %d has %d records", n, run, count)
			}
		}
	}
}
