package executor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
	"github.com/toolbus/toolbus/internal/auth/identity"
	"github.com/toolbus/toolbus/schemas"
)

const (
	defaultPage = 100
	maxPage     = 1000
	// maxScan bounds the records read for one page, which may therefore come back short.
	maxScan = 4000
	// pageTime is when a page from a slow store ends short, well before its caller would give up and ask for it all again.
	pageTime = 2 * time.Second
)

var errBadCursor = schemas.Errorf(schemas.CodeInvalidRequest, "cursor is not one that this request has returned")

func pageLimit(asked int) int {
	if asked <= 0 {
		return defaultPage
	}
	return min(asked, maxPage)
}

// eventCursor points into the journal: at a record, past so many of its events.
type eventCursor struct {
	sequence uint64
	skip     int
}

func (c eventCursor) String() string { return fmt.Sprintf("%d.%d", c.sequence, c.skip) }

// filterOf narrows a reading of the journal as far as subjects can.
// A batch's subject depends on its agent's generation, and all but agents see the batches of every generation.
func (e *Executor) filterOf(ref schemas.BatchRef, viewer schemas.Identity) journal.Filter {
	if viewer.Role == schemas.RoleAgent {
		ref.AgentGeneration = viewer.Generation
	} else if e.options.Identities.Removals(ref.Agent) > 0 {
		ref.BatchID = ""
	}
	if ref.Agent != "" && ref.SessionID != "" && ref.BatchID != "" {
		return addressOf(ref).Filter()
	}
	return journal.SessionFilter(ref.Agent, ref.SessionID)
}

func matchesRef(filter, ref schemas.BatchRef) bool {
	return matches(filter.Agent, ref.Agent) && matches(filter.SessionID, ref.SessionID) && matches(filter.BatchID, ref.BatchID)
}

// eventReader renders the stored events that a request asks for.
type eventReader struct {
	e      *Executor
	ref    schemas.BatchRef
	types  []schemas.EventType
	viewer schemas.Identity
	filter journal.Filter
	limit  int

	cursor eventCursor
	// folds are the unfinished batches met so far, as of their last record read.
	folds map[batch.Key]*batch.Batch
	page  schemas.Events
	room  int
}

// Events reads the stored events that the viewer may see from a cursor, and waits for some if there are none.
func (e *Executor) Events(ctx context.Context, request schemas.EventsRequest, wait time.Duration, viewer schemas.Identity) (schemas.Events, error) {
	r := &eventReader{
		e: e, ref: schemas.BatchRef{Agent: request.Agent, SessionID: request.SessionID, BatchID: request.BatchID},
		types: request.Types, viewer: viewer, limit: pageLimit(request.Limit), room: e.messageRoom(),
		folds: map[batch.Key]*batch.Batch{}, page: schemas.Events{Events: []schemas.Event{}, Cursors: []string{}},
	}
	r.filter = e.filterOf(r.ref, viewer)
	if err := r.seek(ctx, request.Cursor); err != nil {
		return r.page, err
	}
	waiting, stop := context.WithTimeout(ctx, wait)
	defer stop()
	var news chan struct{}
	for {
		if err := r.read(ctx); err != nil && len(r.page.Events) == 0 {
			return r.page, err
		} else if err != nil {
			r.page.More = true // what was read is kept, and the next request meets the error if it lasts
		}
		r.page.Cursor = r.cursor.String()
		if len(r.page.Events) > 0 || r.page.More || waiting.Err() != nil || e.life.Err() != nil {
			return r.page, nil
		}
		if news == nil {
			news = make(chan struct{}, 1)
			sub, err := r.listen(news)
			if err != nil {
				return r.page, err
			}
			defer func() { _ = sub.Unsubscribe() }() // fails only once the connection is closed
			continue
		}
		select {
		case <-news:
		case <-waiting.Done():
		case <-e.life.Done():
		case <-time.After(watcherPoll): // in case a daemon died between storing and publishing
		}
	}
}

func (r *eventReader) listen(news chan<- struct{}) (*nats.Subscription, error) {
	return r.e.nc.Subscribe(bus.EventFilter(r.ref), func(msg *nats.Msg) {
		if !strings.HasSuffix(msg.Subject, ".progress") {
			select {
			case news <- struct{}{}:
			default:
			}
		}
	})
}

func (r *eventReader) seek(ctx context.Context, cursor string) error {
	switch cursor {
	case "":
		return nil
	case schemas.CursorNow:
		state, err := r.e.journal.State(ctx)
		r.cursor.sequence = state.LastSeq + 1
		return err
	}
	if _, err := fmt.Sscanf(cursor, "%d.%d", &r.cursor.sequence, &r.cursor.skip); err != nil || r.cursor.String() != cursor || r.cursor.skip < 0 {
		return errBadCursor
	}
	return nil
}

// read fills the page from the cursor on, up to the journal's end.
func (r *eventReader) read(ctx context.Context) error {
	for scanned, deadline := 0, time.Now().Add(pageTime); scanned < maxScan && time.Now().Before(deadline); scanned++ {
		written := r.e.journal.Seen()
		entry, err := r.e.journal.Next(ctx, r.filter, r.cursor.sequence)
		if err != nil {
			return err
		}
		if entry == nil {
			return r.skipPast(ctx, written)
		}
		if entry.Sequence != r.cursor.sequence {
			r.cursor = eventCursor{sequence: entry.Sequence}
		}
		events, err := r.eventsOf(ctx, entry)
		if err != nil {
			return err
		}
		for ; r.cursor.skip < len(events); r.cursor.skip++ {
			if err := r.add(events[r.cursor.skip]); err != nil || r.page.More {
				return err
			}
		}
		r.cursor = eventCursor{sequence: entry.Sequence + 1}
	}
	r.page.More = true
	return nil
}

// skipPast moves the cursor over records that did not match, which spares the server a search. Where that takes a
// confirmation, it waits until they are many.
func (r *eventReader) skipPast(ctx context.Context, written uint64) error {
	if written < r.cursor.sequence {
		return nil
	}
	if r.e.journal.MayBeBehind() {
		if written-r.cursor.sequence < maxScan {
			return nil
		}
		if err := r.e.journal.Confirm(ctx); err != nil {
			return err
		}
		if missed, err := r.e.journal.Next(ctx, r.filter, r.cursor.sequence); missed != nil || err != nil {
			r.page.More = true
			return err
		}
	}
	r.cursor = eventCursor{sequence: written + 1}
	return nil
}

// eventsOf derives a record's events, for which it needs the batch as it stood before.
func (r *eventReader) eventsOf(ctx context.Context, entry *journal.Entry) ([]batch.Event, error) {
	if !identity.Sees(r.viewer, entry.Agent) {
		return nil, nil
	}
	b := r.folds[entry.Key]
	delete(r.folds, entry.Key)
	switch {
	case entry.Previous == 0:
		b = batch.Fold(entry.Key, nil)
	case b == nil || b.Last != entry.Previous:
		previous, err := r.e.journal.At(ctx, entry.Previous)
		if previous == nil {
			return nil, err
		}
		if b, err = r.e.journal.Fold(ctx, previous); err != nil || b.Request == nil {
			return nil, err
		}
	}
	var events []batch.Event
	b.Apply(&entry.Record, func(event batch.Event) { events = append(events, event) })
	if entry.Open {
		r.folds[entry.Key] = b
	}
	if b.Request == nil || !identity.SeesBatch(r.viewer, b.Request.BatchRef) || !matchesRef(r.ref, b.Request.BatchRef) {
		return nil, nil
	}
	return events, nil
}

// add puts the event at the cursor on the page, or marks the page full.
func (r *eventReader) add(event batch.Event) error {
	const envelopeBytes = 512
	if len(r.types) > 0 && !slices.Contains(r.types, event.Type) {
		return nil
	}
	rendered, err := event.Event(event.Data)
	if err != nil {
		return err
	}
	r.room -= len(rendered.Data) + envelopeBytes
	if count := len(r.page.Events); count == r.limit || count > 0 && r.room < 0 {
		r.page.More = true
		return nil
	}
	r.page.Events = append(r.page.Events, rendered)
	r.page.Cursors = append(r.page.Cursors, eventCursor{r.cursor.sequence, r.cursor.skip + 1}.String())
	return nil
}
