//go:build !linux

package datagram

import (
	"errors"
	"net"
)

// Other systems give all of a shared port's datagrams to one socket, and have no batch calls.
func listeners() int { return 1 }

func batchConn(Socket) rawConn { return nil }

type batchCall struct{}

func (*batchCall) read(rawConn, []Message) (int, error)  { return 0, errors.ErrUnsupported }
func (*batchCall) write(rawConn, []Message) (int, error) { return 0, errors.ErrUnsupported }

func forbidFragments(*net.UDPConn) {}
