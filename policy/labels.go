package policy

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Label is one fact about who a client is, such as user=u-12.
type Label struct{ Key, Value string }

// ParseLabel reads KEY=VALUE. The value is taken as it is.
func ParseLabel(text string) (Label, error) {
	key, value, ok := strings.Cut(text, "=")
	if !ok {
		return Label{}, fmt.Errorf("%q is not a label: write KEY=VALUE", text)
	}
	label := Label{key, value}
	return label, label.Validate()
}

// Validate checks that the key is made of letters, digits and "_-./", and that
// the value is UTF-8 and not empty.
func (l Label) Validate() error {
	odd := func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune("_-./", r)
	}
	switch {
	case l.Key == "" || strings.ContainsFunc(l.Key, odd):
		return fmt.Errorf("%q is not a label key: use letters, digits and _-./", l.Key)
	case l.Value == "":
		return fmt.Errorf("label %s has no value", l.Key)
	case !utf8.ValidString(l.Value):
		return fmt.Errorf("the value of label %s is not UTF-8: %q", l.Key, l.Value)
	}
	return nil
}

// String returns KEY=VALUE.
func (l Label) String() string { return l.Key + "=" + l.Value }

// Labels identify a client. Each key appears once.
type Labels []Label

// Get returns the value for key, or "" if there is none.
func (ls Labels) Get(key string) string {
	for _, l := range ls {
		if l.Key == key {
			return l.Value
		}
	}
	return ""
}

// Equal reports whether both hold the same labels, in any order.
func (ls Labels) Equal(other Labels) bool {
	return len(ls) == len(other) &&
		!slices.ContainsFunc(ls, func(l Label) bool { return !slices.Contains(other, l) })
}

// With returns ls and more together. Where both have a key, more wins.
func (ls Labels) With(more Labels) Labels {
	for _, l := range more {
		ls = append(slices.DeleteFunc(slices.Clone(ls), func(old Label) bool { return old.Key == l.Key }), l)
	}
	return ls
}
