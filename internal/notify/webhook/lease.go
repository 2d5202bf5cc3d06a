package webhook

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolbus/toolbus/internal/storage/store"
)

const (
	renewInterval = 2 * time.Second
	// leaseLife is how long a place must go unwritten before another daemon takes it. No clocks are compared.
	leaseLife = 10 * time.Second
	// lookInterval is how often a daemon that stands by reads the place.
	lookInterval   = time.Second
	releaseTimeout = time.Second
)

// place is what is stored for a webhook. Cursor and lease share a key, so only the holder can move the cursor.
type place struct {
	// Cursor is just after the last event that the receiver took.
	Cursor string `json:"cursor"`
	Holder string `json:"holder,omitempty"`
}

// lease is the right to send one webhook. It is lost when a write fails.
type lease struct {
	places *store.Bucket[place]
	key    string

	mu       sync.Mutex
	place    place
	revision uint64
}

// acquire waits until the webhook has no live holder, and takes it.
func (s *Service) acquire(ctx context.Context, id string) (*lease, error) {
	var seen uint64
	var seenAt time.Time
	for {
		at, revision, err := s.places.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		if revision != seen {
			seen, seenAt = revision, time.Now()
		}
		if s.SoleDaemon || at.Holder == "" || at.Holder == s.self || time.Since(seenAt) > leaseLife {
			at.Holder = s.self
			held := &lease{places: s.places, key: id, place: at, revision: revision}
			if err := held.write(ctx, func(*place) {}); !errors.Is(err, store.ErrConflict) {
				return held, err
			}
		}
		if !pause(ctx, lookInterval) {
			return nil, ctx.Err()
		}
	}
}

func (l *lease) write(ctx context.Context, change func(*place)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.place)
	revision, err := l.places.Swap(ctx, l.key, l.place, l.revision)
	if err == nil {
		l.revision = revision
	}
	return err
}

func (l *lease) advance(ctx context.Context, cursor string) error {
	return l.write(ctx, func(at *place) { at.Cursor = cursor })
}

// keep renews the lease until that fails or the context ends.
func (l *lease) keep(ctx context.Context) error {
	for pause(ctx, renewInterval) {
		if err := l.write(ctx, func(*place) {}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// release reads the place anew, since a write that was cut short may have been stored or not.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	// If this fails, the lease runs out.
	_ = l.places.Update(ctx, l.key, func(at *place, _ bool) (bool, error) {
		ours := at.Holder == l.place.Holder
		*at = place{Cursor: l.place.Cursor}
		return ours, nil
	})
}

// pause reports whether the time passed before the context ended.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
