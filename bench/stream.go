//go:build linux

package main

import (
	"slices"

	"github.com/hedgerow-dns/hedgerow/bench/internal/report"
)

// jqRecords is the length of the log that jq reads. It streams, so its rate holds for any length,
// and the whole log would take it minutes.
const jqRecords = 100_000

// jqTwins returns, for each command that reads the whole log, the part of its job that jq does
// fastest: picking. jq is spared decompressing, matching rules and counting.
func jqTwins() [][2]string {
	return [][2]string{
		{"log --domain BUSY --json", `select(.domain == $busy)`},
		{"suggest", `select(.action == "block") | .domain`},
		{"diff proposed", `select(.domain == $busy) | .domain`},
		{"report", `.domain`},
	}
}

// stream times the commands that read the whole of the large site's log, beside jq.
func (h *harness) stream() error {
	sites, err := h.sites()
	if err != nil {
		return err
	}
	whole := sites[1]
	part, err := h.makeSite("part", len(whole.rules), h.scaled(jqRecords))
	if err != nil {
		return err
	}
	h.noteVersion("jq", "jq", "--version")
	h.row("Read", "records").Add(report.Product, float64(whole.records))
	h.row("Read", "records").Add("jq", float64(part.records))
	for _, twin := range jqTwins() {
		line := twin[0]
		each, took, peak := h.row(line, "µs a record"), h.row(line, "s"), h.row(line, "MB at peak")
		run := func(subject string, s *site, program ...string) {
			if !h.wants(subject) {
				return
			}
			u := s.uses()[slices.IndexFunc(s.uses(), func(u use) bool { return u.line == line })]
			if subject == "jq" {
				u.line, u.codes = "audit.jsonl", nil
			}
			c, err := h.repeat(s, u, program...)
			if err != nil {
				h.report.Fail(subject, err, each, took, peak)
				return
			}
			each.AddRate(subject, micros(c.wall), float64(s.records))
			took.Add(subject, c.wall.Seconds())
			peak.Add(subject, c.peak)
		}
		for range h.rounds {
			for _, b := range h.builds {
				run(b.name, whole, b.binary)
			}
			run("jq", part, "jq", "-c", "--arg", "busy", part.busyHost, twin[1])
		}
		each.Beat(10, "jq")
		peak.AtMost(200)
	}
	return nil
}
