package boundary

import (
	"fmt"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

const burst = 20_000

// flood opens connections until one is refused, and prints how many were not. It varies the
// address, or the kernel would take a port that comes round again for the same flow.
const flood = `python3 -c '
import socket
for n in range(200000):
    with socket.socket() as s:
        s.setblocking(False)
        s.connect_ex(("203.0.113.%d" % (1 + n % 250), 80))
        if s.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 111:
            print(n)
            break
'`

func TestConnectionsThatComeTooFast(t *testing.T) {
	need.Program(t, "python3")
	inBothModes(t, func(w *world) {
		w.Internet.HTTP(shared+":80", nil)
		neighbour := w.neighbour()
		// A gate that is stopped costs nothing, so a busy machine gets past the burst too.
		resume := w.pause()
		output, _ := w.start(flood)()
		resume()
		var accepted int
		if _, err := fmt.Sscan(output, &accepted); err != nil || accepted < burst {
			w.t.Fatalf("want a refusal after at least %d connections, got %q", burst, output)
		}
		w.log.Wait(lab.Record{Kind: "packet", Action: "block", Reason: "connection-limit", Port: 80})
		neighbour.must("curl -4 -sS http://ok.test", "hello")
		w.must("curl -4 -sS --retry 5 --retry-connrefused http://ok.test", "hello")
	})
}
