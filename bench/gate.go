//go:build linux

package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/bench/internal/load"
	"github.com/hedgerow-dns/hedgerow/bench/internal/proc"
	"github.com/hedgerow-dns/hedgerow/bench/internal/report"
	"github.com/hedgerow-dns/hedgerow/bench/internal/web"
	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
)

const (
	connectionsInRun = 1000
	bulkBytes        = 256 << 20
)

// gate measures the gate of "hedgerow run" beside two filtering proxies and no relay at all.
func (h *harness) gate() error {
	cmd := self("origin")
	cmd.Dir = h.dir
	origin, err := proc.Start(h.cores, cmd)
	if err != nil {
		return err
	}
	defer origin.Stop()
	if err := errors.Join(h.writeSandboxPolicy(), awaitListener(origin, load.OriginAddress+":443")); err != nil {
		return err
	}
	var relays []*relay
	for _, subject := range append(slices.Clip(h.builds), build{name: squid}, build{name: tinyproxy}, build{name: direct}) {
		if h.wants(subject.name) {
			r, err := h.startRelay(subject)
			if err != nil {
				return fmt.Errorf("%s: %w", subject.name, err)
			}
			defer r.stop()
			relays = append(relays, r)
		}
	}
	for _, protocol := range []string{"TLS", "HTTP"} {
		job := web.Job{TLS: protocol == "TLS", Bytes: 100, Count: connectionsInRun, Duration: h.duration}
		whole, added := h.row(protocol+": a connection", "ms"), h.row(protocol+": added to it", "ms")
		h.beside(relays, job, []*report.Row{whole, added}, func(subject string, own, direct time.Duration) {
			whole.Add(subject, millis(own))
			added.Add(subject, millis(own-direct))
		})
		added.AtMost(0.3)

		job.Bytes = h.scaled(bulkBytes)
		speed, share := h.row(protocol+": bulk download", "GB/s"), h.row(protocol+": bulk download", "of direct")
		h.beside(relays, job, []*report.Row{speed, share}, func(subject string, own, direct time.Duration) {
			speed.Add(subject, float64(job.Bytes)/1e9/own.Seconds())
			share.Add(subject, direct.Seconds()/own.Seconds())
		})
		share.AtLeast(0.6)
	}
	h.holdConnections(relays[:len(relays)-1])
	return nil
}

// beside does a job through each relay in each round, and records it with that round's direct time.
func (h *harness) beside(relays []*relay, job web.Job, rows []*report.Row, record func(_ string, own, direct time.Duration)) {
	for round := range h.rounds {
		times := map[string]time.Duration{}
		for _, r := range inTurn(round, relays) {
			if result, err := r.do(job); err != nil {
				h.report.Fail(r.name, err, rows...)
			} else {
				times[r.name] = result.Median
			}
		}
		for _, r := range relays {
			if times[r.name] > 0 && times[direct] > 0 {
				record(r.name, times[r.name], times[direct])
			}
		}
	}
}

// holdConnections opens 10,000, or as many as one process may hold both sides of. The goal of
// 300 MB shrinks with them.
func (h *harness) holdConnections(relays []*relay) {
	n := min(h.scaled(10_000), descriptorLimit()*3/8) // two each, and the gate keeps some for others
	memory := h.row("Memory with "+render.Counted(n, "open connection"), "MB")
	for _, r := range slices.Backward(relays) {
		if _, err := r.do(web.Job{TLS: true, Bytes: 100, Count: n, Hold: true}); err != nil {
			h.report.Fail(r.name, err, memory)
		} else {
			memory.Add(r.name, r.process().Memory())
		}
		r.stop()
	}
	memory.AtMost(300 * float64(n) / 10_000)
}

func descriptorLimit() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // cannot fail
	return int(min(limit.Max, math.MaxUint16))
}

// writeSandboxPolicy puts the usual rules, and one for the origin, where "hedgerow run" looks.
func (h *harness) writeSandboxPolicy() error {
	path := filepath.Join(os.Getenv("XDG_CONFIG_HOME"), "hedgerow", "policy")
	text := append(policyText(h.rules), "allow "+load.Origin+" local\n"...)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), writeFile(path, text))
}
