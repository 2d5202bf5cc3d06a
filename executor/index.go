package executor

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
	"github.com/toolbus/toolbus/internal/storage/store"
)

const (
	tendInterval = 500 * time.Millisecond
	// maxExpiries bounds one round of tending, so that a flood of expiring prompts does not delay a takeover.
	maxExpiries = 1000
)

// openIndex lists the unfinished batches that wait for a person or have run for some seconds. A quick batch never
// enters it. It only says where to look: the journal has the last word.
type openIndex struct {
	bucket *store.Bucket[openEntry]
	mirror *store.Mirror[openEntry]

	mu       sync.RWMutex
	entries  map[batch.Key]*openEntry
	perAgent map[string]int
	// owned and firstDue spare tending a look at every waiting batch. No entry without an owner is due before firstDue.
	owned    map[batch.Key]*openEntry
	firstDue atomic.Int64
}

// openEntry is stored. Once in the index it is never changed, only replaced.
type openEntry struct {
	Agent           string `json:"agent"`
	AgentGeneration int    `json:"agent_generation,omitempty"`
	SessionID       string `json:"session_id"`
	Principal       string `json:"principal,omitempty"`
	// First and Last are sequences of the batch's records.
	First   uint64          `json:"first"`
	Last    uint64          `json:"last"`
	Owner   string          `json:"owner,omitempty"`
	Prompts []batch.Waiting `json:"prompts,omitempty"`
}

func openOpenIndex(ctx context.Context, s *store.Store) (*openIndex, error) {
	bucket, err := store.OpenBucket[openEntry](ctx, s, "open")
	if err != nil {
		return nil, err
	}
	index := &openIndex{
		bucket: bucket, entries: map[batch.Key]*openEntry{}, owned: map[batch.Key]*openEntry{}, perAgent: map[string]int{},
	}
	if index.mirror, err = bucket.Mirror(ctx, index.apply); err != nil {
		return nil, err
	}
	return index, nil
}

func (x *openIndex) apply(change store.Change[openEntry]) {
	x.mu.Lock()
	defer x.mu.Unlock()
	key := batch.Key(change.Key)
	if old := x.entries[key]; old != nil {
		x.perAgent[old.Agent]--
		delete(x.entries, key)
		delete(x.owned, key)
	}
	if change.Deleted {
		return
	}
	entry := &change.Value
	entry.Prompts = slices.Clone(entry.Prompts) // the decoder leaves room for four
	x.entries[key] = entry
	x.perAgent[entry.Agent]++
	if entry.Owner != "" {
		x.owned[key] = entry
	} else {
		x.firstDue.Store(min(x.firstDue.Load(), entry.due()))
	}
}

func (x *openIndex) get(key batch.Key) *openEntry {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.entries[key]
}

func (x *openIndex) count(agent string) int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.perAgent[agent]
}

func (x *openIndex) each(visit func(batch.Key, *openEntry)) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for key, entry := range x.entries {
		visit(key, entry)
	}
}

func (x *openIndex) find(match func(*openEntry) bool) []journal.Address {
	var found []journal.Address
	x.each(func(key batch.Key, entry *openEntry) {
		if match(entry) {
			found = append(found, journal.Address{Agent: entry.Agent, Key: key})
		}
	})
	return found
}

// put writes an entry, unless another daemon has written one from a later record.
func (x *openIndex) put(ctx context.Context, key batch.Key, entry *openEntry) error {
	err := x.bucket.Update(ctx, string(key), func(stored *openEntry, found bool) (bool, error) {
		newer := !found || stored.Last < entry.Last
		*stored = *entry
		return newer, nil
	})
	if err != nil {
		return err
	}
	return x.mirror.Sync(ctx)
}

func (x *openIndex) remove(ctx context.Context, key batch.Key) error {
	if err := x.bucket.Delete(ctx, string(key)); err != nil {
		return err
	}
	return x.mirror.Sync(ctx)
}

// says reports whether two entries would make a daemon do the same.
func (entry *openEntry) says(other *openEntry) bool {
	return other != nil && entry.Owner == other.Owner &&
		slices.EqualFunc(entry.Prompts, other.Prompts, func(a, b batch.Waiting) bool { return a.ID == b.ID })
}

// due is when a batch with no owner needs one, in Unix milliseconds.
func (entry *openEntry) due() int64 {
	if len(entry.Prompts) == 0 {
		return 0
	}
	return entry.Prompts[0].ExpiresAt.UnixMilli()
}

// orphans lists the batches whose owner has gone.
func (x *openIndex) orphans(gone func(key batch.Key, owner string) bool) (found []journal.Address) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for key, entry := range x.owned {
		if gone(key, entry.Owner) {
			found = append(found, journal.Address{Agent: entry.Agent, Key: key})
		}
	}
	return found
}

// expired lists some of the batches that are due. They are listed again until their entries change.
func (x *openIndex) expired(now time.Time) (found []journal.Address) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if now.UnixMilli() < x.firstDue.Load() {
		return nil
	}
	first := int64(math.MaxInt64)
	for key, entry := range x.entries {
		if entry.Owner != "" {
			continue
		}
		if first = min(first, entry.due()); entry.due() <= now.UnixMilli() && len(found) < maxExpiries {
			found = append(found, journal.Address{Agent: entry.Agent, Key: key})
		}
	}
	x.firstDue.Store(first)
	return found
}

// tend takes over the indexed batches whose owner has gone, and expires prompts.
func (e *Executor) tend(ctx context.Context) error {
	orphans := e.index.orphans(func(key batch.Key, owner string) bool {
		return owner == e.id && !e.inMemory(key) || !e.peers.alive(owner)
	})
	return e.applyAll(ctx, append(orphans, e.index.expired(time.Now())...), (*actor).secure)
}
