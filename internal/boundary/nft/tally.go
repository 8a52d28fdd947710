package nft

import "net/netip"

// These bound the lines of one tally. They hold for each source and interface
// apart, so that a flood from one sandbox hides nothing of another's.
const (
	linesPerSource    = 16
	linesPerInterface = 256
)

// A tally adds up refusals. Its zero value is empty.
type tally struct {
	lines       []Refusal
	index       map[Refusal]int // by the line without its count
	bySource    map[netip.Addr]int
	byInterface map[int]int
}

func (t *tally) add(r Refusal, count int) {
	if t.index == nil {
		t.index, t.bySource, t.byInterface = map[Refusal]int{}, map[netip.Addr]int{}, map[int]int{}
	}
	if t.addToLine(r, count) {
		return
	}
	if t.bySource[r.Source] >= linesPerSource {
		r = Refusal{Reason: r.Reason, Interface: r.Interface, Source: r.Source}
		if t.addToLine(r, count) {
			return
		}
	}
	if t.byInterface[r.Interface] >= linesPerInterface {
		r = Refusal{Reason: r.Reason, Interface: r.Interface}
		if t.addToLine(r, count) {
			return
		}
	}
	t.index[r] = len(t.lines)
	t.bySource[r.Source]++
	t.byInterface[r.Interface]++
	r.Count = count
	t.lines = append(t.lines, r)
}

func (t *tally) addToLine(r Refusal, count int) bool {
	i, ok := t.index[r]
	if ok {
		t.lines[i].Count += count
	}
	return ok
}

// drain reports the lines in the order of their first packets, and empties t.
func (t *tally) drain(report func(Refusal)) {
	for _, line := range t.lines {
		report(line)
	}
	*t = tally{}
}
