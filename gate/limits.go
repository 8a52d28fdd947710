package gate

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxConnections is lowered to fit the descriptor limit: see capacity.
	maxConnections       = 65536
	maxClientConnections = 16384

	// The last eighth of the room is kept for clients with fewer connections
	// than lightClient, so that a few greedy ones cannot shut the rest out.
	reserveShare = 8
	lightClient  = 64

	// A hello or head above relay.BufferSize needs a large buffer until it is
	// whole. Real ones are rare and brief.
	maxLongMessages       = 1024
	maxClientLongMessages = 64

	// maxOverflowClients bounds the clients named in one second's overflow records.
	maxOverflowClients = 1024

	// maxAttempts is how many addresses are tried from each answer.
	maxAttempts = 8
)

const (
	// openingTimeout is how long a client of port 80 or 443 may take to name its
	// host. Browsers open connections ahead of need, so it is generous. Running
	// out is a refusal, never a way through.
	openingTimeout = 2 * time.Minute

	// dialTimeout covers all of a name's addresses. Linux sends five SYNs in it.
	dialTimeout = 30 * time.Second

	// attemptDelay is one address's head start on the next (RFC 8305, section 5).
	attemptDelay = 250 * time.Millisecond

	// explainTimeout is how long a refusal waits to learn which protocol to explain
	// itself in. Only clients that expect the server to speak first wait it out.
	explainTimeout = 250 * time.Millisecond

	// lingerTimeout is how long a peer gets to read its last bytes. Closing with
	// input unread sends a reset, which can overtake them (RFC 9112, section 9.6).
	lingerTimeout = 5 * time.Second

	// drainTimeout is how long a gate that is stopping waits for clients to finish
	// sending, so that a command's last write is not lost when it exits.
	drainTimeout = 2 * time.Second

	// acceptPause keeps a failing accept from spinning.
	acceptPause = 20 * time.Millisecond
)

// capacity returns how many connections fit a limit on descriptors. Each takes
// two, and an eighth is left for the resolver, the log and dials in progress.
func capacity(descriptors uint64) int {
	return int(min((descriptors-descriptors/8)/2, maxConnections))
}

func descriptorLimit() uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxUint64
	}
	return limit.Cur
}
