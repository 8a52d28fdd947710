package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/gate"
	"github.com/hedgerow-dns/hedgerow/internal/boundary/nft"
	"github.com/hedgerow-dns/hedgerow/internal/boundary/run/sandbox"
	"github.com/hedgerow-dns/hedgerow/internal/insight/recap"
	"github.com/hedgerow-dns/hedgerow/internal/terminal"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
	"github.com/hedgerow-dns/hedgerow/resolver"
)

// recapShown keeps the list of refusals from scrolling the command's own output away.
const recapShown = 20

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a command that can reach only what the policy allows",
		ArgsUsage: "-- COMMAND [ARGUMENT...]",
		Description: "It needs Linux, but not root. Hedgerow exits as the command did, and lists what was blocked.\n\n" + examples(
			"hedgerow run --allow example.com -- curl https://example.com",
			"hedgerow run --observe -- make",
			"hedgerow run --label user=u-12 --share-socket \"$SSH_AUTH_SOCK\" -- git push",
		),
		Flags: append([]cli.Flag{
			&cli.StringSliceFlag{Name: "allow", Usage: "also allow this `PATTERN`, after the policy's rules"},
			&cli.StringSliceFlag{Name: "label", Usage: "put `KEY=VALUE` on every record"},
			&cli.StringSliceFlag{Name: "share-socket", Usage: "keep the host's Unix socket at `PATH` within reach", TakesFile: true},
			&cli.BoolFlag{Name: "allow-mounts", Usage: "let the command nest sandboxes; host sockets made later are then within reach"},
		}, serviceFlags()...),
		Action: func(c *cli.Context) error {
			result, err := runSandboxed(c)
			if err != nil {
				return err
			}
			result.Reraise()
			return exitStatus(result.Code)
		},
	}
}

func runSandboxed(c *cli.Context) (result sandbox.Result, err error) {
	var sources store.Sources
	if sources.Rules, err = parseEach(c, "allow", parseAllow); err != nil {
		return result, err
	}
	if sources.Labels, err = parseEach(c, "label", policy.ParseLabel); err != nil {
		return result, err
	}
	box, err := sandbox.New()
	if err != nil {
		return result, err
	}
	defer box.Close()
	files, err := findRunFiles(c)
	if err != nil {
		return result, err
	}
	defer files.close()
	var refused recap.Recap
	sources.Policy, sources.Via = files.policy, files.via
	s, err := openService(c, serviceConfig{
		sources: sources, auditPath: files.log, audit: audit.Options{NoRotate: files.logExposed, OnRecord: refused.Add}, quiet: true,
	})
	if err != nil {
		return result, err
	}
	listeners, err := startCommand(c, box, files)
	if err != nil {
		return result, errors.Join(err, s.close())
	}
	defer listeners.Close()

	stop := serveSandbox(c.Context, s, listeners, files.via != "")
	result, err = box.Wait()
	reportExposed(c, s, result.Exposed)
	err = errors.Join(err, stop())
	writeRecap(c, result, refused.Lines(s.policies.Current().Main(), time.Now()))
	return result, err
}

func startCommand(c *cli.Context, box *sandbox.Sandbox, files *runFiles) (sandbox.Listeners, error) {
	hidden, err := files.hidden()
	if err != nil {
		return sandbox.Listeners{}, err
	}
	err = box.Start(sandbox.Command{
		Args: c.Args().Slice(), Env: os.Environ(), Hide: hidden,
		ShareSockets: c.StringSlice("share-socket"), AllowMounts: c.Bool("allow-mounts"),
	})
	if err != nil {
		return sandbox.Listeners{}, err
	}
	return box.Listeners()
}

// serveSandbox serves a sandbox's listeners until stop is called, which closes the service too.
func serveSandbox(ctx context.Context, s *service, listeners sandbox.Listeners, reload bool) (stop func() error) {
	resolving, stopResolving := context.WithCancel(ctx)
	gating, stopGating := context.WithCancel(ctx)
	var resolvers, gates errgroup.Group
	if reload {
		resolvers.Go(func() error { s.watch(resolving); return nil })
	} else {
		go s.loads.report(resolving)
	}
	resolvers.Go(func() error {
		return s.resolver.Serve(resolving, resolver.Listener{UDP: listeners.DNSUDP, TCP: listeners.DNSTCP, Gated: true})
	})
	g := gate.New(gate.Config{
		Policies: s.policies, Audit: s.audit, Machine: s.machine, Resolver: oneClient{s.resolver}, Observe: s.observe,
	})
	for _, listener := range listeners.Gate {
		gates.Go(func() error { return g.Serve(gating, listener) })
	}
	gates.Go(func() error {
		return listeners.ReadRefusals(gating, func(r nft.Refusal) {
			_ = s.audit.Write(packetRecord(r, s.policies.Current().Client(r.Source))) // the log tells of its own failures
		})
	})
	return func() error {
		// The gate goes first: it may still need a look-up to deliver the command's last write.
		listeners.AwaitAccepted()
		stopGating()
		err := gates.Wait()
		stopResolving()
		s.resolver.Close() // nobody is left to read the replies that Serve would wait for
		return errors.Join(err, resolvers.Wait(), s.audit.Close())
	}
}

// oneClient counts a look-up from either of the sandbox's addresses for both.
type oneClient struct{ *resolver.Resolver }

func (r oneClient) Leases(_, addr netip.Addr) (leases []resolver.Lease) {
	for _, client := range sandbox.Addresses() {
		leases = append(leases, r.Resolver.Leases(client, addr)...)
	}
	return leases
}

func writeRecap(c *cli.Context, result sandbox.Result, lines []recap.Line) {
	if result.NotStarted != "" {
		say(c.App.ErrWriter, terminal.Red, "hedgerow:", result.NotStarted)
	}
	if result.MountRefused {
		lines = append([]recap.Line{{Target: "mounting", Why: "is refused by default", Fix: "--allow-mounts"}}, lines...)
	}
	var blocked, observed []recap.Line
	for _, line := range lines {
		if line.Observed {
			observed = append(observed, line)
		} else {
			blocked = append(blocked, line)
		}
	}
	writeRecapLines(c, "blocked:", blocked)
	writeRecapLines(c, "would have blocked, without --observe:", observed)
}

func writeRecapLines(c *cli.Context, heading string, lines []recap.Line) {
	if len(lines) == 0 {
		return
	}
	notef(c, "%s", heading)
	table := terminal.NewTable(c.App.ErrWriter)
	for _, line := range lines[:min(len(lines), recapShown)] {
		table.Row(terminal.Text("  "+line.Target), terminal.Cell{Text: line.Why, Style: terminal.Dim}, terminal.Text(line.Fix))
	}
	_ = table.Flush() // there is nowhere else to say so
	if len(lines) > recapShown {
		fmt.Fprintln(c.App.ErrWriter, "  and more: see 'hedgerow suggest' and 'hedgerow log'")
	}
}

func parseAllow(text string) (policy.Rule, error) {
	pattern, err := policy.ParsePattern(text)
	return policy.Rule{Action: policy.Allow, Pattern: pattern}, err
}
