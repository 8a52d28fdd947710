package enforce

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

// maxNameSize is the kernel's IFNAMSIZ, less the final NUL.
const maxNameSize = 15

// Interfaces are patterns that [ParseInterface] has accepted.
type Interfaces []string

// ParseInterface checks an interface's name, or a prefix that ends in *.
func ParseInterface(pattern string) (string, error) {
	name := strings.TrimSuffix(pattern, "*")
	switch {
	case name == "" || strings.ContainsAny(name, "*?[/:") || strings.HasSuffix(name, "+"):
		return "", errors.New("must be an interface (br0) or a prefix with one final * (tap*)")
	case strings.ContainsFunc(name, func(r rune) bool { return r == ',' || unicode.IsSpace(r) || unicode.IsControl(r) }):
		return "", errors.New("must be one interface; repeat the flag for more")
	case len(name) > maxNameSize:
		return "", errors.New("an interface's name has at most 15 bytes; 'ip link' lists them")
	}
	return pattern, nil
}

// Match reports whether an interface is enforced.
func (in Interfaces) Match(name string) bool {
	return slices.ContainsFunc(in, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return name == pattern || wild && strings.HasPrefix(name, prefix)
	})
}

func (in Interfaces) String() string { return strings.Join(in, ", ") }
