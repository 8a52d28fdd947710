package run

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const defaultPolicy = "default block\nblock bad.ok.test\nallow *.ok.test\n"

// A machine is a host with one user, who has a policy in the usual place.
type machine struct {
	t      testing.TB
	host   *lab.Host
	home   string
	policy string
	log    *lab.Log

	// setup is a script that root runs first, in the mount namespace of each command.
	setup string
}

// newMachine has only loopback.
func newMachine(t testing.TB) *machine { return machineOn(t, lab.NewHost(t)) }

// newConnectedMachine is the gateway to a fake internet, where a.ok.test is 203.0.113.10.
func newConnectedMachine(t testing.TB) (*machine, *lab.Network) {
	n := lab.NewNetwork(t)
	n.Upstream.Set("a.ok.test A 203.0.113.10")
	return machineOn(t, n.Gateway), n
}

func machineOn(t testing.TB, host *lab.Host) *machine {
	m := &machine{t: t, host: host, home: host.UserHome()}
	m.policy = m.path(".config/hedgerow/policy")
	m.log = lab.OpenLog(t, m.path(".local/state/hedgerow/audit.jsonl"))
	m.save(m.policy, defaultPolicy)
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.home, name) }

// save writes a file as the user's editor would: by rename.
func (m *machine) save(path, text string) {
	m.t.Helper()
	m.sh(`mkdir -p "${0%/*}" && printf %s "$1" > "$0.new" && mv "$0.new" "$0"`, path, text)
}

// sh runs a script as the user, outside any sandbox.
func (m *machine) sh(script string, args ...string) string {
	m.t.Helper()
	return lab.Must(m.t, m.host.UserCommand("sh", append([]string{"-ec", script}, args...)...))
}

// command prepares a command of the user's, after setup.
func (m *machine) command(name string, args ...string) *exec.Cmd {
	cmd := m.host.UserCommand(name, args...)
	if m.setup != "" {
		cmd.Args = slices.Insert(cmd.Args, slices.Index(cmd.Args, "setpriv"), "sh", "-ec", m.setup+"\nexec \"$@\"", "setup")
	}
	return cmd
}

// hedgerow prepares `hedgerow run` with the given arguments.
func (m *machine) hedgerow(args ...string) *exec.Cmd {
	return m.command(lab.Binary(m.t), append([]string{"run"}, args...)...)
}

// run runs a script in a sandbox.
func (m *machine) run(script string, flags ...string) lab.Result {
	m.t.Helper()
	return lab.Run(m.t, m.hedgerow(append(flags, "--", "sh", "-c", script)...))
}

// A shell stays in one sandbox, so that a test can change the host between its commands.
type shell struct {
	*lab.Process
	t     testing.TB
	input io.WriteCloser
	count int
}

func (m *machine) shell(flags ...string) *shell {
	m.t.Helper()
	return startShell(m.t, m.hedgerow(append(flags, "--", "sh")...))
}

func startShell(t testing.TB, cmd *exec.Cmd) *shell {
	t.Helper()
	input, err := cmd.StdinPipe()
	check(t, err)
	s := &shell{Process: lab.Start(t, cmd), t: t, input: input}
	s.succeeds("true")
	return s
}

// do runs a script and returns all that it printed, and its exit code.
func (s *shell) do(script string) (string, int) {
	s.t.Helper()
	s.count++
	begin, end := fmt.Sprintf("<begin %d>", s.count), fmt.Sprintf("<end %d>", s.count)
	_, _ = fmt.Fprintf(s.input, "printf '%s'; (%s\n) </dev/null 2>&1; printf '<status>%%d%s' $?\n", begin, script, end)
	s.WaitOutput(end)
	_, text, _ := strings.Cut(s.Output(), begin)
	text, _, _ = strings.Cut(text, end)
	text, status, _ := strings.Cut(text, "<status>")
	code, err := strconv.Atoi(status)
	check(s.t, err)
	return text, code
}

func (s *shell) succeeds(script string) string {
	s.t.Helper()
	output, code := s.do(script)
	if code != 0 {
		s.t.Errorf("%s: exit %d\n%s", script, code, output)
	}
	return output
}

// fails runs a script that must fail, for the reason given.
func (s *shell) fails(script, reason string) {
	s.t.Helper()
	if output, code := s.do(script); code == 0 || !strings.Contains(output, reason) {
		s.t.Errorf("%s: exit %d, want a failure with %q\n%s", script, code, reason, output)
	}
}

func (s *shell) exit() lab.Result {
	s.t.Helper()
	check(s.t, s.input.Close())
	return s.Wait()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func wantResult(t testing.TB, got, want lab.Result) {
	t.Helper()
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

// wantRefusal checks that Hedgerow gave up with the given words, and that a command which would
// have printed something did not run.
func wantRefusal(t testing.TB, got lab.Result, parts ...string) {
	t.Helper()
	if got.Code != 2 || got.Stdout != "" {
		t.Errorf("want a refusal, got %s", got)
	}
	wantText(t, got.Stderr, parts...)
}
