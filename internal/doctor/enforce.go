package doctor

import (
	"context"
	"slices"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/enforce/firewall"
)

func (s Setup) enforce() []Finding {
	status, err := firewall.Inspect()
	if err != nil {
		return []Finding{finding(Fail, "%v", err)}
	}
	findings := []Finding{finding(OK, "nftables is there, and this process may change it")}
	for _, chain := range status.ClosedInputs {
		findings = append(findings, finding(Warn, "the chain %s drops input by default, which includes what is redirected to Hedgerow", chain).
			fix("There, accept UDP port %d and TCP ports %[1]d and %d from the enforced interfaces.", firewall.ResolverPort, firewall.GatePort))
	}
	return append(findings, checkInterfaces(s.Interfaces)...)
}

func checkInterfaces(interfaces firewall.Interfaces) (findings []Finding) {
	warnings, err := interfaces.Check()
	if err != nil {
		return []Finding{finding(Fail, "%v", err)}
	}
	for _, warning := range warnings {
		findings = append(findings, finding(Warn, "%s", warning))
	}
	return findings
}

func (s Setup) boundary(ctx context.Context) []Finding {
	status, err := firewall.Inspect()
	if err != nil {
		return []Finding{finding(Fail, "%v", err)}
	}
	if len(status.Interfaces) == 0 {
		return []Finding{finding(Fail, "no interface is enforced").fix("Start 'hedgerow serve --enforce INTERFACE'.")}
	}
	findings := []Finding{finding(OK, "enforcing %s", status.Interfaces)}
	if !status.Served {
		findings[0] = finding(Fail, "Hedgerow is not running, so sandboxes behind %s have no network", status.Interfaces).
			fix("Start 'hedgerow serve --enforce' again, or free them with 'hedgerow unenforce'.")
	}
	for _, pattern := range s.Interfaces {
		if !status.Interfaces.Match(pattern) {
			findings = append(findings, finding(Fail, "%s is not enforced", pattern).fix("Restart the server with --enforce '%s'.", pattern))
		}
	}
	return slices.Concat(findings, checkInterfaces(status.Interfaces), containers(ctx, s.DockerHost, status.Interfaces))
}
