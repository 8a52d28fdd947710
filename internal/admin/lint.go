package admin

import (
	"errors"
	"net/http"
	"time"

	"github.com/hedgerow-dns/hedgerow/policy/lint"
)

// lintDraft answers 200 for an invalid draft too: its errors are what was asked for.
func (a *api) lintDraft(w http.ResponseWriter, r *http.Request) error {
	var problems []problem
	var findings []lint.Finding
	_, draft, err := readDraft(r)
	if refused, ok := errors.AsType[*statusError](err); ok && refused.Problems != nil {
		problems = refused.Problems
	} else if err != nil {
		return err
	} else {
		// Counted apart, so that hints cannot crowd warnings out.
		counts := map[lint.Severity]int{}
		for finding := range lint.Check(draft, time.Now()) {
			counts[finding.Severity()]++
			if counts[finding.Severity()] <= maxFindings {
				findings = append(findings, finding)
			}
		}
	}
	return writeJSON(w, http.StatusOK, map[string]any{"errors": list(problems), "findings": list(findings)})
}
