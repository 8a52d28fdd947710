package wire

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/miekg/dns"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// A packer lays out an Answer's records in wire format for a reply, compressed against the
// question and each other.
type packer struct {
	asked policy.Name
	msg   []byte         // a reply with a blank header; empty until there is a record
	start int            // of the records in msg
	names map[string]int // the offsets in msg that a pointer can name
	spans []span
	owner uint16 // the offset of the last CNAME's target, or else of the question
	err   error
}

func (p *packer) reset(asked policy.Name) {
	p.asked, p.msg, p.spans, p.owner, p.err = asked, p.msg[:0], p.spans[:0], headerSize, nil
}

// begin writes the question. Most answers hold only addresses, and never need it.
func (p *packer) begin() {
	if len(p.msg) > 0 {
		return
	}
	if p.names == nil || len(p.names) > 64 { // clearing a large map is slow, and it never shrinks
		p.names = map[string]int{}
	}
	clear(p.names)
	p.msg = append(p.msg, make([]byte, headerSize)...)
	p.name(p.asked)
	p.msg = append(p.msg, 0, 0, 0, 0)
	p.start = len(p.msg)
}

// cname adds the next CNAME of the chain.
func (p *packer) cname(target policy.Name) {
	p.begin()
	p.msg = appendUint16s(p.msg, pointerBits|p.owner, dns.TypeCNAME, dns.ClassINET, 0, 0, 0)
	data := len(p.msg)
	p.owner = uint16(p.name(target))
	binary.BigEndian.PutUint16(p.msg[data-2:], uint16(len(p.msg)-data))
	p.endRecord(data)
}

func (p *packer) record(rr dns.RR) {
	p.begin()
	p.write(dns.Len(rr), func(msg []byte, off int) (int, error) { return dns.PackRR(rr, msg, off, p.names, true) })
	p.endRecord(len(p.msg) - int(rr.Header().Rdlength))
}

func (p *packer) endRecord(data int) {
	p.spans = append(p.spans, span{ttl: data - 6 - p.start, end: len(p.msg) - p.start})
}

// name writes a name, and returns the offset at which to point to it.
func (p *packer) name(name policy.Name) int {
	text := dns.Fqdn(name.String())
	p.write(maxName, func(msg []byte, off int) (int, error) { return dns.PackDomainName(text, msg, off, p.names, true) })
	return p.names[text]
}

// write has pack append up to size bytes. Compressed names can expand, hence the limit.
func (p *packer) write(size int, pack func(msg []byte, off int) (int, error)) {
	room := slices.Grow(p.msg, size+1)
	if end, err := pack(room[:min(cap(room), MaxMessage)], len(p.msg)); err != nil {
		p.err = err
	} else {
		p.msg = room[:end]
	}
}

// finish copies the records into a.
func (p *packer) finish(a *Answer) {
	a.owner = p.owner
	if len(p.spans) > 0 {
		a.packed, a.spans = bytes.Clone(p.msg[p.start:]), slices.Clone(p.spans)
	}
}
