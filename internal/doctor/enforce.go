package doctor

import (
	"context"
	"slices"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/enforce"
)

func (s Setup) checkEnforce() []Check {
	status, err := enforce.Inspect()
	if err != nil {
		return []Check{newCheck(Fail, "%v", err)}
	}
	checks := []Check{newCheck(OK, "nftables is there, and this process may change it")}
	for _, chain := range status.ClosedInputs {
		checks = append(checks, newCheck(Warn, "the chain %s drops input by default, which includes what is redirected to Hedgerow", chain).
			withFix("There, accept UDP port %d and TCP ports %[1]d and %d from the enforced interfaces.", enforce.ResolverPort, enforce.GatePort))
	}
	return append(checks, checkInterfaces(s.Interfaces)...)
}

func checkInterfaces(interfaces enforce.Interfaces) (checks []Check) {
	warnings, err := interfaces.Check()
	if err != nil {
		return []Check{newCheck(Fail, "%v", err)}
	}
	for _, warning := range warnings {
		checks = append(checks, newCheck(Warn, "%s", warning))
	}
	return checks
}

func (s Setup) checkBoundary(ctx context.Context) []Check {
	status, err := enforce.Inspect()
	if err != nil {
		return []Check{newCheck(Fail, "%v", err)}
	}
	if len(status.Interfaces) == 0 {
		return []Check{newCheck(Fail, "no interface is enforced").withFix("Start 'hedgerow serve --enforce INTERFACE'.")}
	}
	checks := []Check{newCheck(OK, "enforcing %s", status.Interfaces)}
	if !status.Served {
		checks[0] = newCheck(Fail, "Hedgerow is not running, so sandboxes behind %s have no network", status.Interfaces).
			withFix("Start 'hedgerow serve --enforce' again, or free them with 'hedgerow unenforce'.")
	}
	for _, pattern := range s.Interfaces {
		if !status.Interfaces.Match(pattern) {
			checks = append(checks, newCheck(Fail, "%s is not enforced", pattern).withFix("Restart the server with --enforce '%s'.", pattern))
		}
	}
	return slices.Concat(checks, checkInterfaces(status.Interfaces), checkContainers(ctx, s.DockerHost, status.Interfaces))
}
