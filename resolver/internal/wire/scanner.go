package wire

import (
	"encoding/binary"
	"unsafe"

	"github.com/miekg/dns"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// maxPointers bounds the pointers followed in one name, which ends a loop of them. A name has at
// most 127 labels, and no encoder needs more than one pointer for each.
const maxPointers = 127

// A scanner walks a message. A read that does not fit sets broken and yields zeros, so a caller
// checks once, at the end.
type scanner struct {
	msg    []byte
	off    int
	broken bool
}

type header struct {
	id, flags                                    uint16
	questions, answers, authorities, additionals int
}

// A record locates one resource record in its message.
type record struct {
	start, data, end int
	kind, class      uint16
	ttl              uint32
}

func (s *scanner) skip(n int) bool {
	s.broken = s.broken || n > len(s.msg)-s.off
	if !s.broken {
		s.off += n
	}
	return !s.broken
}

func (s *scanner) uint16() uint16 {
	if !s.skip(2) {
		return 0
	}
	return binary.BigEndian.Uint16(s.msg[s.off-2:])
}

func (s *scanner) header() header {
	return header{s.uint16(), s.uint16(), int(s.uint16()), int(s.uint16()), int(s.uint16()), int(s.uint16())}
}

// skipName skips a name, and reports whether it ended in a pointer.
func (s *scanner) skipName() (compressed bool) {
	for s.skip(1) {
		switch length := int(s.msg[s.off-1]); {
		case length == 0:
			return false
		case length >= pointerBits>>8:
			return s.skip(1)
		case length > 63: // the other label types are withdrawn (RFC 6891 section 5)
			s.broken = true
		default:
			s.skip(length)
		}
	}
	return false
}

// question reads a message's first question. Nothing precedes it that a pointer could name.
func (s *scanner) question() (labels []byte, kind Type, class uint16) {
	start := s.off
	if s.skipName() || s.off-start > maxName {
		s.broken = true
	}
	return s.msg[start:s.off], Type(s.uint16()), s.uint16()
}

func (s *scanner) record() record {
	r := record{start: s.off}
	s.skipName()
	r.kind, r.class = s.uint16(), s.uint16()
	r.ttl = uint32(s.uint16())<<16 | uint32(s.uint16())
	length := int(s.uint16())
	r.data = s.off
	s.skip(length)
	r.end = s.off
	return r
}

// expand appends to dst the name at off, with its pointers followed.
func (s *scanner) expand(dst []byte, off int) []byte {
	for range maxPointers {
		part := scanner{msg: s.msg, off: off}
		compressed := part.skipName()
		end := part.off
		if compressed {
			end -= 2
		}
		if part.broken || len(dst)+end-off > maxName {
			break
		}
		dst = append(dst, s.msg[off:end]...)
		if !compressed {
			return dst
		}
		off = int(binary.BigEndian.Uint16(s.msg[end:]) &^ pointerBits)
	}
	s.broken = true
	return append(dst[:0], 0)
}

// The fields that an OPT record keeps in place of a TTL (RFC 6891 section 6.1.3).
func (r record) isOPT() bool       { return r.kind == dns.TypeOPT }
func (r record) upperRcode() Rcode { return Rcode(r.ttl>>24) << 4 }
func (r record) version() uint8    { return uint8(r.ttl >> 16) }
func (r record) wantsDNSSEC() bool { return r.ttl&flagDO != 0 }

// A nameBuffer holds the text of one name taken from a message.
type nameBuffer [policy.MaxNameText]byte

// read converts an uncompressed name that the caller has checked. It does not
// allocate: the result changes at b's next use, unless it is cloned.
func (b *nameBuffer) read(labels []byte) policy.Name {
	text := policy.AppendWireName(b[:0], labels)
	name, _ := policy.NameFromText(unsafe.String(&text[0], len(text))) // canonical text always reads
	return name
}
