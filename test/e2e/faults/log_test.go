package faults

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hedgerow-dns/hedgerow/test/e2e/load"
	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

// askUntilRefused sends fresh names until the log has no room for them.
func askUntilRefused(t *testing.T, client load.Client, answers account) {
	t.Helper()
	for n := range int64(100_000) {
		switch outcome := client.Ask(freshName(n)); outcome {
		case answered:
			answers.note(freshName(n), outcome)
		case "SERVFAIL":
			return
		default:
			t.Fatalf("%s: %s", freshName(n), outcome)
		}
	}
	t.Fatal("queries are still allowed")
}

func wantStatus(t *testing.T, monitor load.Monitor, path string, want int) {
	t.Helper()
	if status, body := monitor.Get(path); status != want {
		t.Errorf("%s: %d %s, want %d", path, status, body, want)
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	host, disk := lab.NewHost(t), lab.Dir(t)
	server, client := start(t, host, serveCommand(t, host, disk+"/audit.jsonl",
		"sh", "-c", `mount -n -t tmpfs -o size=1m none "$0" && exec "$@"`, disk))
	disk = fmt.Sprintf("/proc/%d/root%s", server.PID(), disk)
	monitor, answers := load.NewMonitor(t, host, server), account{}

	if os.WriteFile(disk+"/ballast", make([]byte, 1<<20), 0o600) == nil {
		t.Fatal("the disk did not fill")
	}
	askUntilRefused(t, client, answers)
	answers.note(freshName(0), answered)
	client.Want(t, freshName(0), "SERVFAIL") // though it is in the cache
	client.Want(t, "blocked.test", "NXDOMAIN")
	server.WaitOutput("no space left on device")
	wantStatus(t, monitor, "/readyz", http.StatusServiceUnavailable)
	wantStatus(t, monitor, "/healthz", http.StatusOK)
	if monitor.Sum("hedgerow_audit_up") != 0 {
		t.Error("the metrics say that the log is up")
	}

	// An unready replica gets no queries, so it has to recover without any.
	load.Check(t, os.Remove(disk+"/ballast"))
	wantStatus(t, monitor, "/readyz", http.StatusOK)
	client.Want(t, "after.ok.test", answered)
	answers.note("after.ok.test", answered)
	server.WaitOutput("written again")

	text, err := os.ReadFile(disk + "/audit.jsonl")
	load.Check(t, err)
	answers.wantRecordedIn(t, lab.File(t, "audit.jsonl", string(text)))
	if !bytes.Contains(text, []byte(`"kind":"gap"`)) {
		t.Error("the gap is not recorded")
	}
}

func TestKillUnderLoadAndRotation(t *testing.T) {
	t.Parallel()
	// So small a size keeps the server rotating and compressing all the time.
	r := newRig(t, append(unlimited(), "--audit-rotate", "16KiB")...)
	answers := account{}
	for round := range 8 {
		traffic := load.New(t, func(n int64) string { return fmt.Sprintf("r%d-%s", round, freshName(n)) })
		traffic.OnReply = answers.note
		traffic.Add(t, load.Client{Host: r.Host, Server: r.Addr}, 8)
		traffic.Add(t, load.Client{Host: r.Host, Server: r.Addr, Network: "tcp"}, 2)
		traffic.Await(t, 500)
		r.Kill()
		traffic.Abort()
		r.Start()
	}
	if result := r.Stop(); result.Code != 0 {
		t.Errorf("the last start was not clean: %s", result)
	}
	files, _ := filepath.Glob(filepath.Dir(r.Log.Path) + "/*")
	if len(files) < 3 {
		t.Errorf("the log did not rotate: %v", files)
	}
	seen := map[string]bool{}
	load.EachRecord(t, r.Log.Path, func(record lab.Record) {
		if record.Kind == "dns" && seen[record.Domain] {
			t.Fatalf("%s is in the log twice", record.Domain)
		}
		seen[record.Domain] = true
	})
	answers.wantRecordedIn(t, r.Log.Path)
}

func (r *rig) logrotate(directive string) {
	r.t.Helper()
	if _, err := user.LookupId(strconv.Itoa(os.Getuid())); err != nil {
		need.Missing(r.t, "a named user, which logrotate needs: %v", err)
	}
	config := lab.File(r.t, "logrotate.conf", fmt.Sprintf("%s {\nrotate 9\nsu %s\n%s\n}\n",
		r.Log.Path, strings.TrimSpace(r.Host.Sh(`echo "$(id -un) $(id -gn)"`)), directive))
	lab.Must(r.t, r.Host.Command(need.Program(r.t, "logrotate"), "--force", "--state", "/dev/null", config))
}

func TestLogrotateByRename(t *testing.T) {
	t.Parallel()
	r, answers := newRig(t, unlimited()...), account{}
	traffic := load.New(t, freshName)
	traffic.OnReply = answers.note
	traffic.Add(t, r.Client, 2)
	for _, directive := range []string{"create", "nocreate", "create"} {
		traffic.Await(t, 100)
		r.logrotate(directive + "\ncompress\ndelaycompress")
		lab.Eventually(t, "records in a new file", func() bool {
			info, err := os.Stat(r.Log.Path)
			return err == nil && info.Size() > 0
		})
	}
	if outcomes := traffic.Stop(); len(outcomes) != 1 {
		t.Errorf("queries failed: %v", outcomes)
	}
	answers.wantRecordedIn(t, r.Log.Path)
}

// logrotate itself loses what is written between its copy and its truncation,
// so here the server is quiet at that moment.
func TestLogrotateByCopyTruncate(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Want(t, "before.ok.test", answered)
	r.logrotate("copytruncate")
	r.Want(t, "after.ok.test", answered)
	// Find refuses the run of NULs that a writer at its old offset would leave.
	if records := r.Log.Find(lab.Record{Kind: "dns"}); len(records) != 1 || records[0].Domain != "after.ok.test" {
		t.Errorf("the new file holds %+v", records)
	}
	account{"before.ok.test": true, "after.ok.test": true}.wantRecordedIn(t, r.Log.Path)
}

func startOnPipe(t *testing.T) (*lab.Process, load.Client, *os.File) {
	t.Helper()
	need.Linux(t)
	host := lab.Local(t)
	out, in, err := os.Pipe()
	load.Check(t, err)
	defer in.Close()
	t.Cleanup(func() { out.Close() })
	cmd := serveCommand(t, host, "-")
	cmd.Stdout = in
	server, client := start(t, host, cmd)
	return server, client, out
}

func TestStalledReaderOfStandardOutput(t *testing.T) {
	t.Parallel()
	server, client, out := startOnPipe(t)
	answers := account{}
	askUntilRefused(t, client, answers)
	client.Want(t, "blocked.test", "NXDOMAIN")
	server.WaitOutput("stopped reading")
	wantStatus(t, load.NewMonitor(t, client.Host, server), "/readyz", http.StatusServiceUnavailable)

	read := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(out)
		read <- text
	}()
	lab.Eventually(t, "service to return", func() bool { return client.Ask("after.ok.test") == answered })
	answers.note("after.ok.test", answered)
	server.Stop()
	answers.wantRecordedIn(t, lab.File(t, "audit.jsonl", string(<-read)))
}

// Under systemd or "2>&1", the warnings about a stalled log stall with it.
func TestStalledReaderOfBothOutputs(t *testing.T) {
	t.Parallel()
	need.Linux(t)
	host := lab.Local(t)
	out, in, err := os.Pipe()
	load.Check(t, err)
	defer out.Close()
	defer in.Close()
	cmd := serveCommand(t, host, "-")
	cmd.Stdout, cmd.Stderr = in, in
	server := lab.Start(t, cmd)
	client := load.Client{Host: host}
	load.Check(t, out.SetDeadline(time.Now().Add(lab.Patience)))
	for lines := bufio.NewScanner(out); lines.Scan() && !strings.HasPrefix(lines.Text(), "Try"); {
		if rest, ok := strings.CutPrefix(lines.Text(), "Listening"); ok {
			client.Server, _, _ = strings.Cut(strings.TrimSpace(rest), ",")
		}
	}
	askUntilRefused(t, client, account{})

	policy := cmd.Args[slices.Index(cmd.Args, "--policy")+1]
	for _, step := range []struct{ rules, want string }{{"default block\n", "NXDOMAIN"}, {rules, "SERVFAIL"}} {
		load.Check(t, os.WriteFile(policy, []byte(step.rules), 0o644))
		lab.Eventually(t, "the policy to apply", func() bool { return client.Ask("a.ok.test") == step.want })
	}
	if result := server.Stop(); result.Code != 0 {
		t.Errorf("the server did not stop cleanly: %s", result)
	}
}

func TestReaderOfStandardOutputGoesAway(t *testing.T) {
	t.Parallel()
	server, client, out := startOnPipe(t)
	out.Close()
	client.Want(t, "a.ok.test", "SERVFAIL")
	server.WaitOutput("broken pipe")
}
