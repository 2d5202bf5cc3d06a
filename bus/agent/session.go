package agent

import (
	"context"
	"time"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/wire/retry"
	"github.com/toolbus/toolbus/schemas"
)

// Tools lists all that the agent may call. With a Format, the list is that provider's "tools"; without, each entry is
// a schemas.ListedTool.
func (c *Client) Tools(ctx context.Context, request schemas.ToolsRequest) (schemas.Tools, error) {
	var all schemas.Tools
	for request.Cursor = ""; ; {
		page, err := bus.Tools.Retry(ctx, c.link, request, 0)
		switch {
		case request.Cursor != "" && bus.Refused(err, schemas.CodeConflict):
			request.Cursor = "" // the catalog changed between two pages
			continue
		case err != nil:
			return schemas.Tools{}, err
		case request.Cursor == "":
			all = page
		default:
			all.Tools = append(all.Tools, page.Tools...)
		}
		if request.Cursor, all.NextCursor = page.NextCursor, ""; request.Cursor == "" {
			return all, nil
		}
	}
}

// Updates returns what a model should hear between turns: finished jobs, and news of the catalog. Pass the cursor of
// each answer to the next request.
func (c *Client) Updates(ctx context.Context, request schemas.UpdatesRequest) (schemas.Updates, error) {
	wait := newWait(&request.WaitMS, "")
	for {
		hold := wait.nextPoll()
		request.WaitMS = hold.Milliseconds()
		updates, err := bus.Updates.Retry(ctx, c.link, request, hold)
		if err != nil || len(updates.Jobs)+len(updates.Notices) > 0 || wait.nextPoll() < time.Millisecond {
			return updates, err
		}
		request.Cursor = updates.Cursor
		retry.Sleep(ctx, bus.PollPause)
	}
}

// End cancels a session's work, and drops its grants and loaded tools.
func (c *Client) End(ctx context.Context, sessionID string) (schemas.Ended, error) {
	return bus.End.Retry(ctx, c.link, schemas.EndRequest{SessionID: sessionID}, 0)
}
