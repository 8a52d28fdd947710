package cmdline

import (
	"cmp"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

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
