package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/approver"
	"github.com/toolbus/toolbus/internal/cli/batchfile"
	"github.com/toolbus/toolbus/internal/cli/view"
	"github.com/toolbus/toolbus/schemas"
)

func eventsCommand() *cobra.Command {
	var request schemas.EventsRequest
	var follow bool
	cmd := asClient(&cobra.Command{
		Use:   "events",
		Short: "Print the stored events, oldest first",
		Long: `Print the stored events, oldest first. With --json each line is a CloudEvent, whose
extension "cursor" is where to go on from.`,
		Example: "  toolbus events --follow --cursor now --type permission.requested",
		Args:    takes(0, 0),
	}, func(c *client, _ []string) error {
		if err := c.connect(schemas.RoleObserver, schemas.RoleAgent); err != nil {
			return err
		}
		reader := bus.EventReader{Verb: bus.QueryEvents, Link: c.link, Follow: follow}
		if c.role == schemas.RoleAgent {
			reader.Verb = bus.AgentEvents
		}
		err := reader.Read(c.untimed, request, func(event schemas.Event, cursor string) bool {
			return c.print(approver.StoredEvent{Event: event, Cursor: cursor}, func() { view.Event(c.out, event) }) == nil
		})
		return cmp.Or(err, c.out.Err())
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on with new events, missing none")
	cmd.Flags().StringVar(&request.Agent, "agent", "", "only those of the agent of this `name`")
	cmd.Flags().StringVar(&request.SessionID, "session", "", "only those of the session with this `id`")
	cmd.Flags().StringVar(&request.BatchID, "batch", "", "only those of the batch with this `id`")
	cmd.Flags().StringVar(&request.Cursor, "cursor", "", "start after this `cursor`; \"now\" skips the past")
	names := schemas.EventNames(schemas.EventTypes(schemas.DeliveryStored))
	cmd.Flags().Func("type", "only those of these `types`, such as tool.completed", func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			name, err := batchfile.Word("it", schemas.EventType(text).Name(), names...)
			if err != nil {
				return err
			}
			request.Types = append(request.Types, schemas.EventTypeNamed(name))
		}
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}
