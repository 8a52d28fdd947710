package audit

import (
	"slices"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// Stats counts what a [Log] has done since it was opened.
type Stats struct {
	Records   []Count // written records; pairs that have not occurred are left out
	Failures  uint64  // commits that failed
	Lost      uint64  // records in those commits
	Rotations uint64  // by this process
}

// A Count is the number of written records of one kind and action.
type Count struct {
	Kind   Kind
	Action policy.Action
	N      uint64
}

// recordCounts is indexed by position in Kinds, then by action. The last row is
// for kinds that an embedding program defines.
type recordCounts [kindCount + 1][3]uint64

func (c *recordCounts) add(r *Record) {
	kinds := Kinds()
	row := slices.Index(kinds[:], r.Kind)
	if row < 0 {
		row = kindCount
	}
	c[row][min(r.Action, 2)]++
}

func (c *recordCounts) merge(other *recordCounts) {
	for row := range c {
		for action := range c[row] {
			c[row][action] += other[row][action]
		}
	}
}

func (c *recordCounts) counts() (counts []Count) {
	kinds := Kinds()
	for row, kind := range append(kinds[:], "other") {
		for action, n := range c[row] {
			if n > 0 {
				counts = append(counts, Count{kind, policy.Action(action), n})
			}
		}
	}
	return counts
}
