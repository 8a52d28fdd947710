package faults

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/e2e/load"
	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

// capped runs a script in which hedgerow dies if it asks for more than 1 GiB,
// which is four times the largest file that it accepts.
func capped(t *testing.T, script string) lab.Result {
	t.Helper()
	need.Linux(t)
	define := `hedgerow() { ` + need.Program(t, "prlimit") + ` --data=1073741824 "$0" "$@"; }; `
	return lab.Run(t, lab.Local(t).Command("sh", "-c", define+script, lab.Binary(t)))
}

func TestEndlessOrOversizedFiles(t *testing.T) {
	const serve = "hedgerow serve --listen 127.0.0.1:0 --upstream 127.0.0.1:9 "
	for name, script := range map[string]string{
		"an endless line":         `hedgerow validate /dev/zero`,
		"endless rules":           `yes 'allow a.test' | hedgerow validate /dev/stdin`,
		"endless comments":        `yes '# nothing' | hedgerow check a.test --policy /dev/stdin`,
		"an endless list":         `yes a.test | hedgerow check --file /dev/stdin`,
		"an endless import":       `hedgerow init >/dev/null && yes a.test | hedgerow rules import --action allow /dev/stdin`,
		"an endless draft":        `yes '# nothing' | hedgerow diff /dev/stdin`,
		"an endless log line":     `hedgerow log --audit-log - </dev/zero`,
		"a huge policy":           `truncate -s 100G policy && ` + serve + `--policy policy`,
		"an endless clients file": serve + `--clients /dev/zero`,
	} {
		t.Run(name, func(t *testing.T) {
			result := capped(t, script)
			output := result.Stdout + result.Stderr
			if result.Code == 0 || len(output) > 64<<10 || strings.Contains(output, "goroutine ") ||
				!regexp.MustCompile(`(?i)limit|(larger|longer|more) than|at most|not a regular file|no line break`).MatchString(output) {
				t.Errorf("no clear refusal: exit %d\n%.1000s", result.Code, output)
			}
		})
	}
}

func TestOversizedReloadKeepsThePolicy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	load.Check(t, os.Truncate(r.Policy, 100<<30))
	lab.Eventually(t, "the refusal to be recorded", func() bool {
		records := r.Log.Find(lab.Record{Kind: "policy"})
		return records[len(records)-1].Error != ""
	})
	r.Want(t, "a.ok.test", answered)
	r.wantBoundedMemory()
}

func TestOversizedLogLineIsSkipped(t *testing.T) {
	t.Parallel()
	const record = `{"v":1,"time":"2027-01-02T07:00:00.000000Z","kind":"dns","action":"block","domain":"%s.test","reason":"default"}\n`
	result := capped(t, `printf '`+record+`' before > log && truncate -s 1200M log && printf '\n`+record+`' after >> log &&
		hedgerow log --audit-log log`)
	if result.Code != 0 || !strings.Contains(result.Stdout, "before.test") || !strings.Contains(result.Stdout, "after.test") ||
		!strings.Contains(result.Stderr, "skipped") {
		t.Errorf("got %.1000s", result)
	}
}

// endless reads as one byte without end.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestEndlessRequests(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef0123456789abcdef"
	tokenFile := lab.File(t, "token", token)
	load.Check(t, os.Chmod(tokenFile, 0o600))
	r := newRig(t, "--admin", "127.0.0.1:0", "--admin-token-file", tokenFile)
	admin := regexp.MustCompile(`(?i)(?:admin|console) +http://([\d.:]+)`).FindStringSubmatch(r.Output())[1]
	metrics := strings.TrimPrefix(r.monitor().URL, "http://")

	const header = "GET / HTTP/1.1\r\nX: "
	body := "POST /v1/audit HTTP/1.1\r\nHost: " + admin + "\r\nAuthorization: Bearer " + token +
		"\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\nffffffffff\r\n{\"domain\":\""
	for _, test := range []struct {
		addr, start string
		want        int
	}{
		{metrics, header, http.StatusRequestHeaderFieldsTooLarge},
		{admin, header, http.StatusRequestHeaderFieldsTooLarge},
		{admin, body, http.StatusRequestEntityTooLarge},
	} {
		conn := r.Host.Dial("tcp", test.addr)
		go io.Copy(conn, io.MultiReader(strings.NewReader(test.start), endless('a'))) //nolint:errcheck // It can only end in an error.
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		load.Check(t, err)
		conn.Close()
		response.Body.Close()
		if response.StatusCode != test.want {
			t.Errorf("%.20q: got %s, want %d", test.start, response.Status, test.want)
		}
	}
	r.wantOthersServed("")
	r.wantBoundedMemory()
}
