package main

import (
	"embed"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/cmdline"
)

// The scripts ask the binary for candidates, so they never fall behind it.
//
//go:embed completions
var completionScripts embed.FS

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the completion script for bash, zsh or fish",
		ArgsUsage: "SHELL [WORD...]",
		Description: examples(
			"source <(hedgerow completion bash)",
			`hedgerow completion zsh > "${fpath[1]}/_hedgerow"`,
			"hedgerow completion fish > ~/.config/fish/completions/hedgerow.fish",
		),
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "complete", Usage: "print what could finish the last WORD instead, as the scripts ask", Hidden: true},
		},
		Action: completion,
	}
}

func completion(c *cli.Context) error {
	shell := c.Args().First()
	text, err := completionScripts.ReadFile("completions/hedgerow." + shell)
	if err != nil {
		return usagef(c, "no completion for %q: choose bash, zsh or fish", shell)
	}
	if c.Bool("complete") {
		format := map[string]string{"bash": "%[1]s\n", "zsh": "%s:%s\n", "fish": "%s\t%s\n"}[shell]
		text = nil
		for _, candidate := range cmdline.Complete(c.App, c.Args().Tail()) {
			text = fmt.Appendf(text, format, candidate.Word, candidate.Usage)
		}
	}
	_, err = c.App.Writer.Write(text)
	return err
}
