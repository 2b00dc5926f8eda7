package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/clierr"
)

func unknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return clierr.Usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return clierr.Usagef("unknown command %q", args[0])
}

// argsOfUse checks the number of arguments against the usage line, such as "logs NAME [COMPONENT]" or "load CLUSTER FILE...".
func argsOfUse(cmd *cobra.Command, args []string) error {
	words := strings.Fields(cmd.Use)[1:]
	if len(args) < len(words) && !strings.HasPrefix(words[len(args)], "[") {
		return clierr.Usagef("%s is missing; usage: %s", strings.TrimSuffix(words[len(args)], "..."), cmd.UseLine())
	}
	if len(args) > len(words) && !strings.HasSuffix(cmd.Use, "...") {
		return clierr.Usagef("too many arguments; usage: %s", cmd.UseLine())
	}
	return nil
}
