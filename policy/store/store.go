// Package store keeps the policy file and the clients file loaded as they
// change, and says which labels and policy an address has.
package store

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// Sources says what a [Store] holds.
type Sources struct {
	Policy  string        // path of the main policy; "" for the starter
	Clients string        // path of the clients file; "" for none
	Rules   []policy.Rule // come after the main policy's own
	Labels  policy.Labels // given to every client

	// StarterUntilExists lets Policy name a file that is not there yet. The starter
	// is in force until it first loads.
	StarterUntilExists bool

	// Via, if set, is the path through which Policy is read, such as one below a
	// directory that is held open. Policy stays its name in messages.
	Via string

	// OnLoad, if set, is called for each load and each refused reload, one at a time
	// and after any change is in force. It must not call Reload.
	OnLoad func(Event)
}

// An Event is the load of one file, or a refused reload.
type Event struct {
	File    string         // "" for the starter policy
	Policy  *policy.Policy // what was loaded; nil for the clients file, and with Err
	Clients int            // the number of entries, for the clients file
	Err     error          // why the file was refused; what was in force stays so
	Kept    *policy.Policy // with Err, the version that stays in force; nil for the clients file
	Initial bool           // the load is part of Open
	Warning string         // why later changes to the file may go unseen
}

// A Store keeps the current [Snapshot]. It is safe for concurrent use.
type Store struct {
	current atomic.Pointer[Snapshot]
	changed atomic.Pointer[chan struct{}]
	stale   atomic.Int32

	loading sync.Mutex // guards files
	files   *loader

	// Expiry has its own lock, so that a long load does not delay it.
	timing sync.Mutex
	timer  *time.Timer
	expiry time.Time // when the next rule expires; zero for never
}

// Fixed returns a Store that holds p for every client, and never reloads.
func Fixed(p *policy.Policy) *Store {
	s := &Store{files: &loader{main: policyFile{policy: p}, active: new(clientTable)}}
	s.swap(s.files.snapshot())
	return s
}

// Open loads the sources. Any file that is missing or invalid is an error.
func Open(sources Sources) (*Store, error) { return open(sources, statFile) }

func open(sources Sources, stat func(string) stamp) (*Store, error) {
	files, err := newLoader(sources, stat)
	if err != nil {
		return nil, err
	}
	s := &Store{files: files}
	s.publish()
	return s, nil
}

// Current returns the snapshot in force, with one atomic load.
func (s *Store) Current() *Snapshot { return s.current.Load() }

// Changed returns a channel that is closed when verdicts may next differ: at a
// reload, or when a rule expires. To miss nothing, call it again before acting
// on the change.
func (s *Store) Changed() <-chan struct{} { return *s.changed.Load() }

// Stale returns the number of files whose latest content was refused, so that an
// older one is in force.
func (s *Store) Stale() int { return int(s.stale.Load()) }

// Sources returns what the store was opened with.
func (s *Store) Sources() Sources { return s.files.sources }

// Watch polls the files until ctx ends. It applies each change atomically, once its file
// has stopped changing.
func (s *Store) Watch(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.poll(time.Now())
		}
	}
}

func (s *Store) poll(now time.Time) {
	_ = s.refresh(func(l *loader) error { l.poll(now); return nil })
	s.expire() // The timer does not follow a wall clock that jumps, as after a suspend.
}

// Reload reads every file now, without waiting for it to stop changing. What is valid is
// in force when Reload returns, and the error is for all that is not.
func (s *Store) Reload() error { return s.ReloadFile("") }

// ReloadFile is Reload for the one file at path, as named in [Sources]. Use it
// after a save, when someone else may be halfway through writing another file.
func (s *Store) ReloadFile(path string) error {
	return s.refresh(func(l *loader) error { return l.reload(path, time.Now()) })
}

func (s *Store) refresh(read func(*loader) error) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	defer s.publish()
	return read(s.files)
}

// publish puts in force what the loader has read, and then calls OnLoad.
func (s *Store) publish() {
	s.stale.Store(s.files.stale())
	events := s.files.events
	s.files.events = nil
	if slices.ContainsFunc(events, func(e Event) bool { return e.Err == nil }) {
		s.swap(s.files.snapshot())
	}
	if onLoad := s.files.sources.OnLoad; onLoad != nil {
		for _, event := range events {
			onLoad(event)
		}
	}
}

func (s *Store) swap(snapshot *Snapshot) {
	s.timing.Lock()
	defer s.timing.Unlock()
	s.current.Store(snapshot)
	s.broadcast()
}

func (s *Store) expire() {
	s.timing.Lock()
	defer s.timing.Unlock()
	if !s.expiry.IsZero() && !time.Now().Before(s.expiry) {
		s.broadcast()
	} else {
		s.setTimer()
	}
}

// broadcast closes the channel of Changed, and replaces it. The caller holds s.timing.
func (s *Store) broadcast() {
	s.expiry = s.Current().nextExpiry(time.Now())
	s.setTimer()
	next := make(chan struct{})
	last := s.changed.Swap(&next)
	if last != nil {
		close(*last)
	}
}

// setTimer arranges a call of expire at s.expiry. The caller holds s.timing.
func (s *Store) setTimer() {
	if s.timer != nil {
		s.timer.Stop()
	}
	if !s.expiry.IsZero() {
		s.timer = time.AfterFunc(time.Until(s.expiry), s.expire)
	}
}
