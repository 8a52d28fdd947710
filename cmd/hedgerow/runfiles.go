package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/internal/boundary/run/sandbox"
	"github.com/hedgerow-dns/hedgerow/policy"
)

// runFiles are the files that run keeps from its command.
//
// A hidden directory stays hidden whatever happens in it. A file elsewhere can only be masked by
// name, and a mask falls off when the file is replaced. So such a policy is read once, and such a
// log is not rotated.
type runFiles struct {
	dirs        []string
	policy, log string
	logExposed  bool

	// via leads to a policy that reloads, through policyDir: if another directory takes that one's
	// place, perhaps made by the command, its policy is never read.
	via       string
	policyDir *os.File
}

func findRunFiles(c *cli.Context) (f *runFiles, err error) {
	f = &runFiles{dirs: []string{systemDir}}
	for _, find := range []func() (string, error){configDir, stateDir} {
		// They must exist to be hidden, or the command could write the next run's policy.
		// A home that is missing or read-only has none, which is no reason to refuse.
		if dir, err := find(); err == nil && os.MkdirAll(dir, 0o700) == nil {
			f.dirs = append(f.dirs, dir)
		}
	}
	if f.log, err = auditLogPath(c); err != nil {
		return nil, err
	}
	if f.policy, err = policyPathOrStarter(c); err != nil {
		return nil, err
	}
	if f.logExposed = !isStream(f.log) && !sandbox.Inside(f.log, f.dirs); f.logExposed {
		notef(c, "%s is outside Hedgerow's own directories, so it is not rotated during this run", f.log)
	}
	switch {
	case f.policy == "":
	case sandbox.Inside(f.policy, f.dirs):
		dir, name := filepath.Split(f.policy)
		if f.policyDir, err = os.Open(dir + "."); err != nil {
			return nil, err
		}
		f.via = fmt.Sprintf("/proc/self/fd/%d/%s", f.policyDir.Fd(), name)
	default:
		notef(c, "%s is outside Hedgerow's own directories, so it is read once and not reloaded", f.policy)
	}
	return f, nil
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && !info.Mode().IsRegular()
}

// hidden lists the paths to hide. Call it once the log exists.
func (f *runFiles) hidden() ([]string, error) {
	paths := slices.Clone(f.dirs)
	if f.policy != "" {
		paths = append(paths, f.policy)
	}
	if f.log != "-" {
		paths = append(paths, f.log)
	}
	if !f.logExposed {
		return paths, nil
	}
	rotated, err := audit.Rotated(f.log)
	return append(paths, rotated...), err
}

func (f *runFiles) close() { _ = f.policyDir.Close() }

// reasonExposed marks the gap record of a masked file that was replaced during a run.
const reasonExposed policy.Reason = "exposed"

func reportExposed(c *cli.Context, s *service, files []string) {
	const message = "was replaced or removed during the run, so for a moment the command could read or change it"
	for _, file := range files {
		_ = s.audit.Write(&audit.Record{ // the log tells of its own failures
			Kind: audit.KindGap, Verdict: policy.Verdict{Reason: reasonExposed}, File: file, Message: message,
			Labels: s.policies.Current().Client(sandbox.Addresses()[0]).Labels,
		})
		warnf(c, "%s %s; check it, or keep it in Hedgerow's own directories", file, message)
	}
}
