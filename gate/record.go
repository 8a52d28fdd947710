package gate

import (
	"context"
	"errors"
	"net/netip"
	"syscall"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/gate/internal/relay"
	"github.com/hedgerow-dns/hedgerow/policy"
)

// record returns the connect record of a decision about addr.
func (c *connection) record(d decision, addr netip.Addr) *audit.Record {
	return &audit.Record{
		Time:     time.Now(),
		Kind:     audit.KindConnect,
		Domain:   d.name,
		Client:   c.source,
		Labels:   c.identity().Labels,
		Verdict:  d.Verdict,
		Policy:   d.policy,
		Chain:    d.chain,
		Removed:  d.removed,
		Address:  addr,
		Port:     c.target.Port(),
		Protocol: c.protocol.String(),
	}
}

// recordable turns an error of the log into the refusal of what was allowed.
func (g *Gate) recordable(err error) error {
	if err == nil {
		return nil
	}
	g.counts.unrecorded.Add(1)
	return unrecorded(err)
}

// The records below are of things that stay closed whether or not they can be
// written, and the log reports its own failures.

func (c *connection) recordRefusal(r *refusal) {
	c.gate.counts.refused.Add(1)
	record := c.record(r.decision, c.target.Addr())
	record.Message = r.detail
	_ = c.gate.config.Audit.Write(record)
}

// recordClose repeats the connect record, under the labels of whoever opened
// the connection, and adds how it ended. With no server, no dial succeeded.
func (c *connection) recordClose(server *relay.Stream, revoked decision, err error) {
	record := *c.opened
	record.Time, record.Kind, record.Protocol, record.Message = time.Now(), audit.KindClose, c.protocol.String(), ""
	if server != nil {
		record.Sent, record.Received = server.Out, server.In
		c.gate.counts.sent.Add(server.Out)
		c.gate.counts.received.Add(server.In)
	}
	if revoked.Action == policy.Block {
		record.Domain, record.Chain, record.Policy = revoked.name, revoked.chain, revoked.policy
		record.Verdict, record.Message = revoked.Verdict, "now blocked: "+string(revoked.Reason)
		record.Reason = ReasonRevoked
	} else if err != nil && (server == nil || !c.isOrdinaryEnd(err)) {
		record.Error = err.Error()
	}
	_ = c.gate.config.Audit.Write(&record)
}

// isOrdinaryEnd reports whether err only means that a peer left without waiting
// for the other's goodbye, as most TLS clients do.
func (c *connection) isOrdinaryEnd(err error) bool {
	return c.sentAll.Load() || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// recordOverflowsSoon writes one record a second for each client that is being
// turned away, so that a flood of connections is no flood of records.
func (g *Gate) recordOverflowsSoon(ctx context.Context, open *roster) {
	if open.reporting.Swap(true) {
		return
	}
	open.running.Go(func() {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
		open.reporting.Store(false)
		for client, count := range g.census.takeRefusals() {
			identity := g.config.Policies.Current().Client(client)
			_ = g.config.Audit.Write(&audit.Record{
				Time: time.Now(), Kind: audit.KindConnect, Client: client, Labels: identity.Labels,
				Verdict: blockedFor(ReasonConnectionLimit), Policy: identity.Policy.Hash(), Count: count,
			})
		}
	})
}
