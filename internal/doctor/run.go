package doctor

import (
	"errors"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/run/sandbox"
)

func checkRun() []Check {
	err := sandbox.Probe()
	if unsupported, ok := errors.AsType[*sandbox.UnsupportedError](err); ok {
		return []Check{newCheck(Fail, "%s", unsupported.Cause).withFix("%s", unsupported.Fix)}
	}
	if err != nil {
		return []Check{newCheck(Fail, "%v", err)}
	}
	checks := []Check{newCheck(OK, "a sandbox can be built")}
	if !sandbox.GuardsLaterSockets() {
		checks = append(checks, newCheck(Warn, "this kernel's Landlock cannot keep a command from Unix sockets made after it starts").
			withFix("Keep such sockets under /run, which is always hidden, or use a newer kernel."))
	}
	return checks
}
