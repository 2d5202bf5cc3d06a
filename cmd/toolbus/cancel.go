package main

import (
	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/internal/cli/view"
	"github.com/toolbus/toolbus/schemas"
)

func cancelCommand() *cobra.Command {
	var request schemas.CancelRequest
	var index int
	cmd := &cobra.Command{
		Use:   "cancel SESSION BATCH | --job ID",
		Short: "Cancel a batch, one of its calls, or a job",
		Args:  batchOrJob(&request.SessionID, &request.BatchID, &request.JobID),
	}
	cmd.Flags().StringVar(&request.JobID, "job", "", "the `id` of a background call's job")
	cmd.Flags().IntVar(&index, "index", 0, "cancel only the call of this `number`")
	cmd.MarkFlagsMutuallyExclusive("job", "index")
	return asClient(cmd, func(c *client, _ []string) error {
		if cmd.Flags().Changed("index") {
			request.Index = &index
		}
		if err := c.connect(schemas.RoleAgent); err != nil {
			return err
		}
		batch, err := c.agent.Cancel(c.ctx, request)
		if err != nil {
			return err
		}
		return c.print(batch, func() { view.Cancelled(c.out, batch) })
	})
}
