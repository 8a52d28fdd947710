package wire

import (
	"unsafe"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// A nameBuffer holds the text of one name taken from a message.
type nameBuffer [policy.MaxNameText]byte

// read converts an uncompressed name that the caller has checked. It does not
// allocate: the result changes at b's next use, unless it is cloned.
func (b *nameBuffer) read(labels []byte) policy.Name {
	text := policy.AppendWireName(b[:0], labels)
	name, _ := policy.NameFromText(unsafe.String(&text[0], len(text))) // canonical text always reads
	return name
}
