package gate

import (
	"net/netip"
	"sync"
)

// A census counts what each client holds, and turns away one that would hold too much.
type census struct {
	capacity, clientCapacity int

	mu        sync.Mutex // guards the rest, and every account
	accounts  map[netip.Addr]*account
	open      int
	long      int
	overflows Overflows
	refused   map[netip.Addr]int // not yet recorded
}

// An account is one client's share. It exists while the client has a connection.
type account struct {
	census *census
	client netip.Addr
	open   int
	long   int
}

func newCensus(capacity int) *census {
	return &census{capacity: capacity, clientCapacity: maxClientConnections, accounts: map[netip.Addr]*account{}}
}

// enter counts a new connection, or returns nil if there is no room for it.
func (c *census) enter(client netip.Addr) *account {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.accounts[client]
	if a == nil {
		a = &account{census: c, client: client}
	}
	switch free := c.capacity - c.open; {
	case free <= 0:
		c.overflows.Connections++
	case a.open >= c.clientCapacity, a.open >= lightClient && free <= c.capacity/reserveShare:
		c.overflows.ClientConnections++
	default:
		c.accounts[client] = a
		c.open++
		a.open++
		return a
	}
	c.noteRefusal(client)
	return nil
}

func (c *census) noteRefusal(client netip.Addr) {
	if c.refused == nil {
		c.refused = map[netip.Addr]int{}
	}
	if len(c.refused) >= maxOverflowClients && c.refused[client] == 0 {
		client = netip.Addr{}
	}
	c.refused[client]++
}

// takeRefusals returns how often each client was turned away since the last call.
func (c *census) takeRefusals() map[netip.Addr]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	refused := c.refused
	c.refused = nil
	return refused
}

func (a *account) leave() {
	a.census.mu.Lock()
	defer a.census.mu.Unlock()
	a.census.open--
	if a.open--; a.open == 0 {
		delete(a.census.accounts, a.client)
	}
}

// Take asks for a large buffer.
func (a *account) Take() bool {
	a.census.mu.Lock()
	defer a.census.mu.Unlock()
	if a.long >= maxClientLongMessages || a.census.long >= maxLongMessages {
		a.census.overflows.LongMessages++
		return false
	}
	a.census.long++
	a.long++
	return true
}

// Return gives a large buffer back.
func (a *account) Return() {
	a.census.mu.Lock()
	defer a.census.mu.Unlock()
	a.census.long--
	a.long--
}
