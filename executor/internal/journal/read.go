package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/internal/wire"
)

// Entry is a record with the address of its batch.
type Entry struct {
	Address
	batch.Record
}

// At reads the record at a sequence that is known to have been written. It returns nil if the record has been removed.
func (j *Journal) At(ctx context.Context, sequence uint64) (*Entry, error) {
	entry, err := j.read(ctx, store.Query{Sequence: sequence})
	if entry == nil && err == nil && j.MayBeBehind() {
		return j.confirmRemoved(ctx, sequence)
	}
	return entry, err
}

// Each reads the records at many sequences, a few at a time. Its calls of visit come in any order, and never overlap.
func (j *Journal) Each(ctx context.Context, sequences []uint64, visit func(*Entry)) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, sequence := range sequences {
		group.Go(func() error {
			entry, err := j.At(ctx, sequence)
			if entry != nil {
				mu.Lock()
				defer mu.Unlock()
				visit(entry)
			}
			return err
		})
	}
	return group.Wait()
}

// Next reads the first matching record from a sequence on. Like Last, it returns nil if it finds none.
func (j *Journal) Next(ctx context.Context, filter Filter, from uint64) (*Entry, error) {
	return j.read(ctx, store.Query{Sequence: max(from, 1), NextOn: string(filter)})
}

// Last reads a batch's newest record.
func (j *Journal) Last(ctx context.Context, address Address) (*Entry, error) {
	return j.read(ctx, store.Query{LastOn: string(address.Filter())})
}

func (j *Journal) read(ctx context.Context, query store.Query) (*Entry, error) {
	msg, err := j.store.Read(ctx, streamName, query)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	j.markSeen(msg.Sequence)
	entry := &Entry{}
	if entry.Address, err = addressOf(msg.Subject); err != nil {
		return nil, err
	}
	err = wire.Unmarshal(msg.Data, &entry.Record)
	if newer := store.CheckFormat(entry.Format); newer != nil {
		err = newer
	}
	if err != nil {
		return nil, fmt.Errorf("journal record %d: %w", msg.Sequence, err)
	}
	entry.Sequence = msg.Sequence
	return entry, nil
}

// Load folds a batch from all its records. One that was never accepted, or is past retention, has no Request.
func (j *Journal) Load(ctx context.Context, address Address) (*batch.Batch, error) {
	last, err := j.Last(ctx, address)
	if last == nil && err == nil && j.MayBeBehind() {
		last, err = j.ConfirmedLast(ctx, address)
	}
	if err != nil || last == nil {
		return batch.Fold(address.Key, nil), err
	}
	return j.Fold(ctx, last)
}

// Fold builds a batch as it stood after one of its records.
func (j *Journal) Fold(ctx context.Context, last *Entry) (*batch.Batch, error) {
	records := []batch.Record{last.Record}
	for previous := last.Previous; previous != 0; {
		entry, err := j.At(ctx, previous)
		if err != nil {
			return nil, err
		}
		if entry == nil {
			// Retention has removed the batch's earlier records. It does that only to a finished batch that has expired.
			return &batch.Batch{Key: last.Key, Last: last.Sequence}, nil
		}
		records, previous = append(records, entry.Record), entry.Previous
	}
	slices.Reverse(records)
	return batch.Fold(last.Key, records), nil
}

// FirstAfter finds, in [low, high), the sequence of the first record written after a time, or else returns high.
func (j *Journal) FirstAfter(ctx context.Context, moment time.Time, low, high uint64) (uint64, error) {
	for low < high {
		middle := low + (high-low)/2
		entry, err := j.At(ctx, middle)
		if err != nil {
			return 0, err
		}
		if entry != nil && entry.Time.After(moment) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return high, nil
}
