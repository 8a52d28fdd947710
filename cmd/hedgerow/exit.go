package main

import (
	"errors"
	"strconv"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/cmdline"
)

// An exitStatus is an error that sets the exit status and prints nothing: the
// command has already said what there was to say.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// errNegative is the answer "no": blocked, invalid, or differences found.
const errNegative exitStatus = 1

// usagef returns the error for a mistake on the command line, which points to the help.
func usagef(c *cli.Context, format string, args ...any) error {
	return cmdline.Usagef(c.Command, format, args...)
}

// exitCode prints a command's error, if it has one to print, and returns its exit status.
func exitCode(log *zerolog.Logger, err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	log.Error().Msg(err.Error())
	return 2 // a usage or I/O error
}
