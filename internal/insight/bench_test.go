package insight

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
	"github.com/hedgerow-dns/hedgerow/test/traffic"
)

const benchRecords = 5_000_000

// BenchmarkCommands runs the real binary over a rotated, compressed log, beside
// jq selecting one domain from a tenth of the same records, uncompressed.
// Use -benchtime 1x.
func BenchmarkCommands(b *testing.B) {
	for _, distinct := range []bool{false, true} {
		b.Run(fmt.Sprint("distinct=", distinct), func(b *testing.B) {
			dir := b.TempDir()
			log := filepath.Join(dir, "audit.jsonl")
			if err := traffic.Write(log, benchRecords, distinct); err != nil {
				b.Fatal(err)
			}
			var rules strings.Builder
			for rule := range traffic.Policy().Rules() {
				fmt.Fprintln(&rules, rule)
			}
			current := lab.File(b, "policy", rules.String())
			draft := lab.File(b, "draft", "block *.site1.test\nallow *.site4.test\n"+rules.String())
			hedgerow := func(args ...string) *exec.Cmd {
				return exec.Command(lab.Binary(b), append(args, "--audit-log", log)...)
			}
			tenth := lab.File(b, "tenth.jsonl", "")
			lab.Must(b, exec.Command("sh", "-c", `"$0" log --json -n "$1" --audit-log "$2" > "$3"`, lab.Binary(b), fmt.Sprint(benchRecords/10), log, tenth))
			jq := exec.Command(need.Program(b, "jq"), "-c", `select(.domain == "host-7.site7.test")`, tenth)
			jqTime := 10 * timed(b, jq)

			for _, args := range [][]string{
				{"log", "--domain", "host-7.site7.test"},
				{"log", "-n", "20"},
				{"log", "--since", "5m", "--json"},
				{"suggest", "--policy", current},
				{"diff", draft},
				{"report", "--policy", current},
			} {
				name := args[0]
				if name == "log" {
					name += args[1]
				}
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						cmd := hedgerow(args...)
						b.ReportMetric(float64(jqTime)/float64(timed(b, cmd)), "x-jq")
						b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
						b.ReportMetric(peakMegabytes(cmd), "peak-MB")
					}
				})
			}
		})
	}
}

func timed(b *testing.B, cmd *exec.Cmd) time.Duration {
	b.Helper()
	cmd.Stdout = io.Discard
	start := time.Now()
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != 1 { // 1 is diff's "found some"
		b.Fatalf("%v: %v", cmd, err)
	}
	return time.Since(start)
}

func peakMegabytes(cmd *exec.Cmd) float64 {
	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	if runtime.GOOS == "darwin" {
		return float64(usage.Maxrss) / 1e6
	}
	return float64(usage.Maxrss) * 1024 / 1e6
}
