package doctor

import (
	"errors"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/run/sandbox"
)

func checkRun() []Finding {
	err := sandbox.Probe()
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
		return []Finding{newFinding(Fail, "%s", refusal.Cause).withFix("%s", refusal.Fix)}
	}
	if err != nil {
		return []Finding{newFinding(Fail, "%v", err)}
	}
	findings := []Finding{newFinding(OK, "a sandbox can be built")}
	if !sandbox.GuardsLaterSockets() {
		findings = append(findings, newFinding(Warn, "this kernel's Landlock cannot keep a command from Unix sockets made after it starts").
			withFix("Keep such sockets under /run, which is always hidden, or use a newer kernel."))
	}
	return findings
}
