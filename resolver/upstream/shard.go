package upstream

import (
	cryptorand "crypto/rand"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hedgerow-dns/hedgerow/resolver/internal/datagram"
	"github.com/hedgerow-dns/hedgerow/resolver/internal/wire"
)

// sweepEvery is how often a shard with open connections checks for timeouts. One timer for the shard is
// far cheaper than one for each call, and makes a retry late by at most this.
const sweepEvery = 50 * time.Millisecond

// A shard is one lock and the calls and connections that it guards. A Pool has one for each core.
//
// Whatever happens to a call (it starts, a reply comes, it times out, a connection breaks) happens
// between lock and unlock. The queries and results that this produces are sent as a batch in unlock.
type shard struct {
	pool *Pool

	mu       sync.Mutex
	now      time.Duration // when the lock was taken
	closed   bool
	sweeper  *time.Timer // nil unless a sweep is scheduled
	ids      *rand.ChaCha8
	conns    map[*serverConn]struct{}
	current  map[endpoint]*serverConn // those that take new queries
	free     []*call                  // finished, and no longer on any connection
	unsent   []*serverConn
	results  *[]Result                     // nil while there are none
	poller   *datagram.Poller[*serverConn] // nil until it is needed
	reader   *datagram.Reader              // for the poller
	decoder  wire.Decoder
	writer   datagram.Writer
	messages []datagram.Message
}

func newShard(p *Pool) *shard {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // documented never to fail
	return &shard{pool: p, ids: rand.NewChaCha8(seed), conns: map[*serverConn]struct{}{}, current: map[endpoint]*serverConn{}}
}

func (sh *shard) lock() {
	sh.mu.Lock()
	sh.now = sh.pool.now()
}

func (sh *shard) unlock() {
	for len(sh.unsent) > 0 { // a connection that breaks here moves its queries to another
		sc := sh.unsent[0]
		sh.unsent = slices.Delete(sh.unsent, 0, 1)
		sc.flush()
	}
	results := sh.results
	sh.results = nil
	sh.mu.Unlock()
	if results != nil {
		sh.pool.deliver(*results)
		*results = slices.Delete(*results, 0, len(*results))
		sh.pool.results.Put(results)
	}
}

func (sh *shard) report(r Result) {
	if sh.results == nil {
		sh.results = sh.pool.results.Get().(*[]Result)
	}
	*sh.results = append(*sh.results, r)
}

// scheduleSweep starts the sweep timer, unless it is running.
func (sh *shard) scheduleSweep() {
	if sh.sweeper == nil {
		sh.sweeper = time.AfterFunc(sweepEvery, sh.sweep)
	}
}

// sweep retires old ports, and retries the calls that are overdue.
func (sh *shard) sweep() {
	sh.lock()
	defer sh.unlock()
	sh.sweeper = nil
	for sc := range sh.conns {
		if sc.exhausted() {
			sc.retire()
		}
		for _, a := range sc.inflight {
			if c := a.call; !c.done && c.due <= sh.now {
				c.overdue()
			} else if c.done && sh.now-c.started >= Timeout {
				sc.remove(a)
			}
		}
		if !sc.stream || len(sc.inflight) > 0 {
			sh.scheduleSweep()
		}
	}
}

func (sh *shard) close() {
	sh.lock()
	sh.closed = true
	if sh.sweeper != nil {
		sh.sweeper.Stop()
	}
	for sc := range sh.conns {
		sc.fail(net.ErrClosed)
	}
	sh.unlock()
	if sh.poller != nil {
		_ = sh.poller.Close() // not under the lock, since it waits for a poll to end
	}
}

// conn returns a connection that can take one more query to e.
func (sh *shard) conn(e endpoint) (*serverConn, error) {
	if sh.closed {
		return nil, net.ErrClosed
	}
	if sc := sh.current[e]; sc != nil {
		if !sc.exhausted() {
			return sc, nil
		}
		sc.retire()
	}
	sc := &serverConn{shard: sh, endpoint: e, opened: sh.now, inflight: make(map[uint16]*attempt, portQueries)}
	if e.stream {
		sc.openStream()
	} else if err := sc.openUDP(); err != nil {
		return nil, err
	}
	sh.conns[sc], sh.current[e] = struct{}{}, sc
	return sc, nil
}
