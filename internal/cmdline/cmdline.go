// Package cmdline runs a urfave/cli application with Hedgerow's conventions.
//
// A command declares Name, Usage, Flags and Action, and ends its Description
// with [Examples]. The rest follows from the declaration:
//
//   - Each flag has a HEDGEROW_ variable, and may stand before or after arguments.
//   - ArgsUsage sets how many arguments are accepted: "N M", "[FILE]", "HOST...".
//     If it starts with "--", the first argument ends the flags.
//   - The help, the manual and completion describe it.
package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// Run runs the command that args name. It returns every error, and never exits.
func Run(app *cli.App, args []string) error {
	app.ExitErrHandler = func(*cli.Context, error) {} // the default exits before deferred calls have run
	app.DisableSliceFlagSeparator = true              // a label's value may hold a comma
	app.HideHelp = true                               // or "check h" would be a request for help
	app.Setup()
	for _, command := range allCommands(app.Commands) {
		command.HideHelp = true
		command.OnUsageError = invalidValue
		command.Before = splitVariables
		command.Description, command.UsageText = cutExamples(command.Description)
		for _, sub := range command.Subcommands {
			sub.HelpName = command.HelpName + " " + sub.Name
		}
	}

	line, err := parse(app, args)
	if err != nil {
		return err
	}
	if line.help {
		return writeHelp(app.Writer, line.command)
	}
	if err := line.checkArgs(); err != nil {
		return err
	}
	bindVariables(line.command, line.given)
	return app.Run(slices.Concat(strings.Fields(line.command.HelpName), line.flags, []string{"--"}, line.args))
}

// allCommands returns the commands, each followed by those below it.
func allCommands(commands []*cli.Command) (all []*cli.Command) {
	for _, command := range commands {
		all = append(append(all, command), allCommands(command.Subcommands)...)
	}
	return all
}

// Usagef returns the error for a mistake on the command line, which points to the command's help.
func Usagef(command *cli.Command, format string, args ...any) error {
	return fmt.Errorf("%w\nRun '%s --help' for usage.", fmt.Errorf(format, args...), command.HelpName) //nolint:revive,staticcheck // The second line is a sentence.
}

func findFlag(command *cli.Command, name string) cli.DocGenerationFlag {
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag.(cli.DocGenerationFlag)
		}
	}
	return nil
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

func repeatable(flag cli.Flag) bool {
	_, ok := flag.(cli.DocGenerationSliceFlag)
	return ok
}
