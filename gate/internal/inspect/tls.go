package inspect

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"slices"
)

// Numbers from RFC 8446, appendix B.
const (
	recordHeaderLen        = 5
	recordChangeCipherSpec = 20
	recordAlert            = 21
	recordHandshake        = 22
	recordData             = 23

	handshakeHeaderLen    = 4
	typeClientHello       = 1
	typeServerHello       = 2
	typeCertificate       = 11
	typeClientKeyExchange = 16

	extensionECH  = 0xfe0d
	extensionESNI = 0xffce // the draft that ECH replaced
)

// AccessDenied is a TLS record that holds the fatal alert access_denied.
const AccessDenied = "\x15\x03\x03\x00\x02\x02\x31"

func recordLength(header []byte) int { return int(binary.BigEndian.Uint16(header[3:])) }

// A Hello is a TLS ClientHello. The zero value is ready to parse one.
type Hello struct {
	// ServerName is empty if the client sent none. With Encrypted Client Hello
	// it is the outer name: browsers send a decoy of that extension on every
	// connection, and by design nobody on the path can tell the two apart.
	ServerName string

	scanned int    // bytes of whole records
	payload int    // bytes of handshake in them
	header  []byte // the first handshakeHeaderLen of those
}

// Parse returns the length of the records that hold the hello.
func (h *Hello) Parse(data []byte) (int, error) {
	for len(data) >= h.scanned+recordHeaderLen {
		record := data[h.scanned:]
		length := recordLength(record)
		if record[0] != recordHandshake || length == 0 {
			return 0, Fault("another TLS record comes before the end of the ClientHello")
		}
		if len(record) < recordHeaderLen+length {
			break
		}
		h.header = append(h.header, record[recordHeaderLen:][:min(length, handshakeHeaderLen-len(h.header))]...)
		h.scanned += recordHeaderLen + length
		h.payload += length
		if h.payload < handshakeHeaderLen {
			continue
		}
		switch whole := handshakeHeaderLen + int(binary.BigEndian.Uint32(h.header)&0xffffff); {
		case h.payload > whole:
			return 0, Fault("a second message shares a record with the ClientHello")
		case h.payload == whole:
			return h.scanned, h.readName(data[:h.scanned])
		}
	}
	return 0, nil
}

// readName starts a handshake on the records and abandons it once the hello is parsed.
func (h *Hello) readName(records []byte) error {
	var hello *tls.ClientHelloInfo
	config := &tls.Config{GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
		hello = info
		return nil, errors.ErrUnsupported
	}}
	_ = tls.Server(recording{records: bytes.NewReader(records)}, config).Handshake()
	switch {
	case hello == nil:
		return Fault("the TLS ClientHello is malformed")
	case slices.Contains(hello.Extensions, extensionESNI),
		slices.Contains(hello.Extensions, extensionECH) && hello.ServerName == "":
		return Tunnel("the TLS server name is encrypted")
	}
	h.ServerName = hello.ServerName
	return nil
}

// A recording is a connection that plays bytes back and drops what it is sent.
type recording struct {
	net.Conn
	records *bytes.Reader
}

func (r recording) Read(p []byte) (int, error) { return r.records.Read(p) }
func (recording) Write(p []byte) (int, error)  { return len(p), nil }

// A Record is the start of a TLS record that follows the ClientHello.
type Record struct {
	Length    int  // with its header
	Handshake bool // it holds handshake messages
	Exchange  bool // it begins the client's key exchange of TLS 1.2, where no hello can follow
}

// Parse returns the length of the part that it needs to see.
func (r *Record) Parse(data []byte) (int, error) {
	if len(data) < recordHeaderLen {
		return 0, nil
	}
	r.Length, r.Handshake = recordHeaderLen+recordLength(data), data[0] == recordHandshake
	switch {
	case data[0] < recordChangeCipherSpec || data[0] > recordData:
		return 0, Fault("what follows the ClientHello is not TLS")
	case !r.Handshake || r.Length == recordHeaderLen:
		return recordHeaderLen, nil
	case len(data) == recordHeaderLen:
		return 0, nil
	}
	r.Exchange = data[recordHeaderLen] == typeCertificate || data[recordHeaderLen] == typeClientKeyExchange
	return recordHeaderLen + 1, nil
}

// An Answer is the start of a server's reply to a ClientHello.
type Answer struct {
	// Neither is set if the reply is not plainly one or the other.
	Final bool // a ServerHello: the server will read no second ClientHello
	Retry bool // a HelloRetryRequest: it waits for one
}

// Parse returns the length of the part that it needs to see.
func (a *Answer) Parse(data []byte) (int, error) {
	const (
		random = recordHeaderLen + handshakeHeaderLen + 2
		end    = random + sha256.Size
	)
	switch {
	case len(data) > 0 && data[0] != recordHandshake,
		len(data) > recordHeaderLen && (data[recordHeaderLen] != typeServerHello || recordHeaderLen+recordLength(data) < end):
		return 1, nil
	case len(data) < end:
		return 0, nil
	}
	// RFC 8446, section 4.1.3.
	a.Retry = [sha256.Size]byte(data[random:end]) == sha256.Sum256([]byte("HelloRetryRequest"))
	a.Final = !a.Retry
	return end, nil
}
