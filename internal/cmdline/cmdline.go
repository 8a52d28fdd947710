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
	"cmp"
	"fmt"
	"os"
	"reflect"
	"regexp"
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

// Variable returns the environment variable that gave a flag its value, or "" if none did.
func Variable(c *cli.Context, name string) string {
	if flag := findFlag(c.Command, name); flag != nil && flag.IsSet() {
		return variableOf(flag)
	}
	return ""
}

func variableOf(flag cli.Flag) string {
	return "HEDGEROW_" + strings.ToUpper(strings.ReplaceAll(flag.Names()[0], "-", "_"))
}

// bindVariables sets EnvVars, which each type of flag has as a field of its own.
// It skips an empty variable, which the library would take for a value, and one
// that a flag replaces, which the library would still parse.
func bindVariables(command *cli.Command, given []cli.Flag) {
	for _, flag := range command.Flags {
		if variable := variableOf(flag); os.Getenv(variable) != "" && !slices.Contains(given, flag) {
			reflect.ValueOf(flag).Elem().FieldByName("EnvVars").Set(reflect.ValueOf([]string{variable}))
		}
	}
}

// splitVariables splits the variable of each repeatable flag at its commas.
// The library can only do so if it splits the command line's values too.
func splitVariables(c *cli.Context) error {
	for _, flag := range c.Command.Flags {
		if !repeatable(flag) || !flag.IsSet() {
			continue
		}
		name := flag.Names()[0]
		for value := range strings.SplitSeq(c.StringSlice(name)[0], ",") {
			if err := c.Set(name, value); err != nil { // the first replaces the variable's value
				return err
			}
		}
	}
	return nil
}

// invalidValue rewords the library's errors, which do not say what a valid value is:
//
//	invalid value "60" for flag -max-ttl: parse error
//	could not parse "60" as duration value from environment variable "HEDGEROW_MAX_TTL" for flag max-ttl: ...
func invalidValue(c *cli.Context, err error, _ bool) error {
	match := regexp.MustCompile(`(".*?")(?: as .* variable "(\w+)")? for (?:flag )?-?([\w-]+): (.*)`).FindStringSubmatch(err.Error())
	if match == nil {
		return Usagef(c.Command, "%w", err)
	}
	value, variable, name, advice := match[1], match[2], match[3], match[4]
	switch findFlag(c.Command, name).(type) {
	case *cli.BoolFlag:
		advice = "use true or false"
	case *cli.IntFlag:
		advice = "use a whole number"
	case *cli.DurationFlag:
		advice = "use a duration such as 30s, 5m or 2h"
	}
	return Usagef(c.Command, "%s: %s is not valid: %s", cmp.Or(variable, dashed(name)), value, advice)
}
