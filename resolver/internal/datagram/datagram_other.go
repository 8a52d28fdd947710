//go:build !linux

package datagram

import (
	"errors"
	"net"
	"net/netip"
)

// Other systems give all of a shared port's datagrams to one socket, and have no batch calls.
func listeners() int { return 1 }

func batchConn(Socket) rawConn { return nil }

type batchCall struct{}

func (*batchCall) read(rawConn, []Message) (int, error)  { return 0, errors.ErrUnsupported }
func (*batchCall) write(rawConn, []Message) (int, error) { return 0, errors.ErrUnsupported }

func forbidFragments(*net.UDPConn) {}

// A Poller is for Linux. Elsewhere each socket has a goroutine of its own.
type Poller[T any] struct{}

// NewPoller returns [errors.ErrUnsupported].
func NewPoller[T any]() (*Poller[T], error) { return nil, errors.ErrUnsupported }

func (*Poller[T]) Dial(netip.AddrPort, T) (Conn, error) { return Conn{}, errors.ErrUnsupported }
func (*Poller[T]) Hangup(Conn)                          {}
func (*Poller[T]) Run(func() bool)                      {}
func (*Poller[T]) Ready(func(T)) bool                   { return false }
func (*Poller[T]) Close() error                         { return nil }
