package doctor

import (
	"context"
	"slices"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/enforce"
)

func (s Setup) checkEnforce() []Finding {
	status, err := enforce.Inspect()
	if err != nil {
		return []Finding{newFinding(Fail, "%v", err)}
	}
	findings := []Finding{newFinding(OK, "nftables is there, and this process may change it")}
	for _, chain := range status.ClosedInputs {
		findings = append(findings, newFinding(Warn, "the chain %s drops input by default, which includes what is redirected to Hedgerow", chain).
			withFix("There, accept UDP port %d and TCP ports %[1]d and %d from the enforced interfaces.", enforce.ResolverPort, enforce.GatePort))
	}
	return append(findings, checkInterfaces(s.Interfaces)...)
}

func checkInterfaces(interfaces enforce.Interfaces) (findings []Finding) {
	warnings, err := interfaces.Check()
	if err != nil {
		return []Finding{newFinding(Fail, "%v", err)}
	}
	for _, warning := range warnings {
		findings = append(findings, newFinding(Warn, "%s", warning))
	}
	return findings
}

func (s Setup) checkBoundary(ctx context.Context) []Finding {
	status, err := enforce.Inspect()
	if err != nil {
		return []Finding{newFinding(Fail, "%v", err)}
	}
	if len(status.Interfaces) == 0 {
		return []Finding{newFinding(Fail, "no interface is enforced").withFix("Start 'hedgerow serve --enforce INTERFACE'.")}
	}
	findings := []Finding{newFinding(OK, "enforcing %s", status.Interfaces)}
	if !status.Served {
		findings[0] = newFinding(Fail, "Hedgerow is not running, so sandboxes behind %s have no network", status.Interfaces).
			withFix("Start 'hedgerow serve --enforce' again, or free them with 'hedgerow unenforce'.")
	}
	for _, pattern := range s.Interfaces {
		if !status.Interfaces.Match(pattern) {
			findings = append(findings, newFinding(Fail, "%s is not enforced", pattern).withFix("Restart the server with --enforce '%s'.", pattern))
		}
	}
	return slices.Concat(findings, checkInterfaces(status.Interfaces), checkContainers(ctx, s.DockerHost, status.Interfaces))
}
