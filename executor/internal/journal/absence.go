package journal

import (
	"context"
	"errors"
	"fmt"
)

var errBehind = errors.New("the NATS server that answered is behind the others")

// MayBeBehind reports whether a read may be answered by a replica that lags. If so, a read that finds nothing can be
// trusted only after Confirm.
func (j *Journal) MayBeBehind() bool { return j.store.Replicated() }

// Confirm fails unless the journal's leader has a majority.
func (j *Journal) Confirm(ctx context.Context) error { return j.store.Confirm(ctx, streamName) }

// ConfirmedLast is Last after Confirm.
func (j *Journal) ConfirmedLast(ctx context.Context, address Address) (*Entry, error) {
	if err := j.Confirm(ctx); err != nil {
		return nil, err
	}
	return j.Last(ctx, address)
}

// confirmRemoved is for a record that was once written, and that a read did not find. A lagging replica may simply not
// have it yet, so it counts as removed only if the journal has a later record or starts after it.
func (j *Journal) confirmRemoved(ctx context.Context, sequence uint64) (*Entry, error) {
	next, err := j.Next(ctx, SessionFilter("", ""), sequence)
	if err != nil || next != nil && next.Sequence > sequence {
		return nil, err
	}
	if next != nil {
		return next, nil
	}
	state, err := j.State(ctx)
	if err == nil && state.FirstSeq <= sequence {
		err = fmt.Errorf("journal record %d: %w", sequence, errBehind)
	}
	return nil, err
}
