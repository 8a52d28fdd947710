package store

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/hedgerow-dns/hedgerow/policy"
)

const mountWarning = "is mounted as a single file, so a save that replaces it from outside, " +
	"as most editors do, will not be seen: mount its directory instead"

// A loader reads a Store's files, and keeps the last good content of each.
type loader struct {
	sources Sources
	stat    func(string) stamp
	started bool

	main    policyFile
	clients watched
	own     map[string]*policyFile // the policies that active and wanted name, by path
	active  *clientTable
	wanted  *clientTable // a valid clients file that waits for one of its policies, or nil

	events []Event // not yet taken
}

type policyFile struct {
	watched
	policy  *policy.Policy // nil until it has loaded
	awaited bool           // it has never loaded, and need not exist
}

func newLoader(sources Sources, stat func(string) stamp) (*loader, error) {
	l := &loader{sources: sources, stat: stat, own: map[string]*policyFile{}, active: new(clientTable)}
	l.main.watched, l.clients = l.watch(sources.Policy), l.watch(sources.Clients)
	l.main.via = cmp.Or(sources.Via, sources.Policy)
	if sources.StarterUntilExists {
		_, err := os.Lstat(l.main.via)
		l.main.awaited = errors.Is(err, fs.ErrNotExist)
	}
	if sources.Policy == "" || l.main.awaited {
		p, err := starter(sources.Rules)
		if err != nil {
			return nil, err
		}
		l.main.policy = p
		l.events = append(l.events, Event{Policy: p, Initial: true})
	}
	err := l.reload("", time.Now())
	l.started = true
	return l, err
}

// starter returns the starter policy, followed by more rules.
func starter(more []policy.Rule) (*policy.Policy, error) {
	p := policy.Starter()
	action, private := p.Default()
	return policy.New(action, private, append(slices.Collect(p.Rules()), more...))
}

func (l *loader) watch(path string) watched {
	return watched{path: path, via: path, stat: l.stat, seed: maphash.MakeSeed()}
}

// poll reads the files that have changed and come to rest.
func (l *loader) poll(now time.Time) {
	l.readAll(now, func(w *watched) bool { return w.due(now) })
	l.admit(now, func(w *watched) bool {
		if w.err != nil {
			return false
		}
		// This file has not been watched, so only its timestamp shows a writer.
		w.look(now)
		return now.Sub(time.Unix(0, w.stamp.changed)).Abs() >= restTime
	})
}

// reload reads the file at path now, or all files if path is "".
func (l *loader) reload(path string, now time.Time) error {
	var read []*watched
	l.readAll(now, func(w *watched) bool {
		if path != "" && path != w.path {
			return false
		}
		if w.err != nil {
			w.err, w.parsed = nil, 0 // Parse it again, so that this caller of Reload gets the error too.
		}
		w.force(now)
		read = append(read, w)
		return true
	})
	l.admit(now, func(w *watched) bool { w.force(now); return true })
	var errs []error
	for _, w := range read {
		if f := l.own[w.path]; w == &l.main.watched || w == &l.clients || f != nil && f.policy != nil {
			errs = append(errs, w.err)
		}
	}
	return errors.Join(errs...)
}

func (l *loader) readAll(now time.Time, due func(*watched) bool) {
	if l.main.path != "" && due(&l.main.watched) {
		l.readPolicy(&l.main, l.sources.Rules, now)
	}
	for _, f := range l.own {
		if due(&f.watched) {
			l.readPolicy(f, nil, now)
		}
	}
	if l.clients.path != "" && due(&l.clients) {
		l.readClients(now)
	}
}

func (l *loader) readPolicy(f *policyFile, more []policy.Rule, now time.Time) {
	var p *policy.Policy
	err := f.read(now, func(r io.Reader, size int64) (err error) {
		if p, err = policy.Read(f.path, r, size, more...); err == nil && p.Blank() && f.policy != nil {
			return fmt.Errorf(`%s: %w; to block everything, write "default block"`, f.path, errBlank)
		}
		return err
	})
	switch {
	case errors.Is(err, errUnchanged):
	case f.awaited && errors.Is(err, fs.ErrNotExist):
		f.err = nil
	case err == nil:
		f.policy, f.awaited = p, false
		l.report(&f.watched, Event{Policy: p})
	case f.policy == nil:
		f.err = err // It is reported as an error of Open, or of the clients file that names it.
	default:
		l.report(&f.watched, Event{Err: err, Kept: f.policy})
	}
}

func (l *loader) readClients(now time.Time) {
	var entries []policy.ClientEntry
	path := l.clients.path
	err := l.clients.read(now, func(r io.Reader, _ int64) (err error) {
		var blank bool
		if entries, blank, err = policy.ReadClients(path, r); blank && l.active.size > 0 {
			return fmt.Errorf("%s: %w; to have no clients, leave a comment in it", path, errBlank)
		}
		return err
	})
	switch {
	case errors.Is(err, errUnchanged):
	case err == nil:
		main := l.main.path
		if l.main.awaited {
			main = "" // The starter is no stand-in for a file that a client names.
		}
		l.wanted = newClientTable(path, entries, l.sources.Labels, main)
	default:
		l.wanted = nil
		l.forget()
		l.report(&l.clients, Event{Err: err})
	}
}

// admit puts the wanted clients file in force, once every policy it names has
// loaded. A policy that is new to the loader is read if atRest says so.
func (l *loader) admit(now time.Time, atRest func(*watched) bool) {
	if l.wanted == nil {
		return
	}
	var problems []policy.Problem
	complete := true
	for _, ref := range l.wanted.policies {
		f := l.own[ref.path]
		if f == nil {
			f = &policyFile{watched: l.watch(ref.path)}
			l.own[ref.path] = f
		}
		if f.policy == nil && atRest(&f.watched) {
			l.readPolicy(f, nil, now)
		}
		if f.policy == nil && f.err != nil {
			problems = append(problems, policy.Problem{Line: ref.line, Message: "its policy does not load: " + policy.Brief(f.err)})
		}
		complete = complete && f.policy != nil
	}
	if problems != nil {
		l.report(&l.clients, Event{Err: &policy.SyntaxError{File: l.clients.path, Problems: problems}})
	}
	if complete {
		l.active, l.wanted = l.wanted, nil
		l.forget()
		l.report(&l.clients, Event{Clients: l.active.size})
	}
}

// forget stops watching the policies that no client in force has.
func (l *loader) forget() {
	own := make(map[string]*policyFile, len(l.active.policies))
	for _, ref := range l.active.policies {
		own[ref.path] = l.own[ref.path]
	}
	l.own = own
}

// report queues an event for w, unless it only repeats the last error or tells
// of a write that the next poll will see the end of.
func (l *loader) report(w *watched, event Event) {
	repeated := event.Err != nil && w.err != nil && event.Err.Error() == w.err.Error()
	if w.err = event.Err; repeated || errors.Is(event.Err, errWriting) {
		return
	}
	event.File, event.Initial = w.path, !l.started
	if event.Initial && isMountPoint(w.via) {
		event.Warning = w.path + " " + mountWarning
	}
	l.events = append(l.events, event)
}

// stale counts the files whose latest content was refused.
func (l *loader) stale() (count int32) {
	refused := func(w *watched) {
		if w.err != nil && !errors.Is(w.err, errWriting) {
			count++
		}
	}
	refused(&l.main.watched)
	refused(&l.clients)
	for _, ref := range l.active.policies {
		refused(&l.own[ref.path].watched)
	}
	return count
}

// take returns the events since the last call, and a new snapshot if any of them is a load.
func (l *loader) take() (*Snapshot, []Event) {
	events := l.events
	l.events = nil
	if !slices.ContainsFunc(events, func(e Event) bool { return e.Err == nil }) {
		return nil, events
	}
	s := &Snapshot{clients: l.active, owners: []Client{{Labels: l.sources.Labels, Policy: l.main.policy}}}
	for _, ref := range l.active.policies {
		s.owners = append(s.owners, Client{Policy: l.own[ref.path].policy, PolicyFile: ref.absolute})
	}
	return s, events
}
