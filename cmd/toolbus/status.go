package main

import (
	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/internal/cli/view"
	"github.com/toolbus/toolbus/schemas"
)

func statusCommand() *cobra.Command {
	return asClient(&cobra.Command{
		Use:   "status",
		Short: "Show the daemons, their sources, the backlog and storage",
		Args:  takes(0, 0),
	}, func(c *client, _ []string) error {
		if err := c.connect(schemas.RoleObserver); err != nil {
			return err
		}
		status, err := c.approver.Status(c.ctx)
		if err != nil {
			return err
		}
		return c.print(status, func() { view.Status(c.out, status) })
	})
}
