package insight

import (
	"time"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// A RuleUse says how many logged requests a rule decides.
type RuleUse struct {
	Number  int            `json:"number"`
	Action  policy.Action  `json:"action"`
	Pattern policy.Pattern `json:"pattern"`
	Comment string         `json:"comment,omitempty"`
	Hits    int            `json:"hits"`
	Last    time.Time      `json:"last,omitzero"`
}

// hits credits each request to the rule that decides it in one policy. The
// logged rule number would mislead after any edit; this way, deleting a rule
// with no hits changes no logged request's verdict.
type hits struct {
	policy *policy.Policy
	counts []hit // by rule number; 0 is the default
}

type hit struct {
	count       int
	last        int64 // in microseconds since the epoch
	blocksAbove int   // how many block rules come before this one
}

func newHits(p *policy.Policy) hits {
	h, blocks := hits{p, make([]hit, p.Len()+1)}, 0
	for rule := range p.Rules() {
		h.counts[rule.Number].blocksAbove = blocks
		if rule.Action == policy.Block {
			blocks++
		}
	}
	h.counts[0].blocksAbove = blocks
	return h
}

func (h *hits) add(req request, events int, at time.Time) {
	req.correctScope(h.policy)
	v := req.decide(h.policy, at)
	decider := &h.counts[v.Rule]
	decider.add(events, at)
	if v.Action != policy.Allow || decider.blocksAbove == 0 {
		return
	}
	// A rule that allows a CNAME target may be all that keeps a block rule off it.
	targets := req.Chain
	req.Chain, req.Scope = nil, policy.Public
	for _, req.Name = range targets {
		shield := req.decide(h.policy, at)
		if shield.Rule != 0 && shield.Action == policy.Allow && h.counts[shield.Rule].blocksAbove < decider.blocksAbove {
			h.counts[shield.Rule].add(events, at)
		}
	}
}

func (h *hit) add(events int, at time.Time) {
	h.count += events
	h.last = max(h.last, at.UnixMicro())
}

func (h *hits) uses() []RuleUse {
	uses := make([]RuleUse, 0, h.policy.Len())
	for rule := range h.policy.Rules() {
		use := RuleUse{Number: rule.Number, Action: rule.Action, Pattern: rule.Pattern, Comment: rule.Comment}
		if hit := h.counts[rule.Number]; hit.count > 0 {
			use.Hits, use.Last = hit.count, time.UnixMicro(hit.last).UTC()
		}
		uses = append(uses, use)
	}
	return uses
}
