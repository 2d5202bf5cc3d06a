package recovery

import (
	"context"
	"slices"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
)

// IndexPrompts makes sure that the index has every prompt that is stored by now or, given a whole prompt id, that one.
//
// A prompt is stored a moment before it is indexed, or seconds before if its daemon dies in between. A client that lists
// prompts and then follows events would miss such a prompt for good, if the list came from the index alone.
func (r *Recovery) IndexPrompts(ctx context.Context, id string) error {
	err := r.Index.Sync(ctx)
	if err != nil {
		return err
	}
	if address, whole := r.Index.Locate(batch.PromptID, id); whole {
		err = r.indexPrompt(ctx, address, id)
	} else {
		err = r.indexLatestPrompts(ctx)
	}
	if err != nil {
		return err
	}
	// Another daemon's report that a record is covered can arrive before the entry that it wrote for it.
	return r.Index.Sync(ctx)
}

func (r *Recovery) indexPrompt(ctx context.Context, address journal.Address, id string) error {
	sought := func(prompt batch.Waiting) bool { return prompt.ID == id }
	if entry := r.Index.Get(address.Key); entry != nil && slices.ContainsFunc(entry.Prompts, sought) {
		return nil
	}
	if err := r.journal.Confirm(ctx); err != nil {
		return err
	}
	b, err := r.journal.Load(ctx, address)
	if err != nil || !slices.ContainsFunc(b.Waiting(), sought) {
		return err
	}
	return r.options.Resume(ctx, []journal.Address{address})
}

// indexLatestPrompts reads the records that are not covered yet. It remembers how far it got, so that no later listing
// reads them again.
func (r *Recovery) indexLatestPrompts(ctx context.Context) error {
	if err := r.journal.Confirm(ctx); err != nil {
		return err
	}
	state, err := r.journal.State(ctx)
	for err == nil {
		read := r.promptsIndexed.Load()
		after := max(read, r.sweeper.swept(), max(state.FirstSeq, 1)-1)
		if after >= state.LastSeq {
			return nil
		}
		uncovered, reach := r.sweeper.nextStride(after, state.LastSeq)
		var missing []journal.Address
		err = r.journal.Each(ctx, uncovered, func(record *journal.Entry) {
			if entry := r.Index.Get(record.Key); record.Prompts() && (entry == nil || entry.Last < record.Sequence) {
				missing = append(missing, record.Address)
			}
		})
		if err == nil {
			err = r.options.Resume(ctx, missing)
		}
		if err == nil {
			r.promptsIndexed.CompareAndSwap(read, reach) // This fails if another listing has gone on from there.
		}
	}
	return err
}
