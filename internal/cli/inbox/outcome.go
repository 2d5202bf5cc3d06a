package inbox

import (
	"context"
	"time"

	"github.com/toolbus/toolbus/internal/wire/retry"

	"github.com/toolbus/toolbus/bus/approver"
	"github.com/toolbus/toolbus/schemas"
)

const (
	// shortWait is for a call that may run for hours. longWait is for one that is quick to end, and may well be denied.
	shortWait = 500 * time.Millisecond
	longWait  = 10 * time.Second
	// readTimeout bounds one reading of history, which only adds to what the person is told.
	readTimeout = 5 * time.Second
	rereadEvery = 50 * time.Millisecond
)

// Outcome reads the batch of an answered prompt, after a moment for the allowed calls to end. It is nil if history
// cannot be read.
func Outcome(ctx context.Context, client *approver.Client, prompt schemas.Prompt, decided schemas.PermissionDecided) *schemas.BatchRecord {
	for began := time.Now(); ; retry.Sleep(ctx, rereadEvery) {
		batch := readBatch(ctx, client, decided.BatchRef)
		if batch == nil || time.Since(began) >= worthWaiting(prompt, decided, batch) {
			return batch
		}
	}
}

// worthWaiting goes by the first allowed call that has not ended, since later ones may be queued behind it.
func worthWaiting(prompt schemas.Prompt, decided schemas.PermissionDecided, batch *schemas.BatchRecord) time.Duration {
	for _, answer := range decided.Calls {
		if answer.Decision != schemas.DecisionAllow || answer.Index >= len(batch.Calls) || batch.Calls[answer.Index].Result != nil {
			continue
		}
		// An edit has yet to be put to policy, and the file behind a diff may have changed.
		if answer.Arguments != nil && batch.Calls[answer.Index].StartedAt.IsZero() || showsDiff(prompt, answer.Index) {
			return longWait
		}
		return shortWait
	}
	return 0
}

func showsDiff(prompt schemas.Prompt, index int) bool {
	for _, call := range prompt.Calls {
		if call.Index == index {
			return call.Preview != nil && call.Preview.Kind == schemas.PreviewDiff
		}
	}
	return false
}

// readBatch is nil if history cannot be read.
func readBatch(ctx context.Context, client *approver.Client, ref schemas.BatchRef) *schemas.BatchRecord {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	request := schemas.BatchesRequest{Agent: ref.Agent, SessionID: ref.SessionID, BatchID: ref.BatchID, Brief: true, Limit: 1}
	for batch, err := range client.Batches(ctx, request) {
		if err == nil {
			return &batch
		}
	}
	return nil
}
