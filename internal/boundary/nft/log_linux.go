package nft

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/internal/client"
	"github.com/hedgerow-dns/hedgerow/policy"
)

const (
	// logGroup is ours in its network namespace. Low numbers are in common use.
	logGroup = 30101
	// headersSize is how much of a packet is copied: enough to reach its port.
	headersSize = 128
	// unbindTimeout bounds the wait for an acknowledgement that a flood may crowd out.
	unbindTimeout = time.Second
	// kernelDelay is how long the kernel may hold packets to batch them, in hundredths of a second.
	kernelDelay = 1
)

// From linux/netfilter/nfnetlink_log.h.
const (
	msgConfig = 1

	configCommand, commandBind, commandUnbind = 1, 1, 2
	configMode, modeCopyPacket                = 2, 2
	configTimeout                             = 4
	configFlags, flagSequence                 = 6, 1

	attrInterface = 4
	attrPayload   = 9
	attrPrefix    = 10
	attrSequence  = 12
)

// OpenLog opens the socket that receives the packets of [Log] rules in this
// network namespace. Only one can be open there.
func OpenLog() (*os.File, error) {
	attributes, err := netlink.MarshalAttributes([]netlink.Attribute{
		{Type: configCommand, Data: []byte{commandBind}},
		{Type: configMode, Data: append(binary.BigEndian.AppendUint32(nil, headersSize), modeCopyPacket, 0)},
		{Type: configTimeout, Data: binary.BigEndian.AppendUint32(nil, kernelDelay)},
		{Type: configFlags, Data: binary.BigEndian.AppendUint16(nil, flagSequence)},
	})
	if err != nil {
		return nil, err
	}
	socket, err := Subscribe()
	if err != nil {
		return nil, err
	}
	if _, err = socket.Write(request(unix.NFNL_SUBSYS_ULOG, msgConfig, logGroup, attributes)); err == nil {
		err = awaitAcknowledgement(socket)
	}
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("binding netfilter log group %d: %w", logGroup, err)
	}
	return socket, nil
}

// awaitAcknowledgement skips packets that overtake it. Their sequence numbers
// are missed later, so they are still counted.
func awaitAcknowledgement(socket *os.File) error {
	buffer := make([]byte, ReadSize)
	for {
		n, err := socket.Read(buffer)
		if err != nil {
			return err
		}
		if isAcknowledgement(buffer[:n]) {
			if code := int32(binary.NativeEndian.Uint32(buffer[unix.SizeofNlMsghdr:])); code != 0 {
				return syscall.Errno(-code)
			}
			return nil
		}
	}
}

// ReadLog reports the packets on a socket from [OpenLog], until ctx ends and the
// kernel has sent those that it held.
func ReadLog(ctx context.Context, socket *os.File, report func(r client.Refusal, count int)) error {
	reader := logReader{report: report}
	defer context.AfterFunc(ctx, func() { unbind(socket) })()

	for {
		n, err := socket.Read(reader.buffer[:])
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil
		case errors.Is(err, unix.ENOBUFS): // the next sequence number tells how many were lost
		case err != nil:
			return err
		case isAcknowledgement(reader.buffer[:n]):
			return nil
		default:
			if err := reader.addPackets(reader.buffer[:n]); err != nil {
				return err
			}
		}
	}
}

// unbind makes the kernel send the packets that it holds, and then an acknowledgement.
func unbind(socket *os.File) {
	attributes, _ := netlink.MarshalAttributes([]netlink.Attribute{{Type: configCommand, Data: []byte{commandUnbind}}})
	_, _ = socket.Write(request(unix.NFNL_SUBSYS_ULOG, msgConfig, logGroup, attributes))
	_ = socket.SetReadDeadline(time.Now().Add(unbindTimeout))
}

func isAcknowledgement(datagram []byte) bool {
	const typeOffset = 4
	return binary.NativeEndian.Uint16(datagram[typeOffset:]) == unix.NLMSG_ERROR
}

type logReader struct {
	report   func(client.Refusal, int)
	buffer   [ReadSize]byte
	sequence uint32 // of the next packet
}

func (l *logReader) addPackets(datagram []byte) error {
	for message := range Messages(datagram, unix.NFNL_SUBSYS_ULOG) {
		if err := l.addPacket(message); err != nil {
			return err
		}
	}
	return nil
}

func (l *logReader) addPacket(message Message) error {
	attributes, err := netlink.NewAttributeDecoder(message.Attributes)
	if err != nil {
		return err
	}
	attributes.ByteOrder = binary.BigEndian
	r := client.Refusal{Kind: audit.KindPacket}
	for attributes.Next() {
		switch attributes.Type() {
		case attrInterface:
			r.Interface = int(attributes.Uint32())
		case attrPrefix:
			r.Reason = policy.Reason(attributes.String())
		case attrPayload:
			describe(&r, attributes.Bytes())
		case attrSequence:
			if lost := attributes.Uint32() - l.sequence; lost > 0 {
				l.report(client.Refusal{Kind: audit.KindPacket, Reason: policy.ReasonOverflow}, int(lost))
			}
			l.sequence = attributes.Uint32() + 1
		}
	}
	l.report(r, 1)
	return attributes.Err()
}
