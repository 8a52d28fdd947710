package metrics

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/gate"
	"github.com/hedgerow-dns/hedgerow/internal/client"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
	"github.com/hedgerow-dns/hedgerow/resolver"
	"github.com/hedgerow-dns/hedgerow/resolver/upstream"
)

type collector struct{ *Sources }

// Describe promises nothing, since upstreams come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect reads every source once.
func (c collector) Collect(out chan<- prometheus.Metric) {
	p := page(out)
	p.gauge(1, named("build_info", "The version that is running.", "version", c.Version))
	p.policy(c.Policies, &c.Loads)
	p.audit(c.Audit)
	p.resolver(c.Resolver.Stats())
	clients := c.Resolver.Clients()
	for name, resource := range map[string]client.Resource{
		"waiting_queries": client.WaitingQueries, "tcp_connections": client.DNSConnections,
		"tcp_unsent_bytes": client.UnsentBytes, "leases": client.Leases,
	} {
		quota := clients.Quota(resource)
		p.bound(name, quota, quota.Overflows())
	}
	if c.Gate != nil {
		p.gate(c.Gate.Stats(), clients)
	}
	for _, counters := range c.Counters {
		counters(func(name, help string, value uint64) { p.counter(value, named(name, help)) })
	}
}

func (p page) policy(policies *store.Store, loads *Loads) {
	main := policies.Current().Main()
	p.gauge(1, named("policy_info", "The hash of the main policy in force.", "hash", main.Hash()))
	p.gauge(int64(main.Len()), named("policy_rules", "Rules in the main policy."))
	for result, n := range map[string]uint64{"loaded": loads.Loaded.Load(), "refused": loads.Refused.Load()} {
		p.counter(n, named("policy_loads_total", "Reads of a policy or clients file.", "result", result))
	}
	p.gauge(int64(policies.Stale()), named("policy_stale_files", "Files whose latest version was refused."))
}

func (p page) audit(log *audit.Log) {
	p.flag(log.Ready() == nil, named("audit_up", "Whether the audit log can be written."))
	stats := log.Stats()
	p.counter(stats.Failures, named("audit_failures_total", "Writes to the audit log that failed."))
	p.counter(stats.Lost, named("audit_lost_records_total", "Records that could not be written."))
	p.counter(stats.Rotations, named("audit_rotations_total", "Rotations of the audit log by this process."))

	// A rate misses the first events of a series that did not start at zero.
	counts := stats.Records
	for _, action := range []policy.Action{policy.Allow, policy.Block} {
		if !slices.ContainsFunc(counts, func(c audit.Count) bool { return c.Kind == audit.KindDNS && c.Action == action }) {
			counts = append(counts, audit.Count{Kind: audit.KindDNS, Action: action})
		}
	}
	for _, count := range counts {
		p.counter(count.N, named("records_total", "Audit records written, by kind and verdict.",
			"kind", string(count.Kind), "action", cmp.Or(count.Action.String(), "none")))
	}
}

func (p page) resolver(stats resolver.Stats) {
	p.counter(stats.CacheHits, named("cache_hits_total", "Allowed queries answered from the cache."))
	p.counter(stats.CacheMisses, named("cache_misses_total", "Allowed queries that needed an upstream."))
	p.gauge(int64(stats.CacheEntries), named("cache_entries", "Answers in the cache."))
	p.overflows("udp_send", stats.Unsent)
	p.overflows("tcp_accept", stats.AcceptErrors)
	for _, server := range stats.Upstreams {
		p.upstream(server)
	}
}

func (p page) gate(stats gate.Stats, clients *client.Table) {
	for result, n := range map[string]uint64{
		"connected": stats.Connected, "refused": stats.Refused, "revoked": stats.Revoked,
		"unreachable": stats.Unreachable, "unrecorded": stats.Unrecorded,
	} {
		p.counter(n, named("gate_connections_total", "What became of connections at the gate.", "result", result))
	}
	for direction, n := range map[string]int64{"sent": stats.Sent, "received": stats.Received} {
		p.counter(uint64(n), named("gate_bytes_total", "Bytes that clients sent and received on closed connections.", "direction", direction))
	}
	connections := clients.Quota(client.Connections)
	p.bound("gate_connections", connections, connections.Full.Load())
	p.overflows("gate_client_connections", connections.OverShare.Load())
	p.overflows("gate_long_messages", clients.Quota(client.LongMessages).Overflows())
	p.overflows("gate_accept", stats.AcceptErrors)
}

func (p page) bound(name string, quota *client.Quota, overflows uint64) {
	p.gauge(quota.Used.Load(), named("bound_used", "How much of a limited thing is in use.", "bound", name))
	p.gauge(quota.Total, named("bound_limit", "How much of it there is.", "bound", name))
	p.overflows(name, overflows)
}

func (p page) overflows(bound string, n uint64) {
	p.counter(n, named("overflows_total", "Times that something was refused at a bound.", "bound", bound))
}

func (p page) upstream(stats upstream.Stats) {
	stats.Address.ServerName = ""
	label := []string{"upstream", stats.Address.String()}
	p.flag(stats.Up, named("upstream_up", "Whether the upstream has replied since it last failed to.", label...))
	p.counter(stats.Queries, named("upstream_queries_total", "Queries sent, retries included.", label...))
	p.counter(stats.Failures, named("upstream_failures_total", "Queries that met silence, an error or a useless reply.", label...))
	p.histogram(stats.Replies, stats.LatencySum, stats.Latency, named("upstream_latency_seconds", "Time to a reply.", label...))
}
