package main

import (
	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

func forgetCommand() *cobra.Command {
	return asClient(&cobra.Command{
		Use:   "forget SOURCE",
		Short: "Remove a source that no worker serves, and free its id",
		Args:  takes(1, 1),
	}, func(c *client, args []string) error {
		if err := c.connect(schemas.RoleAdmin); err != nil {
			return err
		}
		request := schemas.ForgetRequest{Source: args[0]}
		if _, err := bus.Forget.Retry(c.ctx, c.link, request, 0); err != nil {
			return err
		}
		return c.print(request, func() { c.out.Linef("Forgot %s.", request.Source) })
	})
}
