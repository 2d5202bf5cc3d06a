package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/schemas"
)

func getCommand() *cobra.Command {
	var request schemas.GetRequest
	var wait, full bool
	cmd := asClient(&cobra.Command{
		Use:   "get SESSION BATCH | --job ID",
		Short: "Print a batch's or a job's results",
		Long:  "Print a batch's or a job's results. The exit status is that of run.",
		Args:  batchOrJob(&request.SessionID, &request.BatchID, &request.JobID),
	}, func(c *client, _ []string) error {
		if err := c.connect(schemas.RoleAgent); err != nil {
			return err
		}
		batch, err := c.agent.Get(c.ctx, request)
		if err == nil && wait {
			batch, err = c.waitFor(request, batch)
		}
		for i, result := range batch.Results {
			if err == nil && full && result.Truncated {
				c.resetTimeout()
				batch.Results[i], err = c.agent.FullResult(c.ctx, batch.SessionID, result.Ref)
			}
		}
		if err != nil {
			return err
		}
		return c.printBatch(batch)
	})
	cmd.Flags().StringVar(&request.JobID, "job", "", "the `id` of a background call's job")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until it has finished")
	cmd.Flags().BoolVar(&full, "full", false, "print the whole of each result that was cut short")
	return cmd
}

func (c *client) waitFor(request schemas.GetRequest, batch schemas.Batch) (schemas.Batch, error) {
	watcher, err := c.watcher(batch.SessionID, batch.BatchID)
	if err != nil {
		return batch, err
	}
	return watcher.Wait(c.untimed, request, batch)
}

// batchOrJob takes a batch's two ids from the arguments, unless a flag names a job.
func batchOrJob(sessionID, batchID, jobID *string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if *jobID != "" {
			return takes(0, 0)(cmd, args)
		}
		if len(args) != 2 {
			return withUsage(cmd, errors.New("give the session's id and the batch's, as run printed them"))
		}
		*sessionID, *batchID = args[0], args[1]
		return nil
	}
}
