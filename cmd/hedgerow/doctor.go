package main

import (
	"errors"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/enforce"
	"github.com/hedgerow-dns/hedgerow/internal/doctor"
	"github.com/hedgerow-dns/hedgerow/internal/terminal"
	"github.com/hedgerow-dns/hedgerow/resolver/upstream"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:      "doctor",
		Usage:     "check what this machine can do, and say what to change",
		ArgsUsage: "[TOPIC...]",
		Description: "The topics are serve, run and enforce, for whether each can work, and boundary, for\n" +
			"whether enforcement is in force with no way round it. Exits 1 if a check fails." + examples(
			"hedgerow doctor",
			"hedgerow doctor run",
			"hedgerow doctor boundary --json",
		),
		Flags:  []cli.Flag{policyFlag(), auditLogFlag(), listenFlag(), upstreamFlag(), enforceFlag(), jsonFlag()},
		Action: runDoctor,
	}
}

func runDoctor(c *cli.Context) error {
	var topics []doctor.Topic
	for _, text := range c.Args().Slice() {
		topic, err := doctor.ParseTopic(text)
		if err != nil {
			return usagef(c, "%w", err)
		}
		topics = append(topics, topic)
	}
	setup, err := doctorSetup(c)
	if err != nil {
		return err
	}
	report := doctor.Examine(c.Context, setup, topics...)
	return writeOutcome(c, report.OK, report, func() error { return writeChecks(c, report.Checks) })
}

func doctorSetup(c *cli.Context) (setup doctor.Setup, err error) {
	setup.DockerHost = os.Getenv("DOCKER_HOST")
	if setup.Policy, err = policyPath(c); err != nil && !errors.Is(err, errNoPolicy) {
		return setup, err
	}
	if setup.AuditLog, err = auditLogPath(c); err != nil {
		return setup, err
	}
	if setup.Listen, err = parseEach(c, "listen", parseDNSAddr); err != nil {
		return setup, err
	}
	if setup.Upstream.Servers, err = parseEach(c, "upstream", upstream.ParseAddress); err != nil {
		return setup, err
	}
	setup.Interfaces, err = parseEach(c, "enforce", enforce.ParseInterface)
	return setup, err
}

func writeChecks(c *cli.Context, checks []doctor.Check) error {
	styles := map[doctor.Status]terminal.Style{doctor.OK: terminal.Green, doctor.Warn: terminal.Yellow, doctor.Fail: terminal.Red}
	table := terminal.NewTable(c.App.Writer)
	for _, check := range checks {
		topic, status := terminal.Text(string(check.Topic)), terminal.Cell{Text: string(check.Status), Style: styles[check.Status]}
		for line := range strings.Lines(check.Message + "\n" + check.Fix) {
			table.Row(topic, status, terminal.Text(strings.TrimSuffix(line, "\n")))
			topic, status = terminal.Cell{}, terminal.Cell{}
		}
	}
	return table.Flush()
}
