package doctor

import (
	"errors"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/run/sandbox"
)

func run() []Finding {
	err := sandbox.Probe()
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
		return []Finding{finding(Fail, "%s", refusal.Cause).fix("%s", refusal.Fix)}
	}
	if err != nil {
		return []Finding{finding(Fail, "%v", err)}
	}
	findings := []Finding{finding(OK, "a sandbox can be built")}
	if !sandbox.GuardsLaterSockets() {
		findings = append(findings, finding(Warn, "this kernel's Landlock cannot keep a command from Unix sockets made after it starts").
			fix("Keep such sockets under /run, which is always hidden, or use a newer kernel."))
	}
	return findings
}
