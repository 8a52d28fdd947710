package admin

import (
	"net/http"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/policy"
)

// postRecord records a request that a connector made outside any sandbox. The
// policy has no say in those, so it is always an allow.
func (a *api) postRecord(w http.ResponseWriter, r *http.Request) error {
	var domain string
	var members map[string]string
	problems, err := readBody(r, fields{"domain": &domain, "labels": &members})
	if err != nil {
		return err
	}
	labels, badLabels := parseLabels(members)
	name, err := policy.ParseName(domain)
	if err != nil {
		problems = append(problems, problem{Field: "domain", Message: err.Error()})
	}
	if err := invalid(append(problems, badLabels...)...); err != nil {
		return err
	}

	record := audit.Record{Kind: audit.KindExternal, Domain: name, Labels: labels, Verdict: policy.Verdict{Action: policy.Allow}}
	if err := a.Audit.Write(&record); err != nil {
		return httpError(http.StatusServiceUnavailable, "the audit log cannot be written: %v", err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
