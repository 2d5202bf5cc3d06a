package main

import (
	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/internal/cli/view"
	"github.com/toolbus/toolbus/schemas"
)

func endCommand() *cobra.Command {
	return asClient(&cobra.Command{
		Use:   "end SESSION",
		Short: "Cancel a session's work, and drop its grants",
		Args:  takes(1, 1),
	}, func(c *client, args []string) error {
		if err := c.connect(schemas.RoleAgent); err != nil {
			return err
		}
		ended, err := c.agent.End(c.ctx, args[0])
		if err != nil {
			return err
		}
		return c.print(ended, func() {
			c.out.Linef("Ended session %s: cancelled %s, revoked %s.",
				ended.SessionID, view.Count(ended.CancelledBatches, "batch"), view.Count(ended.RevokedGrants, "grant"))
		})
	})
}
