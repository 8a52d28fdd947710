package serve

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
)

type message struct{ Level, Time, Topic, File, Message string }

func wantMessage(t *testing.T, stderr string, want message) {
	t.Helper()
	var all []message
	for line := range strings.Lines(stderr) {
		var m message
		if err := json.Unmarshal([]byte(line), &m); err != nil || m.Time == "" {
			t.Fatalf("not a message: %q", line)
		}
		all = append(all, m)
	}
	if !slices.ContainsFunc(all, func(m message) bool {
		return m.Level == want.Level && m.Topic == want.Topic && m.File == want.File && strings.Contains(m.Message, want.Message)
	}) {
		t.Errorf("want %+v in:\n%s", want, stderr)
	}
}

func TestMessagesAsJSON(t *testing.T) {
	t.Parallel()
	host := lab.Local(t)
	rules := lab.File(t, "policy", "block a.test\nallow a.test\n")
	args := []string{"serve", "--log-format", "json", "--listen", "127.0.0.1:0", "--upstream", "127.0.0.1:9"}

	server := lab.Start(t, host.Command(lab.Binary(t), append(args, "--policy", rules)...))
	server.WaitOutput(rules + ":2: ")
	stderr := server.Stop().Stderr
	wantMessage(t, stderr, message{Level: "info", Topic: "Listening", Message: "127.0.0.1:"})
	wantMessage(t, stderr, message{Level: "warn", File: rules, Message: ":2: "})

	failed := lab.Run(t, host.Command(lab.Binary(t), append(args, "--policy", "missing")...))
	wantMessage(t, failed.Stderr, message{Level: "error", Message: "missing: no such file"})
	if failed.Code != 2 {
		t.Errorf("got %s", failed)
	}
}
