package nft

import (
	"iter"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// socketBuffer holds a burst of packets, or a whole ruleset. The kernel
	// charges only for what is queued.
	socketBuffer = 16 << 20
	// ReadSize is above the largest datagram that netfilter sends.
	ReadSize = 64 << 10
	// headerSize is that of struct nfgenmsg, which starts every message.
	headerSize = 4
)

// Subscribe opens a netfilter socket that receives the given multicast groups.
// It is a file so that it has deadlines and can be passed to another process.
func Subscribe(groups ...int) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_NETFILTER)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	GrowBuffers(fd)
	address := &unix.SockaddrNetlink{Family: unix.AF_NETLINK}
	for _, group := range groups {
		address.Groups |= 1 << (group - 1)
	}
	if err := unix.Bind(fd, address); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("bind", err)
	}
	return os.NewFile(uintptr(fd), "netfilter"), nil
}

// GrowBuffers gives a socket as much room as this process may, up to socketBuffer.
// Forcing it past the machine's limit is refused inside a user namespace.
func GrowBuffers(fd int) {
	for _, option := range []int{unix.SO_RCVBUF, unix.SO_SNDBUF, unix.SO_RCVBUFFORCE, unix.SO_SNDBUFFORCE} {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, socketBuffer)
	}
}

// A Message is one notification from netfilter.
type Message struct {
	Type       uint8  // within its subsystem
	Family     uint8  // of the table or packet
	Sender     uint32 // the netlink port whose request caused it
	Attributes []byte
}

// Messages yields the messages of one subsystem in a datagram.
func Messages(datagram []byte, subsystem uint8) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		messages, _ := syscall.ParseNetlinkMessage(datagram) // the kernel wrote it
		for _, m := range messages {
			if uint8(m.Header.Type>>8) != subsystem || len(m.Data) < headerSize {
				continue
			}
			if !yield(Message{uint8(m.Header.Type), m.Data[0], m.Header.Pid, m.Data[headerSize:]}) {
				return
			}
		}
	}
}
