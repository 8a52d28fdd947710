// Command hedgerow decides which hostnames a sandbox may reach, and records every decision.
package main

import (
	"os"

	"github.com/hedgerow-dns/hedgerow/internal/cmdline"
	"github.com/hedgerow-dns/hedgerow/internal/terminal"
)

func main() {
	os.Exit(exitCode(new(terminal.NewLogger(os.Stderr, false)), cmdline.Run(newApp(), os.Args[1:])))
}
