//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hedgerow-dns/hedgerow/bench/internal/load"
	"github.com/hedgerow-dns/hedgerow/bench/internal/report"
	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
)

// spread gives Hedgerow every core. It shows how evenly clients fall on its listeners, and what a
// query costs when they work at once, which a shared lock would raise.
func (h *harness) spread() error {
	if !h.wants(report.Product) {
		return nil
	}
	s, err := h.start(hedgerowProduct(h.builds[0]), h.rules, h.cores)
	if err != nil {
		return err
	}
	defer s.Stop()
	h.cost(trial{
		name: "Cache hit on " + render.Counted(len(h.cores), "core"), workload: h.cachedNames, warm: true,
		plan: load.Plan{Clients: manyClients, Window: h.window},
	}, []*server{s})

	queues, err := h.queuesWhileStopped(s)
	if err != nil {
		return err
	}
	total := 0
	for _, n := range queues {
		total += n
	}
	listeners, share := h.row("Listeners", "sockets"), h.row("The least busy listener", "% of an even share")
	listeners.Add(s.name, float64(len(queues)))
	listeners.AtLeast(float64(len(h.cores)))
	share.AddRate(s.name, float64(100*slices.Min(queues)*len(queues)), float64(total))
	share.AtLeast(70)
	return nil
}

// queuesWhileStopped returns the bytes that reach each UDP listener. The kernel counts no packets
// for a socket, but it shows what waits in it.
func (h *harness) queuesWhileStopped(s *server) ([]int, error) {
	if err := s.Signal(syscall.SIGSTOP); err != nil {
		return nil, err
	}
	s.Rest()
	plan := load.Plan{Clients: manyClients, Window: manyClients, Count: manyClients, Patience: time.Millisecond}
	_, sendErr := load.UDP(s.Alive, load.Blocked(h.seed), s.aim(plan))
	table, err := os.ReadFile("/proc/net/udp")
	if err := cmp.Or(sendErr, err); err != nil {
		return nil, err
	}
	var queues []int
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", s.Listen.Port())) {
			_, waiting, _ := strings.Cut(fields[4], ":")
			n, _ := strconv.ParseInt(waiting, 16, 0) // the kernel wrote it
			queues = append(queues, int(n))
		}
	}
	if len(queues) == 0 || slices.Max(queues) == 0 {
		return nil, fmt.Errorf("no queries wait on port %d", s.Listen.Port())
	}
	return queues, nil
}
