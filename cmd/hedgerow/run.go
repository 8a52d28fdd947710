package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/run"
	"github.com/hedgerow-dns/hedgerow/internal/boundary/run/sandbox"
	"github.com/hedgerow-dns/hedgerow/internal/insight/recap"
	"github.com/hedgerow-dns/hedgerow/internal/terminal"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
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
		}, serverFlags()...),
		Action: logErrors(runAndExit),
	}
}

func runAndExit(c *cli.Context) error {
	result, err := runSandboxed(c)
	writeRecap(c, result)
	if err != nil {
		return err
	}
	result.Reraise()
	return exitStatus(result.Code)
}

func runSandboxed(c *cli.Context) (result run.Result, err error) {
	f := &flagReader{Context: c}
	config := serverConfig(f)
	config.Files = store.Sources{Rules: parseEach(f, "allow", parseAllow), Labels: parseEach(f, "label", policy.ParseLabel)}
	if f.err != nil {
		return result, f.err
	}
	box, err := sandbox.New()
	if err != nil {
		return result, err
	}
	defer box.Close()
	config.Files.Policy = policyPathOrStarter(c)
	return run.Command(c.Context, box, sandbox.Command{
		Args: c.Args().Slice(), Env: os.Environ(), Hide: ownDirs(),
		ShareSockets: c.StringSlice("share-socket"), AllowMounts: c.Bool("allow-mounts"),
	}, config)
}

func writeRecap(c *cli.Context, result run.Result) {
	lines := result.Refused
	if result.NotStarted != "" {
		logger(c).Error().Msg(result.NotStarted)
	}
	if result.MountRefused {
		lines = append([]recap.Line{{Target: "mounting", Why: "is refused by default", Fix: "--allow-mounts"}}, lines...)
	}
	writeRecapLines(c, "blocked:", slices.DeleteFunc(slices.Clone(lines), func(l recap.Line) bool { return l.Observed }))
	writeRecapLines(c, "would have blocked, without --observe:", slices.DeleteFunc(lines, func(l recap.Line) bool { return !l.Observed }))
}

func writeRecapLines(c *cli.Context, heading string, lines []recap.Line) {
	if logsJSON(c) {
		for _, line := range lines {
			logger(c).Warn().Str("target", line.Target).Str("why", line.Why).Str("fix", line.Fix).Msg(strings.TrimSuffix(heading, ":"))
		}
	}
	if logsJSON(c) || len(lines) == 0 {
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
