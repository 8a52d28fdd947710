package need_test

import (
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

// outcome notes how a test was ended, without ending it.
type outcome struct {
	testing.TB
	first string
}

func (o *outcome) note(what string) {
	if o.first == "" {
		o.first = what
	}
}

func (o *outcome) Fatalf(string, ...any) { o.note("fail") }
func (o *outcome) Skipf(string, ...any)  { o.note("skip") }

func TestMissingProgramSkipsButFailsInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "skip", "true": "fail"} {
		t.Setenv("CI", ci)
		o := &outcome{TB: t}
		need.Program(o, "no-such-program")
		if o.first != want {
			t.Errorf("CI=%q: got %q, want %q", ci, o.first, want)
		}
	}
}
