package webhook

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/internal/wire/retry"
)

const (
	renewInterval = 2 * time.Second
	// leaseLife is how long a record must stay unchanged before another daemon takes the lease. Each daemon measures
	// that itself, so their clocks need not agree.
	leaseLife = 10 * time.Second
	// standbyInterval is how often a daemon that does not hold the lease tries to get it.
	standbyInterval = time.Second
	releaseTimeout  = time.Second
)

// leaseRecord is what is stored for a webhook. The cursor and the lease share a key, so only the holder can move the cursor.
type leaseRecord struct {
	// Cursor is just after the last event that the receiver took.
	Cursor string `json:"cursor"`
	Holder string `json:"holder,omitempty"`
}

// lease is the right to send one webhook. It is lost when a write fails.
type lease struct {
	records *store.Bucket[leaseRecord]
	key     string

	mu       sync.Mutex
	record   leaseRecord
	revision uint64
}

// acquire waits until the webhook has no live holder, and takes it.
func (s *Service) acquire(ctx context.Context, id string) (*lease, error) {
	var seen uint64
	var seenAt time.Time
	for {
		record, revision, err := s.records.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		if revision != seen {
			seen, seenAt = revision, time.Now()
		}
		if s.SoleDaemon || record.Holder == "" || record.Holder == s.self || time.Since(seenAt) > leaseLife {
			record.Holder = s.self
			held := &lease{records: s.records, key: id, record: record, revision: revision}
			if err := held.write(ctx, func(*leaseRecord) {}); !errors.Is(err, store.ErrConflict) {
				return held, err
			}
		}
		if retry.Sleep(ctx, standbyInterval); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
}

func (l *lease) write(ctx context.Context, change func(*leaseRecord)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.record)
	revision, err := l.records.Swap(ctx, l.key, l.record, l.revision)
	if err == nil {
		l.revision = revision
	}
	return err
}

func (l *lease) advance(ctx context.Context, cursor string) error {
	return l.write(ctx, func(record *leaseRecord) { record.Cursor = cursor })
}

// renew rewrites the record, which shows that the holder is alive, until a write fails or the context ends.
func (l *lease) renew(ctx context.Context) error {
	for {
		if retry.Sleep(ctx, renewInterval); ctx.Err() != nil {
			return ctx.Err()
		}
		if err := l.write(ctx, func(*leaseRecord) {}); err != nil {
			return err
		}
	}
}

// release gives up the lease. It reads the record again, since a write that was cancelled may or may not have been stored.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	// If this fails, the lease runs out.
	_ = l.records.Update(ctx, l.key, func(record *leaseRecord, _ bool) (bool, error) {
		ours := record.Holder == l.record.Holder
		*record = leaseRecord{Cursor: l.record.Cursor}
		return ours, nil
	})
}
