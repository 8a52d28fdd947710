package serve

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/e2e/load"
	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	server, client, _ := start(t, "allow secret.test\n", "--metrics", "127.0.0.1:0", "--upstream", "tls://127.0.0.1:9#private.test")
	monitor := load.NewMonitor(t, client.Host, server.Process)
	for range 3 {
		client.Want(t, "secret.test", answered)
	}
	client.Want(t, "blocked.test", "NXDOMAIN")
	hash := server.Log.Wait(lab.Record{Kind: "dns"}).Policy
	server.SetPolicy("nonsense\n")
	server.WaitOutput("not reloaded")

	for series, want := range map[string]float64{
		`hedgerow_records_total{action="allow",kind="dns"}`: 3,
		`hedgerow_records_total{action="block",kind="dns"}`: 1,
		`hedgerow_cache_hits_total`:                         2,
		`hedgerow_cache_misses_total`:                       1,
		`hedgerow_upstream_latency_seconds_count`:           1,
		`hedgerow_policy_info{hash="` + hash + `"}`:         1,
		`hedgerow_policy_loads_total{result="refused"}`:     1,
		`hedgerow_policy_stale_files`:                       1,
		`hedgerow_audit_up`:                                 1,
		`hedgerow_overflows_total`:                          0,
	} {
		if got := monitor.Sum(series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	if _, page := monitor.Get("/metrics"); strings.Contains(page, ".test") {
		t.Errorf("the metrics name a host:\n%s", page)
	}

	server.SetPolicy("allow secret.test\n")
	lab.Eventually(t, "the repair to show", func() bool { return monitor.Sum("hedgerow_policy_stale_files") == 0 })
}

func TestAlertsAndDocsMatchTheMetrics(t *testing.T) {
	t.Parallel()
	promtool, n := need.Program(t, "promtool"), lab.NewNetwork(t)
	server := n.Gateway.Serve("default block\n", "--enforce", "sb*", "--metrics", "127.0.0.1:0")
	_, page := load.NewMonitor(t, n.Gateway, server.Process).Get("/metrics")

	check := n.Gateway.Command(promtool, "check", "metrics")
	check.Stdin = strings.NewReader(page)
	lab.Must(t, check)
	lab.Must(t, n.Gateway.Command(promtool, "test", "rules", lab.Source(t, "deploy/prometheus/alerts_test.yaml")))

	read := func(path string) string {
		text, err := os.ReadFile(lab.Source(t, path))
		load.Check(t, err)
		return string(text)
	}
	wantText(t, page, regexp.MustCompile(`hedgerow_\w+`).FindAllString(read("deploy/prometheus/alerts.yaml"), -1)...)
	for _, match := range regexp.MustCompile(`# TYPE hedgerow_(\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(read("docs/operating.md"), "`"+match[1]) {
			t.Errorf("docs/operating.md leaves out %s", match[1])
		}
	}
}
