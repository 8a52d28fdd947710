package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/hedgerow-dns/hedgerow/policy/internal/textfile"
)

// policyKey is the one key in a clients file that is not a label.
const policyKey = "policy"

// A ClientEntry is one line of a clients file.
type ClientEntry struct {
	Prefix  netip.Prefix
	Labels  Labels
	Policy  string // the path as written, or "" for the main policy
	Comment string
	Line    int
}

// ParseClients reads a clients file. It does not open the policies that the file
// names. An invalid file gives a [*SyntaxError].
func ParseClients(file string, data []byte) ([]ClientEntry, error) {
	entries, _, err := ReadClients(file, bytes.NewReader(data))
	return entries, err
}

// LoadClients is [ParseClients] for the file at path.
func LoadClients(path string) ([]ClientEntry, error) {
	f, _, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	entries, _, err := ReadClients(path, f)
	return entries, err
}

// ReadClients is [ParseClients] for the file in r. It also reports whether the
// file is blank: it has neither entries nor comments.
func ReadClients(file string, r io.Reader) (entries []ClientEntry, blank bool, err error) {
	blank = true
	lines := map[netip.Prefix]int{}
	err = eachLine(file, r, func(line int, text string) error {
		text = textfile.Trim(text)
		if hidesLine(text, func(word string) bool { _, err := ParsePrefix(word); return err == nil }) {
			return errHiddenLine
		}
		blank = blank && text == ""
		if text == "" || text[0] == '#' {
			return nil
		}
		entry := ClientEntry{Line: line}
		if err := entry.parse(strings.Clone(text)); err != nil {
			return err
		}
		if first, ok := lines[entry.Prefix]; ok {
			return fmt.Errorf("%s is already on line %d: keep one", entry.address(), first)
		}
		if len(entries) == MaxRules {
			return errTooMany
		}
		lines[entry.Prefix], entries = line, append(entries, entry)
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	return entries, blank, nil
}

// ParseRange reads an address or a CIDR range. IPv4-mapped forms become IPv4.
func ParseRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil && addr.Zone() == "" {
		prefix, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%q is not an address (10.0.3.7) or a range (10.0.4.0/24)", text)
	}
	if prefix.Masked().Addr().Is4In6() {
		const mappedBits = 96
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix, nil
}

// ParsePrefix is [ParseRange] for a client's identity. It refuses 10.0.3.7/24,
// which could give one sandbox's labels to all its neighbours.
func ParsePrefix(text string) (netip.Prefix, error) {
	prefix, err := ParseRange(text)
	if err == nil && prefix != prefix.Masked() {
		return netip.Prefix{}, fmt.Errorf("%s is ambiguous: write %s for the range, or %s for the one address", text, prefix.Masked(), prefix.Addr())
	}
	return prefix, err
}

func (e *ClientEntry) parse(text string) (err error) {
	code, _, _ := strings.Cut(text, "#")
	address, _ := textfile.CutField(code)
	if e.Prefix, err = ParsePrefix(address); err != nil {
		return err
	}
	for text = textfile.Trim(text[len(address):]); text != "" && text[0] != '#'; text = textfile.Trim(text) {
		var label Label
		if label, text, err = cutLabel(text); err != nil {
			return err
		}
		switch {
		case !isWord(label.Key, policyKey):
			e.Labels = append(e.Labels, label)
		case e.Policy != "":
			return errors.New("policy is given twice: keep one")
		default:
			e.Policy = label.Value
		}
	}
	e.Comment = textfile.Trim(strings.TrimPrefix(text, "#"))
	return e.Validate()
}

// cutLabel reads KEY=VALUE or KEY="VALUE" from the start of text.
func cutLabel(text string) (label Label, rest string, err error) {
	field, rest := textfile.CutField(text)
	key, value, ok := strings.Cut(field, "=")
	switch {
	case !ok:
		return label, "", fmt.Errorf(`%q is not a label: write KEY=VALUE, or KEY="VALUE" if it has spaces`, field)
	case strings.HasPrefix(value, `"`):
		if value, rest, ok = cutQuoted(text[len(key)+len(`="`):]); !ok {
			return label, "", fmt.Errorf("the value of %q needs a closing double quote, then a space or the end of the line", key)
		}
	case isAmbiguous(value):
		return label, "", fmt.Errorf("%q is ambiguous: put the value in straight double quotes, and only spaces between labels and before a comment", field)
	}
	label = Label{key, value}
	return label, rest, label.Validate()
}

// isAmbiguous reports whether a bare value holds what may be meant as syntax.
func isAmbiguous(value string) bool {
	return strings.ContainsAny(value, `"#“”`) || strings.Trim(value, ",;'‘’") != value ||
		strings.Contains(value, "=") && strings.ContainsAny(value, ",;")
}

// cutQuoted reads up to a closing quote. Only \" and \\ are escapes, so that
// "CORP\alice" means what it shows.
func cutQuoted(text string) (value, rest string, ok bool) {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			rest = text[i+1:]
			return b.String(), rest, rest == "" || rest[0] == '#' || strings.IndexFunc(rest, textfile.IsSpace) == 0
		}
		if strings.HasPrefix(text[i:], `\"`) || strings.HasPrefix(text[i:], `\\`) {
			i++
		}
		b.WriteByte(text[i])
	}
	return "", "", false
}

// Validate checks that a clients file can hold the entry's range, labels and policy.
func (e ClientEntry) Validate() error {
	if !e.Prefix.IsValid() || e.Prefix != e.Prefix.Masked() || e.Prefix.Addr().Is4In6() {
		return fmt.Errorf("%s is not an address or a range", e.Prefix)
	}
	if strings.ContainsFunc(e.Policy, unicode.IsControl) {
		return fmt.Errorf("the policy's path holds a control character: %q", e.Policy)
	}
	for i, label := range e.Labels {
		switch err := label.Validate(); {
		case err != nil:
			return err
		case isWord(label.Key, policyKey):
			return errors.New("policy cannot be a label: it names the client's policy file")
		case strings.ContainsAny(label.Value, "\r\n"):
			return fmt.Errorf("the value of label %s holds a line break", label.Key)
		case e.Labels[:i].Get(label.Key) != "":
			return fmt.Errorf("label %s is given twice: keep one", label.Key)
		}
	}
	return nil
}

// PolicyPath returns the path of the entry's policy, given that of its clients
// file, or "" if it has the main policy.
func (e ClientEntry) PolicyPath(clientsFile string) string {
	if e.Policy == "" || filepath.IsAbs(e.Policy) {
		return e.Policy
	}
	return filepath.Join(filepath.Dir(clientsFile), e.Policy)
}

// String returns the entry as a line of a clients file, without its comment.
func (e ClientEntry) String() string {
	fields := []string{e.address()}
	for _, label := range e.Labels {
		fields = append(fields, label.Key+"="+quoteValue(label.Value))
	}
	if e.Policy != "" {
		fields = append(fields, policyKey+"="+quoteValue(e.Policy))
	}
	return strings.Join(fields, " ")
}

func (e ClientEntry) address() string {
	if e.Prefix.IsSingleIP() {
		return e.Prefix.Addr().String()
	}
	return e.Prefix.String()
}

func quoteValue(value string) string {
	if !isAmbiguous(value) && !strings.ContainsFunc(value, textfile.IsSpace) {
		return value
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}
