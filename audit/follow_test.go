package audit

import (
	"context"
	"errors"
	"os"
	"testing"
)

// follow follows a log from its present end until the test ends. Each visit
// first calls before, if there is one.
func follow(t *testing.T, rd Reader, before func()) *sequence {
	t.Helper()
	seq := new(sequence)
	from := must(rd.Tail(t.Context(), 0, nil)).Next
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := rd.Follow(t.Context(), from, func(r *Record) error {
			if before != nil {
				before()
			}
			return seq.visit(r)
		}, nil)
		if !errors.Is(err, context.Canceled) {
			t.Errorf("Follow: %v", err)
		}
	}()
	t.Cleanup(func() { <-done })
	return seq
}

func TestAFollowerSlowerThanFiveRotations(t *testing.T) {
	path := tempLog(t)
	l := openLog(t, path, Options{Rotate: 20 << 10})
	writeRange(l, "earlier", 7, 9)
	arrived, resume := make(chan struct{}, 1000), make(chan struct{})
	followed := follow(t, Reader{Path: path}, func() {
		arrived <- struct{}{}
		<-resume
	})
	writeRange(l, "a", 1, 1)
	<-arrived
	writeRange(l, "a", 2, 1000)
	check(l.Close())
	close(resume)
	if _, compressed := rotatedFiles(path); compressed < 5 {
		t.Fatalf("only %d rotations", compressed)
	}
	eventually(t, "the follower has everything", func() bool { return followed.reached("a") == 1000 })
}

func TestFollowWaitsForTheRestOfALine(t *testing.T) {
	path := tempLog(t)
	followed := follow(t, Reader{Path: path}, nil)
	second := line(numbered("a", 2))
	appendText(path, line(numbered("a", 1))+second[:50])
	eventually(t, "the first record comes", func() bool { return followed.reached("a") == 1 })
	appendText(path, second[50:])
	eventually(t, "the second record comes", func() bool { return followed.reached("a") == 2 })
}

func TestFollowFromTheEndOfATornLine(t *testing.T) {
	path := tempLog(t)
	appendText(path, line(numbered("earlier", 7))+typicalLine[:50])
	followed := follow(t, Reader{Path: path}, nil)
	writeRange(openLog(t, path, Options{}), "a", 1, 3)
	eventually(t, "the new records come", func() bool { return followed.reached("a") == 3 })
}

func TestFollowOutlivesItsFile(t *testing.T) {
	for name, lose := range map[string]func(string) error{
		"deleted":   os.Remove,
		"truncated": func(path string) error { return os.Truncate(path, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			path := tempLog(t)
			l := openLog(t, path, Options{Rotate: 10 << 10})
			followed := follow(t, Reader{Path: path}, nil)
			writeRange(l, "a", 1, 90)
			eventually(t, "the follower catches up", func() bool { return followed.reached("a") == 90 })
			check(lose(path))
			expireStat(l)
			writeRange(l, "a", 91, 120) // longer than what was lost
			eventually(t, "the follower goes on", func() bool { return followed.reached("a") == 120 })
		})
	}
}

func TestFollowKeepsReadingAFileThatAWriterHasNotLeft(t *testing.T) {
	path := tempLog(t)
	late, rotating := openLog(t, path, Options{}), openLog(t, path, Options{Rotate: 1})
	followed := follow(t, Reader{Path: path}, nil)
	late.mu.Lock()
	defer late.mu.Unlock()
	writeRange(rotating, "a", 1, 30)
	eventually(t, "the follower passes the late writer's file", func() bool { return followed.reached("a") == 30 })
	must(late.maintenance.file.file.WriteString(line(numbered("late", 1))))
	eventually(t, "the late record comes", func() bool { return followed.reached("late") == 1 })
}
