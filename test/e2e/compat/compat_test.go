// Package compat_test checks that the binary reads the files of earlier versions as they did.
package compat_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// The output of validate includes each policy's hash, which ties old records to their policy.
func TestV1FilesReadTheSame(t *testing.T) {
	dir := lab.Source(t, "testdata/v1")
	for file, args := range map[string]string{
		"log.json":             "log --audit-log audit.jsonl --json",
		"log.csv":              "log --audit-log audit.jsonl --csv",
		"rules.json":           "rules list --policy policy --json",
		"rules-edited.json":    "rules list --policy edited.policy --json",
		"validate.json":        "validate --policy policy --clients clients --json",
		"validate-edited.json": "validate --policy edited.policy --json",
	} {
		t.Run(file, func(t *testing.T) {
			want, err := os.ReadFile(filepath.Join(dir, "want", file))
			if err != nil {
				t.Fatal(err)
			}
			cmd := lab.Local(t).Command(lab.Binary(t), strings.Fields(args)...)
			cmd.Dir = dir
			if got := lab.Run(t, cmd); got != (lab.Result{Stdout: string(want)}) {
				t.Errorf("hedgerow %s: %s\nwant:\n%s", args, got, want)
			}
		})
	}
}
