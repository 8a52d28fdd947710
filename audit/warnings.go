package audit

import "time"

// maxQueuedWarnings is how many warnings may wait; later ones are dropped.
const maxQueuedWarnings = 16

// warnings delivers messages from a goroutine of its own: standard error may
// be the very pipe that has stalled. The zero value discards them.
type warnings struct {
	queue chan string
	done  chan struct{}
}

func startWarnings(warn func(string)) warnings {
	if warn == nil {
		return warnings{}
	}
	w := warnings{queue: make(chan string, maxQueuedWarnings), done: make(chan struct{})}
	go func() {
		defer close(w.done)
		for message := range w.queue {
			warn(message)
		}
	}()
	return w
}

func (w warnings) send(message string) {
	select {
	case w.queue <- message:
	default:
	}
}

func (w warnings) stop() {
	if w.queue == nil {
		return
	}
	close(w.queue)
	select {
	case <-w.done:
	case <-time.After(stallTimeout):
	}
}
