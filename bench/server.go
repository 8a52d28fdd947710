//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/hedgerow-dns/hedgerow/bench/internal/load"
	"github.com/hedgerow-dns/hedgerow/bench/internal/proc"
)

const (
	manyClients = 1000
	// startLimit is far above any server's time to load a million rules.
	startLimit = 30 * time.Second
)

// A server is a running product. The templates read its exported fields.
type server struct {
	product
	*proc.Process
	Dir, Log         string
	Listen, Upstream netip.AddrPort

	log         queryLog
	firstAnswer time.Duration
}

// products returns the DNS servers to measure.
func (h *harness) products() []product {
	var all []product
	for _, b := range h.builds {
		all = append(all, hedgerowProduct(b))
	}
	return slices.DeleteFunc(append(all, peerProducts()...), func(p product) bool { return !h.wants(p.name) })
}

// floor returns the reflector, if it is wanted.
func (h *harness) floor() []product {
	if !h.wants(reflector) {
		return nil
	}
	return []product{{name: reflector, command: func(s *server) *exec.Cmd { return self(reflector, s.Listen.String()) }}}
}

// prepare gives a product an address and a directory with its settings.
func (h *harness) prepare(p product) (*server, error) {
	s := &server{product: p, Listen: h.nextAddress()}
	s.Dir = filepath.Join(h.dir, fmt.Sprint(p.name, "-", s.Listen.Port()))
	s.Log = filepath.Join(s.Dir, "log", "queries.jsonl")
	s.log = queryLog{path: s.Log, mark: p.logMark, kept: p.isHedgerow}
	if h.upstream != nil {
		s.Upstream = h.upstream.Listen
	}
	if err := os.MkdirAll(filepath.Dir(s.Log), 0o755); err != nil || p.isHedgerow || p.name == reflector {
		return s, err
	}
	return s, writeConfig(p.name, s.Dir+"/config", s)
}

// start runs a product on cores, and returns once it answers for its last rule.
func (h *harness) start(p product, rules []load.Rule, cores []int) (*server, error) {
	h.noteVersion(p.name, p.version...)
	s, err := h.prepare(p)
	if err != nil {
		return nil, err
	}
	if p.rule != nil {
		if err := s.writeRules("rules", rules); err != nil {
			return nil, err
		}
	}
	return s, s.run(cores, "host."+rules[len(rules)-1].Domain)
}

func (s *server) run(cores []int, probe string) (err error) {
	cmd := s.command(s)
	cmd.Dir = s.Dir
	began := time.Now()
	if s.Process, err = proc.Start(cores, cmd); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.Alive, startLimit)
	defer cancel()
	if _, err := load.Await(ctx, s.Listen, probe, time.Millisecond); err != nil {
		s.Stop()
		return fmt.Errorf("starting %s: %w", s.name, err)
	}
	s.firstAnswer = time.Since(began)
	return nil
}

// startAll starts products on the server's core with the usual rules.
func (h *harness) startAll(products []product) ([]*server, error) {
	var servers []*server
	for _, p := range products {
		s, err := h.start(p, h.rules, h.cores[:1])
		if err != nil {
			stopAll(servers)
			return nil, err
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func stopAll(servers []*server) {
	for _, s := range servers {
		s.Stop()
	}
}

func (s *server) writeRules(file string, rules []load.Rule) error {
	text := bytes.NewBufferString(s.rulesHeader)
	for _, r := range rules {
		text.WriteString(s.rule(s, r) + "\n")
	}
	return writeFile(filepath.Join(s.Dir, file), text.Bytes())
}

func writeFile(path string, data []byte) error { return os.WriteFile(path, data, 0o644) }

func policyText(rules []load.Rule) []byte {
	var text []byte
	for _, r := range rules {
		text = fmt.Appendf(text, "allow %s\n", r)
	}
	return text
}

func clientsFile(n int) []byte {
	var text []byte
	for i := range n {
		text = fmt.Appendf(text, "%s sandbox=s-%d user=u-%d chat=c-%d\n", load.Client(i), i, i/10, 1000+i)
	}
	return text
}

func (h *harness) startUpstream() (*server, error) {
	s, err := h.prepare(product{name: "knotd", command: command("knotd -c DIR/config")})
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(s.Dir+"/zone", []byte(load.Zone(h.rules)), 0o644); err != nil {
		return nil, err
	}
	return s, s.run(h.cores[len(h.cores)-1:], load.Spare)
}

// upstreamQueries returns how many queries the upstream has had.
func (h *harness) upstreamQueries() (int, error) {
	out, err := output("knotc", "-s", h.upstream.Dir+"/knot.sock", "stats", "mod-stats.request-protocol")
	total := 0
	for _, m := range regexp.MustCompile(`= (\d+)`).FindAllStringSubmatch(out, -1) {
		n, _ := strconv.Atoi(m[1]) // only digits
		total += n
	}
	return total, err
}
