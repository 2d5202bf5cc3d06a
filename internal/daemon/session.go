package daemon

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// noticePoll is how often a waiting updates request looks for catalog notices. Jobs end the wait at once.
const noticePoll = time.Second

// updates has one cursor for two logs: the journal's for jobs, then the catalog's for notices.
func (d *Daemon) updates(ctx context.Context, from caller, request schemas.UpdatesRequest) (schemas.Updates, error) {
	updates := schemas.Updates{Jobs: []schemas.Job{}, Notices: []schemas.Notice{}}
	wait, err := waitFor(&request.WaitMS)
	if err = cmp.Or(err, requiredID("session_id", request.SessionID)); err != nil {
		return updates, err
	}
	jobs := schemas.EventsRequest{Agent: from.Name, SessionID: request.SessionID, Types: []schemas.EventType{schemas.EventJobCompleted}}
	var noticeCursor string
	jobs.Cursor, noticeCursor, _ = strings.Cut(request.Cursor, "/")
	for deadline := time.Now().Add(wait); ; {
		notices, pending, next, err := d.catalog.Notices(ctx, from.Identity, noticeCursor)
		if err != nil {
			return updates, err
		}
		updates.Notices, updates.PendingSources, noticeCursor = append(updates.Notices, notices...), append([]string{}, pending...), next
		if len(updates.Notices) > 0 {
			deadline = time.Now()
		}
		page, err := d.executor.Events(ctx, jobs, min(time.Until(deadline), noticePoll), from.Identity)
		if err != nil {
			return updates, err
		}
		for _, event := range page.Events {
			var job schemas.Job
			if err := wire.Unmarshal(event.Data, &job); err != nil {
				return updates, err
			}
			updates.Jobs = append(updates.Jobs, job)
		}
		jobs.Cursor, updates.Cursor = page.Cursor, page.Cursor+"/"+noticeCursor
		if len(updates.Jobs) > 0 || !page.More && (!time.Now().Before(deadline) || !d.ready.Load()) {
			return updates, nil
		}
	}
}

func (d *Daemon) end(ctx context.Context, from caller, request schemas.EndRequest) (ended schemas.Ended, err error) {
	ended.SessionID = request.SessionID
	if err := requiredID("session_id", request.SessionID); err != nil {
		return ended, err
	}
	// Work is cancelled first, so that no reply to one of its prompts can store a grant afterwards.
	if ended.CancelledBatches, err = d.executor.EndSession(ctx, from.Name, request.SessionID); err != nil {
		return ended, err
	}
	if ended.RevokedGrants, err = d.permission.EndSession(ctx, from.Name, request.SessionID); err != nil {
		return ended, err
	}
	return ended, d.catalog.EndSession(ctx, from.Identity, request.SessionID)
}
