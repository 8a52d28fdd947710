package boundary

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/hedgerow-dns/hedgerow/test/lab"
)

// A track is a gateway with two sandboxes: one behind the gate, and one that it
// only routes for. Benchmarks alternate between them, so drift affects both.
type track struct {
	*lab.Network
	gated, direct *lab.Host
	server        *lab.Server
	tls           *tls.Config // the client's
	serverTLS     *tls.Config
}

func newTrack(b *testing.B) *track {
	n, ca := lab.NewNetwork(b), lab.NewCA(b)
	certificate, err := ca.Certificate("ok.test")
	check(b, err)
	n.Upstream.Set("ok.test A " + shared)
	t := &track{
		Network: n, gated: n.Sandbox, direct: n.AddSandbox(), server: n.Gateway.Serve(rules, "--enforce", "sb1"),
		tls:       &tls.Config{ServerName: "ok.test", RootCAs: ca.Pool},
		serverTLS: &tls.Config{Certificates: []tls.Certificate{*certificate}},
	}
	t.gated.Sh("dig ok.test")
	return t
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// serve runs handle for each connection to port. Unlike the lab's servers it records nothing.
func (t *track) serve(port string, handle func(net.Conn)) {
	l := t.Internet.Listen(shared + ":" + port)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
}

// race runs f from each sandbox in turn, and returns the median times.
func (t *track) race(b *testing.B, port string, f func(net.Conn) error) (gated, direct time.Duration) {
	var times [2][]time.Duration
	for b.Loop() {
		for i, host := range []*lab.Host{t.gated, t.direct} {
			var conn net.Conn
			var start time.Time
			check(b, host.Do(func() (err error) {
				start = time.Now()
				conn, err = net.Dial("tcp", shared+":"+port)
				return err
			}))
			check(b, f(conn))
			times[i] = append(times[i], time.Since(start))
			check(b, conn.Close())
		}
	}
	b.ReportMetric(0, "ns/op")
	return slices.Sorted(slices.Values(times[0]))[len(times[0])/2], slices.Sorted(slices.Values(times[1]))[len(times[1])/2]
}

// An opening is what a client sends first, and the port that it goes to.
type opening struct{ name, port, text string }

const reply = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

func openings() []opening {
	client, server := net.Pipe()
	defer server.Close()
	go tls.Client(client, &tls.Config{ServerName: "ok.test"}).Handshake() //nolint:errcheck // Only its hello is wanted.
	hello := make([]byte, 1<<14)
	n, _ := server.Read(hello)
	return []opening{
		{"tls", "443", string(hello[:n])},
		{"http", "80", "GET / HTTP/1.1\r\nHost: ok.test\r\n\r\n"},
		{"leased", "22", "SSH-2.0-lab\r\n"},
	}
}

func (o opening) answer(conn net.Conn) {
	if _, err := io.ReadFull(conn, make([]byte, len(o.text))); err == nil {
		_, _ = io.WriteString(conn, reply)
		_, _ = conn.Read(make([]byte, 1))
	}
}

func (o opening) ask(conn net.Conn) error {
	got := make([]byte, len(reply))
	_, _ = io.WriteString(conn, o.text)
	if _, err := io.ReadFull(conn, got); string(got) != reply {
		return cmp.Or(err, fmt.Errorf("got %q", got))
	}
	return nil
}

// BenchmarkConnect times a connection from its SYN to the destination's first
// reply. The goal is under 0.3 ms added. Keep it below 20,000 rounds, a client's burst.
func BenchmarkConnect(b *testing.B) {
	for _, o := range openings() {
		b.Run(o.name, func(b *testing.B) {
			t := newTrack(b)
			t.serve(o.port, o.answer)
			gated, direct := t.race(b, o.port, o.ask)
			b.ReportMetric(direct.Seconds()*1000, "ms-direct")
			b.ReportMetric((gated-direct).Seconds()*1000, "ms-added")
		})
	}
}

// BenchmarkDownload compares the speed of a bulk download. The goal is 0.6 or more of direct.
func BenchmarkDownload(b *testing.B) {
	const size, piece = 256 << 20, 1 << 20
	for _, kind := range []struct{ name, port string }{{"http", "80"}, {"tls", "443"}} {
		b.Run(kind.name, func(b *testing.B) {
			t := newTrack(b)
			data, buffer := make([]byte, piece), make([]byte, piece)
			t.serve(kind.port, func(conn net.Conn) {
				if kind.name == "tls" {
					conn = tls.Server(conn, t.serverTLS)
				}
				_, _ = http.ReadRequest(bufio.NewReader(conn))
				fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\nConnection: close\r\n\r\n", size)
				for range size / piece {
					_, _ = conn.Write(data)
				}
			})
			gated, direct := t.race(b, kind.port, func(conn net.Conn) error {
				if kind.name == "tls" {
					conn = tls.Client(conn, t.tls)
				}
				_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: ok.test\r\n\r\n")
				n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, buffer)
				if n < size {
					return errors.Join(err, io.ErrUnexpectedEOF)
				}
				return err
			})
			b.ReportMetric(size/direct.Seconds()/1e6, "MB/s-direct")
			b.ReportMetric(direct.Seconds()/gated.Seconds(), "of-direct")
		})
	}
}

// BenchmarkOpenConnections measures Hedgerow's peak resident memory with 10,000
// connections open. The goal is under 300 MB. Where the limit on descriptors is
// too low for so many, it opens what fits and scales the growth.
func BenchmarkOpenConnections(b *testing.B) {
	const goal = 10_000
	for _, o := range openings() {
		b.Run(o.name, func(b *testing.B) {
			for b.Loop() {
				t := newTrack(b) // a further round would exceed the client's rate
				t.serve(o.port, o.answer)
				count := min(goal, t.procNumber(b, "limits", "Max open files")*3/8)
				idle := t.procNumber(b, "status", "VmHWM:")
				conns := make([]net.Conn, count)
				for i := range conns {
					conns[i] = t.gated.Dial("tcp", shared+":"+o.port)
					check(b, o.ask(conns[i]))
				}
				descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", t.server.PID()))
				check(b, err)
				grown := t.procNumber(b, "status", "VmHWM:") - idle
				b.ReportMetric(float64(idle+grown*goal/count)*1024/1e6, "MB/10k")
				b.ReportMetric(float64(len(descriptors))/float64(count), "fds/conn")
				b.ReportMetric(float64(count), "conns")
				for _, conn := range conns {
					check(b, conn.Close())
				}
				t.server.Kill()
			}
		})
	}
}

// procNumber reads the number after label in one of the server's files under /proc.
func (t *track) procNumber(b *testing.B, file, label string) int {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", t.server.PID(), file))
	check(b, err)
	n, err := strconv.Atoi(string(regexp.MustCompile(label + `\s+(\d+)`).FindSubmatch(text)[1]))
	check(b, err)
	return n
}
