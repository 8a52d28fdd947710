package edit

import (
	"fmt"
	"sort"
	"strings"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// maxDetails keeps the summary of a large edit fit for one log record.
const maxDetails = 20

// Changes says what an edit did.
type Changes struct {
	Added   int      `json:"added"`
	Removed int      `json:"removed"`
	Changed int      `json:"changed"`
	Moved   int      `json:"moved"`
	Default bool     `json:"default"`
	Details []string `json:"details,omitempty"` // the first few, a phrase each
}

func (c Changes) count() int {
	n := c.Added + c.Removed + c.Changed + c.Moved
	if c.Default {
		n++
	}
	return n
}

// IsZero reports whether the edit changed nothing.
func (c Changes) IsZero() bool { return c.count() == 0 }

// String returns the changes on one line.
func (c Changes) String() string {
	if c.IsZero() {
		return "no change"
	}
	text := strings.Join(c.Details, "; ")
	if more := c.count() - len(c.Details); more > 0 {
		text += fmt.Sprintf("; and %d more (in all %d added, %d removed, %d changed, %d moved)", more, c.Added, c.Removed, c.Changed, c.Moved)
	}
	return text
}

func (c *Changes) detail(format string, args ...any) {
	if len(c.Details) < maxDetails {
		c.Details = append(c.Details, fmt.Sprintf(format, args...))
	}
}

// changes compares the plan with p, the policy that it starts from.
func (to *plan) changes(p *policy.Policy) (c Changes) {
	if old, wanted := defaultLine(p.Default()), defaultLine(to.action, to.private); old != wanted {
		c.Default = true
		c.detail("changed %s to %s", old, wanted)
	}
	for number, kept := range to.kept(p.Len()) {
		if number > 0 && !kept {
			c.Removed++
			c.detail("removed rule %d: %s", number, p.Rule(number))
		}
	}
	unmoved := to.unmoved()
	for i, s := range to.slots {
		switch {
		case s.origin == 0:
			c.Added++
			c.detail("added rule %d: %s", i+1, s.rule)
		case s.rule == nil:
		case s.rule.String() == p.Rule(s.origin).String():
			c.Changed++
			c.detail("changed the comment of rule %d: %s", i+1, s.rule)
		default:
			c.Changed++
			c.detail("changed rule %d from %s to %s", i+1, p.Rule(s.origin), s.rule)
		}
		if s.origin != 0 && !unmoved[i] {
			c.Moved++
			c.detail("moved rule %d to %d: %s", s.origin, i+1, p.Rule(s.origin))
		}
	}
	return c
}

// unmoved marks the most slots that are still in their old order: a longest
// increasing subsequence. The others count as moved.
func (to *plan) unmoved() []bool {
	ends := make([]int32, 0, len(to.slots)) // by length, less one: the slot that ends the best such run
	previous := make([]int32, len(to.slots))
	for i, s := range to.slots {
		if s.origin == 0 {
			continue
		}
		length := sort.Search(len(ends), func(k int) bool { return to.slots[ends[k]].origin > s.origin })
		previous[i] = -1
		if length > 0 {
			previous[i] = ends[length-1]
		}
		if length == len(ends) {
			ends = append(ends, 0)
		}
		ends[length] = int32(i)
	}
	unmoved := make([]bool, len(to.slots))
	if len(ends) > 0 {
		for i := ends[len(ends)-1]; i >= 0; i = previous[i] {
			unmoved[i] = true
		}
	}
	return unmoved
}
