package lab

import (
	"slices"
	"strings"
	"sync"
)

// transcriptLimit keeps a bulk transfer or a chatty process from filling memory.
const transcriptLimit = 16 << 20

// transcript keeps the start of a stream, for reading while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text.Write(p[:min(len(p), transcriptLimit-t.text.Len())])
	return len(p), nil
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// journal keeps events in order, for reading while they are added.
type journal[T any] struct {
	mu     sync.Mutex
	events []T
}

func (j *journal[T]) add(event T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, event)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.events)
}
