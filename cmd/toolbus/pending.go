package main

import (
	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/internal/cli/view"
	"github.com/toolbus/toolbus/schemas"
)

// promptsInFull is the most prompts that are shown whole when none is named.
const promptsInFull = 5

func pendingCommand() *cobra.Command {
	var request schemas.PendingRequest
	cmd := asClient(&cobra.Command{
		Use:               "pending [ID]",
		Short:             "Show the prompts that wait for a person",
		Args:              takes(0, 1),
		ValidArgsFunction: completePrompts,
	}, func(c *client, args []string) error {
		if len(args) > 0 {
			request.PromptID = args[0]
		}
		if err := c.connect(schemas.RoleObserver); err != nil {
			return err
		}
		prompts, err := c.approver.Pending(c.ctx, request)
		if err != nil {
			return err
		}
		return c.print(schemas.Pending{Prompts: prompts, Total: len(prompts)}, func() {
			switch {
			case len(prompts) == 0 && len(args) > 0:
				c.out.Linef("No waiting prompt has the id %q.", args[0])
			case len(prompts) > promptsInFull:
				view.PromptTable(c.out, prompts)
			default:
				view.Prompts(c.out, prompts)
			}
		})
	})
	cmd.Flags().StringVar(&request.Agent, "agent", "", "only those of the agent of this `name`")
	cmd.Flags().StringVar(&request.SessionID, "session", "", "only those of the session with this `id`")
	return cmd
}
