//go:build linux

package main

import (
	"cmp"
	"context"
	"math"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hedgerow-dns/hedgerow/bench/internal/load"
	"github.com/hedgerow-dns/hedgerow/bench/internal/report"
	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
)

const reloadRate = 10_000 // queries a second

func (h *harness) manyRules() []load.Rule { return load.Rules(h.seed, h.scaled(1_000_000)) }

// million measures start-up and memory under a very long policy in each round, then one reload.
func (h *harness) million() error {
	rules := h.manyRules()
	size := render.Counted(len(rules), "rule")
	start, memory := h.row(size+": first answer", "s"), h.row(size+": memory", "MB")
	peak := h.row(size+": memory while loading", "MB at peak")
	for round := range h.rounds {
		for _, p := range inTurn(round, h.products()) {
			s, err := h.start(p, rules, h.cores[:1])
			if err != nil {
				h.report.Fail(p.name, err, start, memory, peak)
				continue
			}
			s.Rest()
			start.Add(p.name, s.firstAnswer.Seconds())
			memory.Add(p.name, s.Memory())
			peak.Add(p.name, s.Peak())
			if round == h.rounds-1 && p.reload != nil {
				h.reloadUnderLoad(s, rules)
			}
			s.Stop()
		}
	}
	start.Beat(8, peers()...)
	memory.Beat(2, peers()...)
	h.charted = append(h.charted, start, memory)
	return h.lookupCost(rules)
}

func (h *harness) reloadUnderLoad(s *server, rules []load.Rule) {
	lost, took := h.row("Reload: lost", "queries"), h.row("Reload: in force after", "s")
	wait := h.row("Reload: longest wait of a reply", "ms")
	if counts, elapsed, err := h.reload(s, rules); err != nil {
		h.report.Fail(s.name, err, lost, took, wait)
	} else {
		lost.Add(s.name, float64(counts.Lost()))
		took.Add(s.name, elapsed.Seconds())
		wait.Add(s.name, millis(slices.Max(counts.Waits)))
	}
	if s.name == report.Product {
		lost.AtMost(0)
	}
}

// reload adds a rule under steady load, which lasts until a while after the rule is in force.
func (h *harness) reload(s *server, rules []load.Rule) (counts load.Counts, elapsed time.Duration, err error) {
	w := load.Blocked(h.seed) // needs no cache, which a reload may empty
	_, logErr := s.log.count()
	if err := cmp.Or(logErr, s.writeRules("next", append(slices.Clip(rules), load.Rule{Domain: load.Spare}))); err != nil {
		return counts, 0, err
	}
	ctx, stop := context.WithTimeout(s.Alive, startLimit)
	defer stop()
	var group errgroup.Group
	var probes int
	group.Go(func() (err error) {
		defer stop()
		time.Sleep(h.duration / 4)
		began := time.Now()
		if err := cmp.Or(os.Rename(s.Dir+"/next", s.Dir+"/rules"), s.reload(s)); err != nil {
			return err
		}
		probes, err = load.Await(ctx, s.Listen, load.Spare, 10*time.Millisecond)
		elapsed = time.Since(began)
		time.Sleep(h.duration / 2)
		return err
	})
	plan := load.Plan{Clients: manyClients, Rate: reloadRate, Timed: true, Patience: time.Second}
	counts, err = load.UDP(ctx, w, s.aim(plan))
	if err := cmp.Or(group.Wait(), err); err != nil {
		return counts, 0, err
	}
	if counts.Wrong > 0 || counts.Answered == 0 { // a loss is the figure here, not a fault
		return counts, 0, counts.Check()
	}
	s.settle()
	return counts, elapsed, s.log.checkBetween(counts.Answered+probes, math.MaxInt) // more, if a reply came too late
}

// lookupCost compares Hedgerow with itself, under the usual rules and under many.
func (h *harness) lookupCost(many []load.Rule) error {
	if !h.wants(report.Product) {
		return nil
	}
	policies := [][]load.Rule{h.rules, many}
	var servers []*server
	defer func() { stopAll(servers) }()
	for _, rules := range policies {
		s, err := h.start(hedgerowProduct(h.builds[0]), rules, h.cores[:1])
		if err != nil {
			return err
		}
		servers = append(servers, s)
	}
	t := trial{plan: load.Plan{Clients: manyClients, Window: h.window}}
	var rows [2]*report.Row
	for round := range h.rounds {
		for _, i := range inTurn(round, []int{0, 1}) {
			o, err := h.try(servers[i], t, load.NearMisses(h.seeds.Uint64(), policies[i]))
			if err != nil {
				return err
			}
			rows[i] = h.row("Near misses of "+render.Counted(len(policies[i]), "rule"), cpuUnit)
			rows[i].AddRate(report.Product, micros(o.cpu), float64(o.Answered))
		}
	}
	ratio := h.row("Look-up against 100 rules", "times")
	ratio.Add(report.Product, rows[1].Find(report.Product).Value/rows[0].Find(report.Product).Value)
	ratio.AtMost(1.15) // "about the same"
	return nil
}
