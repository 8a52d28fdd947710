package audit

import (
	"bytes"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/hedgerow-dns/hedgerow/policy"
)

const (
	// timeLayout has a fixed width, so that times sort as text.
	timeLayout = "2006-01-02T15:04:05.000000Z"

	// maxText cuts free text, such as the errors of a refused policy, so that
	// even fully escaped it cannot push a record over MaxLine.
	maxText = 8 << 10

	// unsilenced is above every level that zerolog's global setting can take.
	unsilenced = zerolog.Disabled + 1
)

// An encoder appends records to lines.
//
// Keys, numbers, addresses and plain words are their own JSON, and are copied.
// All other text goes through zerolog. An event for the whole record would scan
// every key and value, which costs as much as the rest of answering a query.
type encoder struct {
	lines []byte

	second int64  // the second that stamp spells
	stamp  []byte // only the fraction changes within a second
}

// encode writes the fields that are not empty, in the order that scanner.scan expects them.
func (enc *encoder) encode(r *Record) {
	enc.raw(`{"v":1,"time":"`)
	enc.lines = append(append(enc.lines, enc.time(r.Time)...), '"')
	enc.text(`,"kind":`, string(r.Kind))
	enc.text(`,"action":`, r.Action.String())
	if !r.Domain.IsZero() {
		enc.raw(`,"domain":`)
		enc.name(r.Domain)
	}
	enc.text(`,"type":`, r.Type)
	enc.address(`,"client":`, r.Client)
	enc.labels(r.Labels)

	enc.text(`,"reason":`, string(r.Reason))
	enc.number(`,"rule":`, int64(r.Rule))
	if !r.Pattern.IsZero() {
		enc.raw(`,"pattern":`)
		enc.plain(r.Pattern.String())
	}
	if r.WouldBlock {
		enc.raw(`,"would_block":true`)
	}
	enc.text(`,"policy":`, r.Policy)

	enc.text(`,"policy_file":`, cut(r.PolicyFile))
	enc.text(`,"rcode":`, r.Rcode)
	encodeList(enc, `,"answers":[`, r.Answers, (*encoder).addr)
	encodeList(enc, `,"removed":[`, r.Removed, (*encoder).addr)
	encodeList(enc, `,"chain":[`, r.Chain, (*encoder).name)

	if r.Scope != policy.Public {
		enc.text(`,"scope":`, r.Scope.String())
	}
	enc.address(`,"address":`, r.Address)
	enc.number(`,"port":`, int64(r.Port))
	enc.text(`,"protocol":`, r.Protocol)
	enc.number(`,"sent":`, r.Sent)
	enc.number(`,"received":`, r.Received)
	enc.number(`,"count":`, int64(r.Count))
	enc.text(`,"file":`, cut(r.File))
	enc.text(`,"message":`, cut(r.Message))
	enc.text(`,"error":`, cut(r.Error))
	enc.raw("}\n")
}

// time returns the text of t, which is valid until the next call.
func (enc *encoder) time(t time.Time) []byte {
	if t.IsZero() {
		t = time.Now()
	}
	if second := t.Unix(); second != enc.second || enc.stamp == nil {
		enc.second = second
		enc.stamp = t.UTC().AppendFormat(enc.stamp[:0], timeLayout)
	}
	fraction := enc.stamp[len(enc.stamp)-len("000000Z"):][:6]
	micros := uint32(t.Nanosecond()) / 1000
	for i := 5; i >= 0; i-- {
		fraction[i] = '0' + byte(micros%10)
		micros /= 10
	}
	return enc.stamp
}

func cut(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

func (enc *encoder) raw(json string) { enc.lines = append(enc.lines, json...) }

func (enc *encoder) text(key, value string) {
	if value != "" {
		enc.raw(key)
		enc.quote(value)
	}
}

func (enc *encoder) number(key string, value int64) {
	if value != 0 {
		enc.lines = strconv.AppendInt(append(enc.lines, key...), value, 10)
	}
}

func (enc *encoder) address(key string, addr netip.Addr) {
	if addr.IsValid() {
		enc.raw(key)
		enc.addr(addr)
	}
}

func encodeList[T any](enc *encoder, key string, values []T, encode func(*encoder, T)) {
	if len(values) == 0 {
		return
	}
	enc.raw(key)
	for _, v := range values {
		encode(enc, v)
		enc.raw(",")
	}
	enc.lines[len(enc.lines)-1] = ']'
}

func (enc *encoder) labels(labels policy.Labels) {
	if len(labels) == 0 {
		return
	}
	enc.raw(`,"labels":{`)
	for _, l := range labels {
		enc.quote(l.Key)
		enc.raw(":")
		enc.quote(l.Value)
		enc.raw(",")
	}
	enc.lines[len(enc.lines)-1] = '}'
}

// addr leaves out the zone, the only part that could need escaping.
func (enc *encoder) addr(addr netip.Addr) {
	enc.lines = append(addr.WithZone("").AppendTo(append(enc.lines, '"')), '"')
}

func (enc *encoder) name(name policy.Name) {
	if name.Valid() {
		enc.plain(name.String())
	} else {
		enc.quote(name.String())
	}
}

// plain appends text that is known to need no escaping.
func (enc *encoder) plain(text string) {
	enc.lines = append(append(append(enc.lines, '"'), text...), '"')
}

func (enc *encoder) quote(text string) {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			enc.escape(text)
			return
		}
	}
	enc.plain(text)
}

// escape has zerolog write an event whose last value is text, and keeps that
// value. A program that switches zerolog off must not stop the audit, hence the level.
func (enc *encoder) escape(text string) {
	logger := zerolog.New(enc)
	logger.WithLevel(unsilenced).Str("text", text).Send()
}

func (enc *encoder) Write(event []byte) (int, error) {
	_, value, _ := bytes.Cut(event, []byte(`"text":`))
	enc.lines = append(enc.lines, bytes.TrimSuffix(value, []byte("}\n"))...)
	return len(event), nil
}

// WriteLevel spares zerolog a wrapper around Write.
func (enc *encoder) WriteLevel(_ zerolog.Level, event []byte) (int, error) { return enc.Write(event) }
