package resolver

import (
	"errors"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/resolver/internal/wire"
)

// answer is the request path: it decides what to tell the client, and fills in rec to say why.
//
// If the upstream has to be asked, it reports false, and req is no longer the caller's. The request
// comes through again once the answer is in, so a policy saved meanwhile has its say.
func (b *batch) answer(req *request, rec *audit.Record) (_ wire.Reply, ready bool) {
	r, q := b.resolver, &req.query

	// Identify the client.
	who := r.config.Policies.Current().Client(req.addr)
	rec.Labels, rec.Policy = who.Labels, who.Policy.Hash()
	if req.client == nil {
		if !r.serves(req.from, req.addr) {
			rec.Verdict = block(ReasonAllowFrom)
			return wire.Reply{Rcode: wire.Refused, Cause: wire.Prohibited}, true
		}
		if req.client = r.clients.get(req.addr); !r.clients.withinRate(req.client, b.now) {
			rec.Verdict = block(ReasonRateLimit)
			return wire.Reply{Rcode: wire.Refused}, true
		}
	}
	if q.Fault != wire.NoError {
		rec.Verdict, rec.Error = block(ReasonMalformed), q.Why
		return wire.Reply{Rcode: q.Fault}, true
	}

	// Decide on the name.
	if rec.Verdict = who.Policy.Evaluate(policy.Request{Name: q.Name, Time: b.now, Observe: r.config.Observe}).Verdict; rec.Action != policy.Allow {
		return wire.Denial(wire.NXDomain, wire.Blocked), true
	}
	if q.Type.IsServiceBinding() {
		return wire.Denial(wire.NoError, 0), true
	}

	// Take the answer from the cache, or forward.
	if req.found.isZero() && !b.find(req) {
		return wire.Reply{}, false
	}
	if req.found.err != nil {
		rec.Error = req.found.err.Error()
		return wire.Reply{Rcode: wire.ServFail, Cause: wire.NetworkError}, true
	}

	// Check the answer.
	answer := req.found.answer
	rec.Chain = answer.Chain
	d := who.Policy.Evaluate(policy.Request{
		Name: q.Name, Chain: answer.Chain, Addrs: answer.Addrs, Time: b.now, Machine: r.config.Machine, Observe: r.config.Observe,
	})
	rec.Verdict, rec.Answers, rec.Removed = d.Verdict, append(rec.Answers, d.Admitted...), append(rec.Removed, d.Removed...)
	if d.Reason == policy.ReasonPrivateAddress {
		return wire.Denial(wire.NoError, wire.Blocked), true
	} else if !d.Allowed() {
		return wire.Denial(wire.NXDomain, wire.Blocked), true
	}
	return wire.Reply{Rcode: answer.Rcode, TTL: req.found.ttl(b.now), Answer: answer, Addrs: rec.Answers}, true
}

var errBusy = errors.New("too many queries are waiting for the upstream")

// find sets req.found and reports true, or leaves req waiting for the upstream.
func (b *batch) find(req *request) bool {
	r := b.resolver
	if req.found = r.cache.get(req.query.Question, b.now); !req.found.isZero() {
		b.hits++
		return true
	}
	b.misses++
	// A name sent upstream is itself a message to the outside, so none goes unless it can be recorded.
	if req.found.err = r.config.Audit.Ready(); req.found.err != nil {
		return true
	}
	if !r.quotas.waiting.take(&req.client.waiting, 1) {
		req.found.err = errBusy
		return true
	}
	req.from.waiting.Add(1)
	if question, first := r.cache.await(req); first {
		b.questions = append(b.questions, question)
	}
	return false
}

func block(reason policy.Reason) policy.Verdict {
	return policy.Verdict{Action: policy.Block, Reason: reason}
}

// A finding is an answer and when it expires, or why there is none.
type finding struct {
	question wire.Question
	answer   *wire.Answer
	lifetime time.Duration
	expires  time.Time
	err      error
}

func (f *finding) isZero() bool { return f.answer == nil && f.err == nil }

// ttl returns the seconds left, rounded up so that a fresh answer shows its whole TTL.
func (f *finding) ttl(now time.Time) uint32 {
	left := min(max(f.expires.Sub(now), 0), f.lifetime) // the batch may have begun before the answer came
	return uint32((left + time.Second - 1) / time.Second)
}
