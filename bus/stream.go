package bus

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/internal/wire/retry"
	"github.com/toolbus/toolbus/schemas"
)

// Subscribe delivers the live events on a subject until the context ends or the connection closes, and then closes
// the channel. It returns once the server has the subscription.
func Subscribe(ctx context.Context, nc *nats.Conn, subject string) (<-chan schemas.Event, error) {
	subscription, err := nc.SubscribeSync(subject)
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	if nc.IsConnected() {
		// If this fails the connection is being remade, which renews the subscription.
		flush, cancel := context.WithTimeout(ctx, firstGrace)
		_ = nc.FlushWithContext(flush)
		cancel()
	}
	events := make(chan schemas.Event)
	go func() {
		defer close(events)
		defer func() { _ = subscription.Unsubscribe() }()
		for ctx.Err() == nil && subscription.IsValid() {
			var event schemas.Event
			if msg, err := subscription.NextMsgWithContext(ctx); err != nil || wire.Unmarshal(msg.Data, &event) != nil {
				continue // live events are best effort, so a reader that fell behind goes on
			}
			select {
			case events <- event:
			case <-ctx.Done():
			}
		}
	}()
	return events, nil
}

// EventReader reads stored events, page after page.
type EventReader struct {
	Verb Verb[schemas.EventsRequest, schemas.Events]
	Link Link
	// Follow waits for more at the end of what is stored.
	Follow bool
}

// Read passes each event, with the cursor after it, to a function, until that returns false.
func (r EventReader) Read(ctx context.Context, request schemas.EventsRequest, each func(schemas.Event, string) bool) error {
	return r.ReadPages(ctx, request, func(page schemas.Events) bool {
		for i, event := range page.Events {
			if !each(event, page.Cursors[i]) {
				return false
			}
		}
		return true
	})
}

// ReadPages is Read for a function that takes a page at a time, which may be empty.
func (r EventReader) ReadPages(ctx context.Context, request schemas.EventsRequest, each func(schemas.Events) bool) error {
	// The first request does not wait: if it were lost and repeated, "now" would have moved past some events.
	var hold time.Duration
	for {
		request.WaitMS = hold.Milliseconds()
		page, err := r.Verb.Retry(ctx, r.Link, request, hold)
		if err != nil {
			return err
		}
		if len(page.Cursors) != len(page.Events) {
			return fmt.Errorf("the daemon sent %d events with %d cursors", len(page.Events), len(page.Cursors))
		}
		if !each(page) {
			return nil
		}
		request.Cursor = page.Cursor
		switch {
		case page.More:
		case !r.Follow:
			return nil
		case len(page.Events) == 0:
			retry.Sleep(ctx, PollPause)
			fallthrough
		default:
			hold = PollWait
		}
	}
}

// ReadResult reads the whole of a result that was truncated.
func ReadResult(
	ctx context.Context, verb Verb[schemas.BlobRequest, schemas.Blob], link Link, request schemas.BlobRequest,
) (schemas.Result, error) {
	var result schemas.Result
	var whole []byte
	for {
		request.Offset = int64(len(whole))
		part, err := verb.Retry(ctx, link, request, 0)
		if err != nil {
			return result, err
		}
		if whole = append(whole, part.Data...); part.EOF || len(part.Data) == 0 {
			break
		}
	}
	if err := wire.Unmarshal(whole, &result); err != nil {
		return result, fmt.Errorf("the result %s is unreadable: %w", request.Ref, err)
	}
	return result, nil
}
