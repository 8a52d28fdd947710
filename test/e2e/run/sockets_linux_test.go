package run

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/run/sandbox"
	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

// Tests of the masks pass --allow-mounts, which turns Landlock off: it would hide their faults.

func needLandlock(t *testing.T) {
	t.Helper()
	if !sandbox.GuardsLaterSockets() {
		t.Skip("this kernel's Landlock does not govern Unix sockets")
	}
}

// A service stands for a daemon of the host's, on a Unix socket that anyone may use.
type service struct {
	t        testing.TB
	requests atomic.Int32
}

func (m *machine) service(path string) *service {
	m.t.Helper()
	need.Program(m.t, "curl")
	var listener net.Listener
	check(m.t, m.host.Do(func() (err error) {
		listener, err = net.Listen("unix", path)
		return err
	}))
	if path[0] != '@' {
		check(m.t, os.Chmod(path, 0o777))
	}
	s := &service{t: m.t}
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.requests.Add(1) })}
	go func() { _ = server.Serve(listener) }()
	m.t.Cleanup(func() { server.Close() })
	return s
}

func (s *service) wantRequests(want int32) {
	s.t.Helper()
	if got := s.requests.Load(); got != want {
		s.t.Errorf("the service got %d requests, want %d", got, want)
	}
}

func call(path string) string { return "curl -sS --unix-socket '" + path + "' http://service.test/" }

const noConnection = "curl: (7)"

func TestSocketsListeningAtTheStartAreMasked(t *testing.T) {
	for name, bind := range map[string]func(*testing.T, *machine) *service{
		"bound by its full name": func(_ *testing.T, m *machine) *service { return m.service(m.path("a socket")) },
		"bound by a relative name": func(t *testing.T, m *machine) *service {
			t.Chdir(m.home) // where the user's processes are too
			return m.service("a socket")
		},
		"bound and then renamed": func(t *testing.T, m *machine) *service {
			service := m.service(m.path("temporary"))
			check(t, os.Rename(m.path("temporary"), m.path("a socket")))
			return service
		},
	} {
		lab.Binary(t) // built before the working directory changes
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			service := bind(t, m)
			m.sh(call("a socket"))
			m.shell("--allow-mounts").fails(call("a socket"), noConnection)
			service.wantRequests(1)
		})
	}
}

func TestSocketMountedFromAnotherNamespaceIsMasked(t *testing.T) {
	m := newMachine(t)
	path, mounted := lab.Dir(t)+"/agent", lab.File(t, "agent", "")
	service := newMachine(t).service(path)
	m.setup = "mount --bind " + path + " " + mounted
	lab.Must(t, m.command("sh", "-c", call(mounted)))
	m.shell("--allow-mounts").fails(call(mounted), noConnection)
	service.wantRequests(1)
}

func TestAbstractSocketsAreOutOfReach(t *testing.T) {
	m := newMachine(t)
	service := m.service("@service")
	const script = "curl -sS --abstract-unix-socket service http://service.test/"
	m.sh(script)
	m.shell("--allow-mounts").fails(script, noConnection)
	service.wantRequests(1)
}

func TestRunIsMaskedWhole(t *testing.T) {
	m := newMachine(t)
	dir := lab.Dir(t)
	m.setup = "mount -t tmpfs none /run; mkdir /run/nscd; mount --bind " + dir + " /run/nscd"
	s := m.shell("--allow-mounts")
	service := m.service(dir + "/service")
	lab.Must(t, m.command("sh", "-c", call("/run/nscd/service")))
	s.fails(call("/run/nscd/service"), noConnection)
	service.wantRequests(1)
	s.succeeds("touch /run/user/$(id -u)/mine")
}

func TestLaterSocketsAreOutOfReach(t *testing.T) {
	needLandlock(t)
	m := newMachine(t)
	s := m.shell()
	service := m.service(m.path("later"))
	m.sh(call("later"))
	s.fails(call("later"), noConnection)
	service.wantRequests(1)
}

func TestOwnSocketsWork(t *testing.T) {
	need.Program(t, "python3")
	newMachine(t).shell().succeeds(`python3 -c '
from socket import *
server = socket(AF_UNIX); server.bind("own"); server.listen()
socket(AF_UNIX).connect("own")'`)
}

func TestShareSocket(t *testing.T) {
	m := newMachine(t)
	dir := lab.Dir(t)
	m.setup = "mount -t tmpfs none /run; mkdir /run/d /run/e; mount --bind " + dir + " /run/d; ln -s ../d/linked /run/e/link"
	inRun, linked, inHome, other := m.service(dir+"/shared"), m.service(dir+"/linked"), m.service(m.path("agent")), m.service(dir+"/other")
	s := m.shell("--share-socket", "/run/d/shared", "--share-socket", "/run/e/link", "--share-socket", "agent")
	for path, service := range map[string]*service{"/run/d/shared": inRun, "/run/e/link": linked, "agent": inHome} {
		s.succeeds(call(path))
		service.wantRequests(1)
	}
	s.fails(call("/run/d/other"), noConnection)
	other.wantRequests(0)
}

// Node and systemd give their children Unix stream sockets in place of pipes.
func TestOnlyStreamSocketsMayBeStandardStreams(t *testing.T) {
	m := newMachine(t)
	for kind, want := range map[int]int{syscall.SOCK_STREAM: 0, syscall.SOCK_DGRAM: 2} {
		pair, err := syscall.Socketpair(syscall.AF_UNIX, kind|syscall.SOCK_CLOEXEC, 0)
		check(t, err)
		input := os.NewFile(uintptr(pair[0]), "socket")
		cmd := m.hedgerow("--", "true")
		cmd.Stdin = input
		if result := lab.Run(t, cmd); result.Code != want {
			t.Errorf("socket type %d: %s", kind, result)
		}
		check(t, errors.Join(input.Close(), syscall.Close(pair[1])))
	}
}

func TestInheritedSocketsAreOutOfReach(t *testing.T) {
	m := newMachine(t)
	server := m.host.TCP("127.0.0.1:7000", nil)
	socket, err := m.host.Dial("tcp", "127.0.0.1:7000").(*net.TCPConn).File()
	check(t, err)
	defer socket.Close()

	for fd := 3; fd <= 5; fd++ {
		cmd := m.hedgerow("--", "sh", "-c", fmt.Sprintf("echo leak >&%d || echo leak > /proc/1/fd/%[1]d", fd))
		cmd.ExtraFiles = []*os.File{socket, socket, socket}
		if result := lab.Run(t, cmd); result.Code == 0 {
			t.Errorf("descriptor %d is open inside: %s", fd, result)
		}
	}
	asInput := m.hedgerow("--", "echo", "started")
	asInput.Stdin = socket
	wantRefusal(t, lab.Run(t, asInput), "standard input is a network or datagram socket")
	if got := server.Received(); got != "" {
		t.Errorf("the server received %q", got)
	}
}
