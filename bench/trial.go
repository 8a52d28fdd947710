//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hedgerow-dns/hedgerow/bench/internal/load"
	"github.com/hedgerow-dns/hedgerow/bench/internal/report"
)

// A trial is one kind of run.
type trial struct {
	name     string
	workload func(seed uint64) load.Workload
	plan     load.Plan
	tcp      bool
	warm     bool // fill the cache first
	forwards bool // every query must reach the upstream; otherwise next to none may
}

// An outcome is one run of one server that passed every check.
type outcome struct {
	load.Counts
	cpu, wall time.Duration
}

type sender func(context.Context, load.Workload, load.Plan) (load.Counts, error)

// interleave gives every server the same fresh workload in each round. A failed check voids rows.
func (h *harness) interleave(t trial, servers []*server, rows []*report.Row, record func(string, outcome)) {
	for round := range h.rounds {
		w := t.workload(h.seeds.Uint64())
		for _, s := range inTurn(round, servers) {
			if s.name == reflector && (t.tcp || t.forwards) {
				continue // it is the floor for one datagram in and one out
			}
			if o, err := h.try(s, t, w); err != nil {
				h.report.Fail(s.name, cmp.Or(context.Cause(s.Alive), err), rows...)
			} else {
				record(s.name, o)
			}
		}
	}
}

// try makes one run, and checks that it took the path that its name says.
func (h *harness) try(s *server, t trial, w load.Workload) (outcome, error) {
	send := load.UDP
	if t.tcp {
		send = load.TCP
	}
	if t.warm {
		err := s.warm(w, load.UDP)
		if t.tcp { // dnsdist caches the two apart
			err = cmp.Or(err, s.warm(w, load.TCP))
		}
		if err != nil {
			return outcome{}, fmt.Errorf("filling the cache: %w", err)
		}
	}
	before, beforeErr := h.upstreamQueries()
	o, err := s.measure(send, w, t.plan, h.duration)
	after, afterErr := h.upstreamQueries()
	if err := cmp.Or(err, beforeErr, afterErr); err != nil {
		return o, err
	}
	if asked := after - before; t.forwards && asked < o.Answered || !t.forwards && asked > o.Answered/100 {
		return o, fmt.Errorf("the upstream had %d queries for %d answers", asked, o.Answered)
	}
	return o, nil
}

// measure counts the server's CPU from rest to rest, and checks its replies and its log.
func (s *server) measure(send sender, w load.Workload, p load.Plan, d time.Duration) (outcome, error) {
	s.settle()
	if _, err := s.log.count(); err != nil {
		return outcome{}, err
	}
	ctx, cancel := context.WithTimeout(s.Alive, d)
	defer cancel()
	before, began := s.CPU(), time.Now()
	counts, err := send(ctx, w, s.aim(p))
	wall := time.Since(began)
	s.settle()
	o := outcome{counts, s.CPU() - before, wall}
	return o, cmp.Or(err, counts.Check(), s.log.check(counts.Answered))
}

func (s *server) aim(p load.Plan) load.Plan {
	p.Server, p.Echo, p.PerConnection = s.Listen, s.name == reflector, s.perConnection
	return p
}

func (s *server) warm(w load.Workload, send sender) error {
	once, n := w.Once()
	counts, err := send(s.Alive, once, s.aim(load.Plan{Clients: 1, Window: 32, Count: n}))
	return cmp.Or(err, counts.Check())
}

// settle waits for the work that a server does after replying.
func (s *server) settle() {
	for began := time.Now(); s.log.compressing() && time.Since(began) < startLimit; {
		time.Sleep(5 * time.Millisecond)
	}
	s.Rest()
}
