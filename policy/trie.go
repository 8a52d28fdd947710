package policy

import (
	"hash/maphash"
	"math/bits"
	"sort"
	"strings"
)

// A trie finds the first rule that matches a name, in time that depends on the
// name alone.
//
// Its edges are labels, read from the right: api.example.com lies at
// com → example → api, and *.example.com covers all below com → example. A
// look-up walks down the name's path and keeps the lowest rule number it meets.
//
// No node holds pointers to its children. A node's path is a suffix of the
// name, and the hash of that suffix is the node's address in one flat array. So
// nodes with no rule need no room, and each of the others takes four bytes.
type trie struct {
	rules *table
	seed  maphash.Seed // random, so that no file or query can be made to collide
	nodes []node       // open addressing with linear probing

	// Bit d is set if a wildcard hangs at depth d. The walk skips the other
	// depths, and the last bit stands for all from there down.
	wildcardDepths uint64

	// successors holds a pattern's later rules, by the number of its first. Each
	// applies to some request that those before it do not.
	successors map[int][]int
}

// A node is the number of its first rule, under enough bits of its path's hash
// to tell it from most others without reading the rule. Zero is a free slot.
type node uint32

const (
	numberBits = 21
	numberMask = 1<<numberBits - 1
	_          = uint(numberMask - MaxRules) // does not compile if a rule number could overflow
	lastDepth  = 63
)

func (n node) number() int { return int(n & numberMask) }

// pathOf returns the path to a pattern's node. That of a wildcard starts with a
// dot, which keeps it apart from the node of its bare domain.
func pathOf(p Pattern) string {
	if p.IsWildcard() {
		return p.text[1:]
	}
	return p.text
}

func newTrie(rules *table) trie {
	count := len(rules.entries)
	t := trie{rules: rules, seed: maphash.MakeSeed(), nodes: make([]node, count+count*3/4+1), successors: map[int][]int{}}
	for number := 1; number <= count; number++ {
		pattern := rules.record(number).pattern()
		if pattern.IsWildcard() {
			t.wildcardDepths |= 1 << min(strings.Count(pattern.text, "."), lastDepth)
		}
		if slot, tag := t.find(pathOf(pattern)); *slot == 0 {
			*slot = tag | node(number)
		} else {
			t.addSuccessor(slot.number(), number)
		}
	}
	return t
}

// addSuccessor adds a rule to the pattern of first, unless it could never match.
func (t *trie) addSuccessor(first, number int) {
	last, successors := first, t.successors[first]
	if len(successors) > 0 {
		last = successors[len(successors)-1]
	}
	if !t.rules.record(last).shadows(t.rules.record(number)) {
		t.successors[first] = append(successors, number)
	}
}

// find returns the slot of the node at path, or the free slot where it belongs,
// and the hash bits that mark it.
func (t *trie) find(path string) (slot *node, tag node) {
	hash := maphash.String(t.seed, path)
	tag = node(hash) &^ numberMask
	i, _ := bits.Mul64(hash, uint64(len(t.nodes)))
	for {
		n := t.nodes[i]
		if n == 0 || n&^numberMask == tag && pathOf(t.rules.record(n.number()).pattern()) == path {
			return &t.nodes[i], tag
		}
		i++
		if i == uint64(len(t.nodes)) {
			i = 0
		}
	}
}

// at returns the first of the rules at path that applies to req, or 0.
func (t *trie) at(path string, req *Request) int {
	slot, _ := t.find(path)
	number := slot.number()
	if number == 0 || t.rules.record(number).applies(req) {
		return number
	}
	// Each successor outlives the one before, so those that apply come last.
	successors := t.successors[number]
	if i := sort.Search(len(successors), func(i int) bool { return t.rules.record(successors[i]).applies(req) }); i < len(successors) {
		return successors[i]
	}
	return 0
}

// first returns the first rule that matches name and applies to req, or 0. Given
// a wildcard's text for a name, it finds the rules that cover the whole wildcard.
func (t *trie) first(name string, req *Request) int {
	best := t.at(name, req)
	for depth, dot := 1, len(name); t.wildcardDepths>>depth != 0; depth = min(depth+1, lastDepth) {
		dot = strings.LastIndexByte(name[:dot], '.')
		if dot < 0 {
			break
		}
		if t.wildcardDepths&(1<<depth) == 0 {
			continue
		}
		if number := t.at(name[dot:], req); number != 0 && (best == 0 || number < best) {
			best = number
		}
	}
	return best
}
