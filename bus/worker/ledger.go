package worker

import (
	"container/list"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolbus/toolbus/schemas"
)

const (
	// Answers whose ack never comes are kept within these bounds, and the oldest go first.
	keptBytes = 64 << 20
	keptFor   = 24 * time.Hour
	// entryBytes is about what a kept answer costs besides its text.
	entryBytes = 320
	// earlyCancelFor is how long a cancel waits for the invoke that it overtook. No start_by lies that far ahead.
	earlyCancelFor = 15 * time.Minute
	// maxWaiters bounds the reply subjects of one running call. The newest are kept, since a daemon listens there.
	maxWaiters = 32
)

// ledger decides whether an attempt starts, and gives every repeat of it the same answer. Callers pass in the time.
type ledger struct {
	mu       sync.Mutex
	slots    int // 0 means no limit
	running  int
	draining bool
	// open has the attempts that run, or whose answer is kept.
	open       map[schemas.Attempt]*entry
	kept       list.List // of *entry, oldest first
	keptBytes  int
	tombstones tombstones
	cancelled  map[schemas.Attempt]time.Time
	// lostUpTo is the latest start_by of any attempt that ran and whose answer was dropped without an ack. An unknown
	// attempt with a later start_by has certainly never started here.
	lostUpTo time.Time
}

type entry struct {
	key     schemas.Attempt
	startBy time.Time
	// While it runs:
	stop    context.CancelCauseFunc
	waiters []string
	acked   bool
	// Once it has ended:
	answer  []byte
	endedAt time.Time
	place   *list.Element
}

func newLedger(slots int) *ledger {
	return &ledger{
		slots: slots, open: map[schemas.Attempt]*entry{}, tombstones: newTombstones(), cancelled: map[schemas.Attempt]time.Time{},
	}
}

// admit takes an invoke. It returns an entry if the call is to start, or an answer to send, or neither if the call is
// running, in which case the reply subject gets the answer later.
func (l *ledger) admit(call *Call, known bool, reply string, now time.Time) (start *entry, answer []byte) {
	key := schemas.Attempt{CallKey: call.CallKey, Attempt: call.Attempt}
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.open[key]; e != nil {
		if e.answer == nil && !slices.Contains(e.waiters, reply) {
			e.waiters = append(e.waiters[max(0, len(e.waiters)+1-maxWaiters):], reply)
		}
		return nil, e.answer
	}
	if reason, ok := l.tombstones.find(key); ok {
		return nil, refusalAnswers[reason]
	}
	if reason, refused := l.refuse(key, call, known, now); refused {
		delete(l.cancelled, key)
		l.tombstones.add(key, reason, call.StartBy, now)
		return nil, refusalAnswers[reason]
	}
	start = &entry{key: key, startBy: call.StartBy, stop: call.stop, waiters: []string{reply}}
	l.open[key] = start
	l.running++
	return start, nil
}

func (l *ledger) refuse(key schemas.Attempt, call *Call, known bool, now time.Time) (refusal, bool) {
	_, cancelled := l.cancelled[key]
	switch {
	case cancelled || call.ResumeOnly || now.After(call.StartBy):
		// A tombstone outlasts its start_by, so an attempt whose start_by is in the future cannot have been forgotten.
		if call.StartBy.After(l.lostUpTo) || call.StartBy.After(now) {
			return refusalUnseen, true
		}
		return refusalForgotten, true
	case !known:
		return refusalUnknownTool, true
	case l.draining || l.slots > 0 && l.running >= l.slots:
		return refusalBusy, true
	}
	return 0, false
}

// finish frees the call's slot, keeps its answer, and returns the subjects that wait for it.
func (l *ledger) finish(e *entry, answer []byte, now time.Time) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiters := e.waiters
	e.stop, e.waiters, e.answer, e.endedAt = nil, nil, answer, now
	l.running--
	e.place = l.kept.PushBack(e)
	l.keptBytes += cap(answer) + entryBytes
	if e.acked {
		l.drop(e, now)
	}
	for l.keptBytes > keptBytes && l.kept.Len() > 1 {
		l.drop(l.kept.Front().Value.(*entry), now)
	}
	return waiters
}

func (l *ledger) ack(keys []schemas.Attempt, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		// A call that still runs is acked when the daemon has stored an outcome without its answer.
		if e := l.open[key]; e != nil {
			if e.acked = true; e.answer != nil {
				l.drop(e, now)
			}
		}
	}
}

func (l *ledger) drop(e *entry, now time.Time) {
	delete(l.open, e.key)
	l.kept.Remove(e.place)
	l.keptBytes -= cap(e.answer) + entryBytes
	l.tombstones.add(e.key, refusalForgotten, e.startBy, now)
	if !e.acked && e.startBy.After(l.lostUpTo) {
		l.lostUpTo = e.startBy
	}
}

func (l *ledger) cancel(key schemas.Attempt, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.open[key]; e != nil {
		if e.stop != nil {
			e.stop(ErrCancelled)
		}
	} else if _, over := l.tombstones.find(key); !over {
		l.cancelled[key] = now
	}
}

func (l *ledger) sweep(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for oldest := l.kept.Front(); oldest != nil && now.Sub(oldest.Value.(*entry).endedAt) > keptFor; oldest = l.kept.Front() {
		l.drop(oldest.Value.(*entry), now)
	}
	maps.DeleteFunc(l.cancelled, func(_ schemas.Attempt, at time.Time) bool { return now.Sub(at) > earlyCancelFor })
	l.tombstones.sweep(now)
}

// drain refuses new calls from now on.
func (l *ledger) drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.draining = true
}

// stopAll ends the context of each running call.
func (l *ledger) stopAll(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.open {
		if e.stop != nil {
			e.stop(cause)
		}
	}
}

func (l *ledger) busy() bool {
	running, _ := l.load()
	return running > 0
}

// load counts the calls that run, and the answers that wait for an ack.
func (l *ledger) load() (running, unacked int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.running, l.kept.Len()
}
