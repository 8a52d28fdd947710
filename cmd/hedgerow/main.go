// Command hedgerow decides which hostnames a sandbox may reach, and records every decision.
package main

import (
	"os"

	"github.com/hedgerow-dns/hedgerow/internal/cmdline"
)

func main() {
	os.Exit(exitCode(os.Stderr, cmdline.Run(newApp(), os.Args[1:])))
}
