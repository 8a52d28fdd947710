package admin

import (
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/hedgerow-dns/hedgerow/internal/insight"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/edit"
)

type placement struct {
	Allowed  bool           `json:"allowed"`
	Position int            `json:"position,omitempty"`
	Rule     edit.DraftRule `json:"rule,omitzero"`
}

func (a *api) placeRule(w http.ResponseWriter, r *http.Request) error {
	query, now := r.URL.Query(), time.Now()
	pattern, err := policy.ParsePattern(query.Get("pattern"))
	if err != nil {
		return badParameter("pattern", err)
	}
	if client, err := clientParameter(r); err != nil {
		return err
	} else if !a.hasMainPolicy(client) {
		return httpError(http.StatusConflict, "That client has its own policy in the clients file, so a rule here would not apply to it.")
	}
	chain := make([]policy.Name, len(query["chain"]))
	for i, text := range query["chain"] {
		if err := chain[i].UnmarshalText([]byte(text)); err != nil {
			return badParameter("chain", err)
		}
	}
	needs, err := a.requiredScope(query["removed"], now)
	if err != nil {
		return err
	}
	_, draft, err := readDraft(r)
	if err != nil {
		return err
	}

	rule, blocked := insight.Place(draft, pattern, chain, needs, now)
	if !blocked {
		return writeJSON(w, http.StatusOK, placement{Allowed: true})
	}
	return writeJSON(w, http.StatusOK, placement{Position: rule.Number, Rule: edit.DraftRuleOf(rule)})
}

// requiredScope returns the scope that a rule needs to admit one of the addresses that
// were removed from an answer. "local" opens too much to be one click away.
func (a *api) requiredScope(removed []string, now time.Time) (policy.Scope, error) {
	if len(removed) == 0 {
		return policy.Public, nil
	}
	scopes := make([]policy.Scope, len(removed))
	for i, text := range removed {
		addr, err := netip.ParseAddr(text)
		if err != nil {
			return 0, badParameter("removed", err)
		}
		scopes[i] = a.machine.Scope(addr, now)
	}
	if least := slices.Min(scopes); least <= policy.Private {
		return least, nil
	}
	return 0, httpError(http.StatusBadRequest, `Only a rule with "local" could admit its address: %s`, removed[0])
}
