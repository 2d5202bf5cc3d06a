package main

import (
	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/internal/cli/inbox"
	"github.com/toolbus/toolbus/schemas"
)

func denyCommand() *cobra.Command {
	choice := inbox.Choice{Decision: schemas.DecisionDeny}
	cmd := asClient(&cobra.Command{
		Use:               "deny ID",
		Short:             "Deny a prompt's calls",
		Example:           `  toolbus deny p3f --reason "Use the staging database."`,
		Args:              takes(1, 1),
		ValidArgsFunction: completePrompts,
	}, func(c *client, args []string) error { return c.reply(args[0], choice) })
	addReplyFlags(cmd, &choice)
	return cmd
}
