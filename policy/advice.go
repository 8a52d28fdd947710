package policy

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// The errors here are for lines that the parser has refused. Where it is clear
// what was meant, they give the line to write instead.

// adviseOnAction explains a line whose first word is not a keyword.
func adviseOnAction(words []string) error {
	first := words[0]
	if addr, err := netip.ParseAddr(first); err == nil && len(words) > 1 {
		action := Allow
		if addr.IsUnspecified() || addr.IsLoopback() {
			action = Block
		}
		return fmt.Errorf("this is a line of a hosts file%s", suggestRules(action, inferAll(words[1:]), nil))
	}
	if len(words) > 1 && actionOf(words[1]) != 0 {
		return fmt.Errorf("the action comes first%s", suggestRules(actionOf(words[1]), inferAll(words[:1]), words[2:]))
	}
	if action := actionOf(strings.TrimRight(first, ":,=")); action != 0 {
		return fmt.Errorf("%q is not an action%s", first, suggestRules(action, inferAll(words[1:]), nil))
	}
	if len(words) > 1 && !strings.ContainsAny(first, ".,") {
		return fmt.Errorf("%q is not an action: a line starts with allow, block or default", first)
	}
	if patterns := inferAll(words); patterns != nil {
		return fmt.Errorf("%q has no action%s, or the same with block", first, suggestRules(Allow, patterns, nil))
	}
	return fmt.Errorf("%q has no action, and is not a name: %w", first, ErrPattern)
}

// adviseOnPattern explains a rule whose first word after the action is not a pattern.
func adviseOnPattern(action Action, words []string) error {
	if len(words) == 0 {
		return fmt.Errorf("%w, and none follows %s", ErrPattern, action)
	}
	var names, options []string
	for i, word := range words {
		if key, _, _ := strings.Cut(word, "="); i > 0 && (isWord(key, "private") || isWord(key, "local") || isWord(key, "until")) {
			options = append(options, word)
		} else {
			names = append(names, word)
		}
	}
	advice := suggestRules(action, inferAll(names), options)
	if words[0] == "*" {
		advice = fmt.Sprintf(`; for every host, write "default %s"`, action)
	}
	return fmt.Errorf("%w, not %q%s", ErrPattern, words[0], advice)
}

// adviseOnOption explains a word after the pattern that is not an option.
func adviseOnOption(action Action, pattern Pattern, word string) error {
	if more, _ := InferPatterns(word); more != nil && strings.Contains(word, ".") {
		return fmt.Errorf("a rule has one pattern%s", suggestRules(action, append([]Pattern{pattern}, more...), nil))
	}
	return fmt.Errorf("unknown option %q: the options are private, local and until=TIME, and a comment starts with #", word)
}

// inferAll returns the patterns in a list of words, or nil unless each is clear.
func inferAll(words []string) (all []Pattern) {
	for word := range strings.FieldsFuncSeq(strings.Join(words, ","), func(r rune) bool { return r == ',' || r == ';' }) {
		patterns, _ := InferPatterns(word)
		if patterns == nil {
			return nil
		}
		all = append(all, patterns...)
	}
	return all
}

// suggestRules spells out the rules to write, or returns "" if there are none.
func suggestRules(action Action, patterns []Pattern, options []string) string {
	if patterns == nil {
		return ""
	}
	lines := make([]string, len(patterns))
	for i, pattern := range patterns {
		lines[i] = strconv.Quote(strings.Join(append([]string{action.String(), pattern.text}, options...), " "))
	}
	return "; write " + strings.Join(lines, " and ")
}
