package policy

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/net/idna"
)

// The limits of RFC 1035 section 2.3.4, as they apply to text with no final dot.
const (
	maxLabelLength = 63
	maxNameLength  = 253
	escapeLength   = len(`\DDD`)
)

// A Name is a host name in canonical form: lower case, with no trailing dot.
// A byte other than a letter, digit, '-' or '_' is written \DDD, so a dot is
// always a boundary between labels. The root is ".". Names are comparable, and
// the zero Name stands for no name.
type Name struct{ text string }

// ParseName reads a host name as people and protocols write it: in any letter
// case, with an optional trailing dot, in Unicode or punycode. An IP address
// is an error.
func ParseName(text string) (Name, error) {
	if isHost(text) {
		return Name{text}, nil
	}
	host := canonical(text)
	if !isHost(host) {
		return Name{}, fmt.Errorf("%q is not a host name", text)
	}
	return Name{host}, nil
}

// String returns the canonical text.
func (n Name) String() string { return n.text }

// IsZero reports whether n stands for no name.
func (n Name) IsZero() bool { return n.text == "" }

// Valid reports whether n is a name and holds no odd byte.
func (n Name) Valid() bool { return n.text != "" && strings.IndexByte(n.text, '\\') < 0 }

// Clone returns a copy that shares no memory with the text that n was read from.
func (n Name) Clone() Name { return Name{strings.Clone(n.text)} }

// MarshalText returns the canonical text.
func (n Name) MarshalText() ([]byte, error) { return []byte(n.text), nil }

// UnmarshalText is [NameFromText].
func (n *Name) UnmarshalText(text []byte) (err error) {
	*n, err = NameFromText(string(text))
	return err
}

// NameFromText reads whatever [Name.String] returns, which includes names that
// only a DNS message can carry, and whatever [ParseName] reads. It does not
// allocate for the first.
func NameFromText(text string) (Name, error) {
	if text == "" || text == "." || isEscapedName(text) {
		return Name{text}, nil
	}
	return ParseName(text)
}

// MaxNameText is the most bytes that [AppendWireName] appends.
const MaxNameText = escapeLength * (maxNameLength + 1)

// AppendWireName appends the canonical text of a name in DNS wire format, which
// the caller has checked and uncompressed.
func AppendWireName(text, labels []byte) []byte {
	if len(labels) == 0 || labels[0] == 0 {
		return append(text, '.')
	}
	for len(labels) > 0 && labels[0] != 0 {
		end := 1 + int(labels[0])
		for _, c := range labels[1:end] {
			if lower := labelBytes[c]; lower != 0 {
				text = append(text, lower)
			} else {
				text = append(text, '\\', '0'+c/100, '0'+c/10%10, '0'+c%10)
			}
		}
		text = append(text, '.')
		labels = labels[end:]
	}
	return text[:len(text)-1]
}

// unsafeString views b as a string, which is good until b is next written.
func unsafeString(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b)) //nolint:gosec // Each caller bounds the view's life.
}

// labelBytes maps each byte that a label may hold to lower case, and others to 0.
var labelBytes = func() (table [256]byte) {
	for _, c := range []byte("abcdefghijklmnopqrstuvwxyz0123456789-_") {
		table[c] = c
	}
	for c := byte('A'); c <= 'Z'; c++ {
		table[c] = c + 'a' - 'A'
	}
	return table
}()

// unicodeNames is looser than idna.Lookup, which refuses names in real use such
// as _x and r3---sn-x. The result goes through isHost.
var unicodeNames = idna.New(idna.MapForLookup(), idna.StrictDomainName(false),
	idna.CheckHyphens(false), idna.BidiRule())

// canonical folds case, Unicode and one trailing dot. It checks nothing, but
// returns "" for Unicode that has no punycode form.
func canonical(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		// Punycode takes quadratic time, and no real name comes near this length.
		if len(text) > MaxLineLength || !utf8.ValidString(text) {
			return ""
		}
		var err error
		if text, err = unicodeNames.ToASCII(text); err != nil {
			return ""
		}
	}
	return strings.TrimSuffix(strings.ToLower(text), ".")
}

// isHost reports whether text is a valid host name in canonical form.
func isHost(text string) bool {
	start := 0
	for i := range len(text) {
		if c := text[i]; labelBytes[c] != c || c == 0 {
			if c != '.' || !isLabelLength(i-start) {
				return false
			}
			start = i + 1
		}
	}
	return len(text) <= maxNameLength && isLabelLength(len(text)-start) && !isNumber(text[start:])
}

func isLabelLength(n int) bool { return n > 0 && n <= maxLabelLength }

// isNumber recognises the last label of every form that inet_aton takes for an
// address, such as 127.1 and 0x7f000001.
func isNumber(label string) bool {
	if label[0] < '0' || label[0] > '9' {
		return false
	}
	if hex, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

// isEscapedName reports whether [AppendWireName] could have written text.
func isEscapedName(text string) bool {
	length, label := 0, 0
	for i := 0; i < len(text); i++ {
		length++
		label++
		switch c := text[i]; {
		case c != 0 && labelBytes[c] == c:
		case c == '.' && isLabelLength(label-1):
			label = 0
		case c == '\\' && i+escapeLength <= len(text):
			odd, err := strconv.ParseUint(text[i+1:i+escapeLength], 10, 8)
			if err != nil || labelBytes[odd] != 0 {
				return false
			}
			i += escapeLength - 1
		default:
			return false
		}
	}
	return length <= maxNameLength && isLabelLength(label)
}
