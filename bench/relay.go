//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/hedgerow-dns/hedgerow/bench/internal/load"
	"github.com/hedgerow-dns/hedgerow/bench/internal/proc"
	"github.com/hedgerow-dns/hedgerow/bench/internal/web"
)

const direct, squid, tinyproxy = "direct", "squid", "tinyproxy"

// A relay is one way from a client to the origin. The templates read its exported fields.
type relay struct {
	Dir, Log    string
	Listen      netip.AddrPort // of a proxy
	Descriptors int

	name    string
	log     queryLog
	client  *proc.Process // for Hedgerow, "hedgerow run" with the client inside
	proxy   *proc.Process
	jobs    io.Writer
	results *json.Decoder
}

// startRelay starts a client, and what stands between it and the origin, free to use every core.
func (h *harness) startRelay(subject build) (*relay, error) {
	name := subject.name
	// Logs are in memory, because tinyproxy syncs its file after each line.
	dir, err := os.MkdirTemp("/dev/shm", name)
	if err != nil {
		return nil, err
	}
	r := &relay{name: name, Dir: dir, Log: dir + "/hedgerow/audit.jsonl", Descriptors: descriptorLimit()}
	r.log = queryLog{path: r.Log, kept: true}
	if err := os.Mkdir(filepath.Dir(r.Log), 0o700); err != nil {
		return nil, err
	}
	cmd := self("client")
	switch name {
	case squid:
		r.log.mark = "/200 "
		h.noteVersion(name, "squid", "-v")
		err = h.startProxy(r, "squid -N -f DIR/config")
	case tinyproxy:
		r.log.mark = "Request ("
		h.noteVersion(name, "tinyproxy", "-v")
		err = h.startProxy(r, "tinyproxy -d -c DIR/config")
	case direct:
	default:
		r.log.mark = `"kind":"connect"`
		cmd = h.sandboxed(subject, dir, cmd.Path)
		cmd.Env = append(cmd.Env, roleVariable+"=client")
	}
	jobs, inErr := cmd.StdinPipe()
	results, outErr := cmd.StdoutPipe()
	if err := cmp.Or(err, inErr, outErr); err != nil {
		return nil, err
	}
	cmd.Dir, r.jobs, r.results = h.dir, jobs, json.NewDecoder(results)
	r.client, err = proc.Start(h.cores, cmd)
	return r, err
}

// sandboxed returns "hedgerow run" for a program, with its state under dir.
func (h *harness) sandboxed(b build, dir, program string) *exec.Cmd {
	cmd := exec.Command(b.binary, "run", "--upstream", h.upstream.Listen.String(), "--", program)
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+dir)
	return cmd
}

func (h *harness) startProxy(r *relay, line string) error {
	r.Listen = h.nextAddress()
	err := errors.Join(writeConfig(r.name, r.Dir+"/config", r), os.WriteFile(r.Dir+"/filter", []byte(load.Origin+"\n"), 0o644))
	if err == nil && os.Getuid() == 0 { // Squid gives up root. Nothing outside sees this directory.
		err = errors.Join(os.Chmod(r.Dir, 0o755), os.Chmod(filepath.Dir(r.Log), 0o777))
	}
	if err != nil {
		return err
	}
	args := strings.Fields(strings.ReplaceAll(line, "DIR", r.Dir))
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = r.Dir
	if r.proxy, err = proc.Start(h.cores, cmd); err != nil {
		return err
	}
	return awaitListener(r.proxy, r.Listen.String())
}

func awaitListener(p *proc.Process, address string) error {
	ctx, cancel := context.WithTimeout(p.Alive, startLimit)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			return conn.Close()
		}
	}
	return context.Cause(ctx)
}

// do has the client do a job, and checks that the relay logged its connections.
func (r *relay) do(job web.Job) (result web.Result, err error) {
	if r.proxy != nil {
		job.Proxy = r.Listen.String()
	}
	if err := cmp.Or(json.NewEncoder(r.jobs).Encode(job), r.results.Decode(&result)); err != nil {
		r.client.Rest() // for its last words
		return result, cmp.Or(context.Cause(r.client.Alive), err)
	}
	if result.Error != "" {
		return result, errors.New(result.Error)
	}
	r.process().Rest()
	if job.Hold && r.name == squid {
		return result, nil // it logs a connection only at its end
	}
	if err := r.log.checkBetween(result.Count, math.MaxInt); err != nil {
		return result, fmt.Errorf("of connections: %w", err)
	}
	return result, nil
}

func (r *relay) process() *proc.Process { return cmp.Or(r.proxy, r.client) }

func (r *relay) stop() {
	r.process().Stop()
	r.client.Stop()
}
