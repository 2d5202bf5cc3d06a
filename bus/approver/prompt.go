package approver

import (
	"context"
	"iter"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

// Pending lists all the waiting prompts that match, oldest first, with their previews. It includes those that only
// other approvers may answer.
func (c *Client) Pending(ctx context.Context, request schemas.PendingRequest) ([]schemas.Prompt, error) {
	return c.list(ctx, bus.QueryPending, request)
}

func (c *Client) list(
	ctx context.Context, verb bus.Verb[schemas.PendingRequest, schemas.Pending], request schemas.PendingRequest,
) ([]schemas.Prompt, error) {
	prompts := []schemas.Prompt{}
	for {
		page, err := verb.Retry(ctx, c.link, request, 0)
		if err != nil {
			return nil, err
		}
		prompts = append(prompts, page.Prompts...)
		if request.Cursor = page.NextCursor; request.Cursor == "" {
			return prompts, nil
		}
	}
}

// Prompts yields each prompt that this approver may answer, once and with its previews: those that wait now, and then
// each new one, until the context ends. It misses none that still waits, whatever restarts. An error ends the sequence.
func (c *Client) Prompts(ctx context.Context) iter.Seq2[schemas.Prompt, error] {
	return func(yield func(schemas.Prompt, error) bool) {
		if err := c.watchPrompts(ctx, func(prompt schemas.Prompt) bool { return yield(prompt, nil) }); err != nil {
			yield(schemas.Prompt{}, err)
		}
	}
}

func (c *Client) watchPrompts(ctx context.Context, each func(schemas.Prompt) bool) error {
	// The cursor is taken before the list, so a prompt may be in both, but not in neither.
	requested := schemas.EventsRequest{Cursor: schemas.CursorNow, Types: []schemas.EventType{schemas.EventPermissionRequested}}
	now, err := bus.QueryEvents.Retry(ctx, c.link, requested, 0)
	if err != nil {
		return err
	}
	waiting, err := c.list(ctx, bus.Pending, schemas.PendingRequest{})
	if err != nil {
		return err
	}
	listed := make(map[string]bool, len(waiting))
	for _, prompt := range waiting {
		if listed[prompt.PromptID] = true; !each(prompt) {
			return nil
		}
	}
	requested.Cursor = now.Cursor
	for event, err := range c.Follow(ctx, requested) {
		var prompt schemas.Prompt
		if err == nil {
			err = bus.Unmarshal(event.Data, &prompt)
		}
		if err == nil && !listed[prompt.PromptID] {
			// The event has no previews, and the prompt may have ended since.
			waiting, err = c.list(ctx, bus.Pending, schemas.PendingRequest{PromptID: prompt.PromptID})
			if len(waiting) > 0 && !each(waiting[0]) {
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Reply answers a prompt. The first reply wins: a different later one is refused as a conflict.
func (c *Client) Reply(ctx context.Context, request schemas.ReplyRequest) (schemas.PermissionDecided, error) {
	return bus.Reply.Retry(ctx, c.link, request, 0)
}

// Grants lists all the grants that match.
func (c *Client) Grants(ctx context.Context, request schemas.GrantsRequest) ([]schemas.Grant, error) {
	grants := []schemas.Grant{}
	for {
		page, err := bus.QueryGrants.Retry(ctx, c.link, request, 0)
		if err != nil {
			return nil, err
		}
		grants = append(grants, page.Grants...)
		if request.Cursor = page.NextCursor; request.Cursor == "" {
			return grants, nil
		}
	}
}

// Revoke ends a grant, and returns it. From then on no call starts on that grant, which also holds if the error is
// not_found.
func (c *Client) Revoke(ctx context.Context, grantID string) (schemas.Grant, error) {
	return bus.Revoke.Retry(ctx, c.link, schemas.RevokeRequest{GrantID: grantID}, 0)
}
