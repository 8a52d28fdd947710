package load

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
)

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// PeakMemory returns the most bytes that a process has had resident.
func PeakMemory(t testing.TB, pid int) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	Check(t, err)
	_, field, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(field, &kibibytes)
	Check(t, err)
	return kibibytes << 10
}

// A Monitor reads the --metrics listener of a server.
type Monitor struct {
	URL string

	t      testing.TB
	client *http.Client
}

// NewMonitor finds the listener in what the server printed at start-up.
func NewMonitor(t testing.TB, host *lab.Host, server *lab.Process) Monitor {
	t.Helper()
	match := regexp.MustCompile(`(http://\S+)/metrics`).FindStringSubmatch(server.Output())
	if match == nil {
		t.Fatalf("no metrics listener in:\n%s", server.Output())
	}
	transport := &http.Transport{DialContext: host.DialContext, DisableKeepAlives: true}
	return Monitor{URL: match[1], t: t, client: &http.Client{Transport: transport, Timeout: lab.Patience}}
}

// Get returns the status and body of a path.
func (m Monitor) Get(path string) (int, string) {
	m.t.Helper()
	response, err := m.client.Get(m.URL + path)
	Check(m.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Check(m.t, err)
	return response.StatusCode, string(body)
}

// Sum adds up the samples whose lines start with prefix. There must be one.
func (m Monitor) Sum(prefix string) (sum float64) {
	m.t.Helper()
	_, page := m.Get("/metrics")
	if !strings.Contains(page, "\n"+prefix) {
		m.t.Fatalf("no %s in:\n%s", prefix, page)
	}
	for line := range strings.SplitSeq(page, "\n") {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
			Check(m.t, err)
			sum += value
		}
	}
	return sum
}

// EachRecord reads a whole log, rotated files included, through hedgerow log.
func EachRecord(t testing.TB, path string, each func(lab.Record)) {
	t.Helper()
	out, in, err := os.Pipe()
	Check(t, err)
	defer out.Close()
	cmd := lab.Local(t).Command(lab.Binary(t), "log", "--json", "--since", "1000h", "--audit-log", path)
	cmd.Stdout = in
	reader := lab.Start(t, cmd)
	in.Close()
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var record lab.Record
		Check(t, json.Unmarshal(lines.Bytes(), &record))
		each(record)
	}
	if result := reader.Wait(); result.Code != 0 {
		t.Fatalf("hedgerow log: %s", result)
	}
}
