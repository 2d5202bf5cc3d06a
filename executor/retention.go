package executor

import (
	"context"
	"errors"
	"time"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
	"github.com/toolbus/toolbus/internal/storage/store"
)

const checkpointsKey = "checkpoints"

// checkpoint says that at a time, every batch with a record before a sequence had finished. Trimming to a checkpoint
// that is one retention period old therefore keeps each batch for that long after it finished.
type checkpoint struct {
	Time     time.Time `json:"time"`
	Sequence uint64    `json:"sequence"`
}

func trimInterval(retention time.Duration) time.Duration {
	return min(max(retention/32, time.Second), time.Hour)
}

// oldestOpen is a sequence before which no unfinished batch has a record.
func (e *Executor) oldestOpen(ctx context.Context) (uint64, error) {
	// The mark is read first: a batch behind it was indexed before it moved.
	oldest := e.sweeper.swept() + 1
	if err := e.index.mirror.Sync(ctx); err != nil {
		return 0, err
	}
	e.index.each(func(_ batch.Key, entry *openEntry) { oldest = min(oldest, entry.First) })
	return oldest, nil
}

// trim notes a checkpoint, and drops what is older than the retention period.
func (e *Executor) trim(ctx context.Context) error {
	oldest, err := e.oldestOpen(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	var due checkpoint
	err = e.checkpoints.Update(ctx, checkpointsKey, func(points *[]checkpoint, _ bool) (bool, error) {
		kept := *points
		for len(kept) > 1 && now.Sub(kept[1].Time) >= e.retention() {
			kept = kept[1:]
		}
		if len(kept) > 0 && now.Sub(kept[0].Time) >= e.retention() {
			due = kept[0]
		}
		if len(kept) == 0 || oldest > kept[len(kept)-1].Sequence {
			*points = append(kept, checkpoint{Time: now, Sequence: oldest})
			return true, nil
		}
		return false, nil
	})
	// A full store may refuse the new checkpoint, and is then all the more in need of the old one.
	if due.Sequence == 0 || errors.Is(err, store.ErrNewerFormat) {
		return err
	}
	return errors.Join(err, e.dropBefore(ctx, due))
}

func (e *Executor) dropBefore(ctx context.Context, due checkpoint) error {
	if err := e.journal.Trim(ctx, due.Sequence); err != nil {
		return err
	}
	// A large result is no older than the first record of its batch.
	cutoff := due.Time
	first, err := e.journal.Next(ctx, journal.SessionFilter("", ""), due.Sequence)
	if err != nil {
		return err
	}
	if first != nil && first.Time.Before(cutoff) {
		cutoff = first.Time
	}
	return e.options.Results.Trim(ctx, cutoff)
}

func (e *Executor) retention() time.Duration { return time.Duration(e.options.Settings.Retention) }
