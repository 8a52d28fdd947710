package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/internal/metrics"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
)

// reportQueue is how many loads may wait to be told of. Later ones are only recorded.
const reportQueue = 64

// A loadReporter turns each load of a file into a record at once, and into
// messages later, so that neither lint nor a stalled terminal delays a policy.
type loadReporter struct {
	c      *cli.Context
	log    *audit.Log
	quiet  bool
	queue  chan store.Event
	counts metrics.Loads
}

func newLoadReporter(c *cli.Context, log *audit.Log, quiet bool) *loadReporter {
	return &loadReporter{c: c, log: log, quiet: quiet, queue: make(chan store.Event, reportQueue)}
}

// record is a store's OnLoad.
func (r *loadReporter) record(e store.Event) {
	record := audit.Record{Kind: audit.KindPolicy, File: e.File, Message: describeLoad(e)}
	if inForce := cmp.Or(e.Policy, e.Kept); inForce != nil {
		record.Policy = inForce.Hash()
	}
	if e.Err != nil {
		record.Error = policy.Brief(e.Err)
		r.counts.Refused.Add(1)
	} else {
		r.counts.Loaded.Add(1)
	}
	_ = r.log.Write(&record) // the log announces its own failures
	select {
	case r.queue <- e:
	default:
	}
}

// report prints the messages until ctx ends.
func (r *loadReporter) report(ctx context.Context) {
	for {
		select {
		case e := <-r.queue:
			r.tell(e)
		case <-ctx.Done():
			return
		}
	}
}

func (r *loadReporter) tell(e store.Event) {
	if e.Warning != "" {
		warnf(r.c, "%s", e.Warning)
	}
	switch {
	case e.Err != nil:
		warnf(r.c, "%s %s:\n%s", e.File, describeLoad(e), policy.Brief(e.Err))
	case !r.quiet && !e.Initial:
		notef(r.c, "%s: %s", e.File, describeLoad(e))
	}
	if !r.quiet {
		lintAtLoad(r.c, e)
	}
}

func describeLoad(e store.Event) string {
	switch {
	case e.Err != nil:
		return "not reloaded; the last good version stays in force"
	case e.Policy == nil:
		return "loaded " + plural(e.Clients, "client")
	default:
		return "loaded " + describePolicy(e.Policy)
	}
}

func describePolicy(p *policy.Policy) string {
	action, _ := p.Default()
	return fmt.Sprintf("%s, default %s", plural(p.Len(), "rule"), action)
}
