package executor

import (
	"context"
	"slices"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
	"github.com/toolbus/toolbus/schemas"
)

// A prompt is stored a moment before it is indexed, or seconds before if its daemon dies in between. A client that
// follows events and lists prompts would miss it for good, were the list to trust the index alone.

// indexFresh makes sure that the index has each prompt that is stored by now, and that the request may ask for.
func (e *Executor) indexFresh(ctx context.Context, request schemas.PendingRequest) error {
	if err := e.index.mirror.Sync(ctx); err != nil || request.Cursor != "" {
		return err
	}
	var err error
	if address, whole := e.locate(batch.PromptID, request.PromptID); whole {
		err = e.indexPrompt(ctx, address, request.PromptID)
	} else {
		err = e.indexLatestPrompts(ctx)
	}
	if err != nil {
		return err
	}
	// Another daemon may have vouched for a record whose entry had not come here yet.
	return e.index.mirror.Sync(ctx)
}

func (e *Executor) indexPrompt(ctx context.Context, address journal.Address, id string) error {
	sought := func(prompt batch.Waiting) bool { return prompt.ID == id }
	if entry := e.index.get(address.Key); entry != nil && slices.ContainsFunc(entry.Prompts, sought) {
		return nil
	}
	if err := e.journal.Confirm(ctx); err != nil {
		return err
	}
	b, err := e.journal.Load(ctx, address)
	if err != nil || !slices.ContainsFunc(b.Waiting(), sought) {
		return err
	}
	return e.apply(ctx, address, (*actor).secure)
}

// indexLatestPrompts reads the records that nobody has vouched for, each for one listing only.
func (e *Executor) indexLatestPrompts(ctx context.Context) error {
	if err := e.journal.Confirm(ctx); err != nil {
		return err
	}
	state, err := e.journal.State(ctx)
	for err == nil {
		read := e.freshRead.Load()
		after := max(read, e.sweeper.swept(), max(state.FirstSeq, 1)-1)
		if after >= state.LastSeq {
			return nil
		}
		unsettled, reach := e.sweeper.nextStride(after, state.LastSeq)
		var unlisted []journal.Address
		err = e.journal.Each(ctx, unsettled, func(record *journal.Entry) {
			if entry := e.index.get(record.Key); record.Prompts() && (entry == nil || entry.Last < record.Sequence) {
				unlisted = append(unlisted, record.Address)
			}
		})
		if err == nil {
			err = e.applyAll(ctx, unlisted, (*actor).secure)
		}
		if err == nil {
			e.freshRead.CompareAndSwap(read, reach) // fails if another listing has gone on from there
		}
	}
	return err
}
