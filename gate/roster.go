package gate

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A roster is the open connections of one listener.
type roster struct {
	stopping  atomic.Bool
	reporting atomic.Bool // overflows are about to be recorded
	running   sync.WaitGroup

	mu   sync.Mutex
	open map[*connection]struct{}
}

func newRoster() *roster { return &roster{open: map[*connection]struct{}{}} }

func (r *roster) add(c *connection) {
	r.running.Add(1)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[c] = struct{}{}
}

func (r *roster) remove(c *connection) {
	defer r.running.Done()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, c)
}

func (r *roster) each(visit func(*connection)) {
	r.mu.Lock()
	open := slices.Collect(maps.Keys(r.open))
	r.mu.Unlock()
	for _, c := range open {
		visit(c)
	}
}

// drain ends every connection: at once if its client has no more to send, else
// when it has, or after drainTimeout.
func (r *roster) drain() {
	r.stopping.Store(true)
	r.each(func(c *connection) {
		if c.sentAll.Load() {
			c.abort(errStopped)
		}
	})
	deadline := time.AfterFunc(drainTimeout, func() { r.each(func(c *connection) { c.abort(errStopped) }) })
	defer deadline.Stop()
	r.running.Wait()
}

// revokeOnChange decides every connection again after each reload, expiry or
// change of identity.
func (g *Gate) revokeOnChange(ctx context.Context, open *roster) {
	for {
		// Asked for before the review, so that a change during it is not missed.
		changed := g.config.Policies.Changed()
		open.each(func(c *connection) { c.review() })
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
