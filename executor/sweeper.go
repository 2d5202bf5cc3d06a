package executor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
	"github.com/toolbus/toolbus/internal/storage/store"
)

const (
	sweepInterval = time.Second
	sweptKey      = "swept"
	// sweepStride is how many records are swept at a time.
	sweepStride = 50_000
	// sweepReads bounds those of them that must be read, and so the work that a failure wastes.
	sweepReads = 256
)

// sweeper keeps one thing true: every batch with a record up to the swept mark is finished or in the open index.
// Recovery therefore reads the index and the journal's last few seconds, however long history is.
//
// It follows the journal's end by two intervals, and reads only the records that no daemon has vouched for. While
// batches are quick and daemons healthy, those are none.
type sweeper struct {
	e     *Executor
	marks *store.Bucket[uint64]
	// ends are the journal's last sequences at the two sweeps before this one.
	ends [2]uint64

	mu       sync.Mutex
	position uint64
	// settled holds the records past position whose batch is known to be finished or indexed.
	settled sequenceSet
	// news are those that other daemons have yet to hear of.
	news []uint64
}

func openSweeper(ctx context.Context, e *Executor) (*sweeper, error) {
	marks, err := store.OpenBucket[uint64](ctx, e.options.Store, "marks")
	if err != nil {
		return nil, err
	}
	s := &sweeper{e: e, marks: marks, settled: sequenceSet{}}
	if s.position, _, err = marks.Get(ctx, sweptKey); err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return s, nil
}

// settle vouches for a batch's records after the given sequence.
func (s *sweeper) settle(sequences []uint64, after uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sequence := range sequences {
		if sequence > max(after, s.position) {
			s.settled.add(sequence)
			if !s.e.options.SoleDaemon {
				s.news = append(s.news, sequence)
			}
		}
	}
}

// takeNews returns some of what this daemon has vouched for since the last call.
func (s *sweeper) takeNews() []uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := min(len(s.news), s.e.messageRoom()/24)
	news := s.news[:count:count]
	s.news = s.news[count:]
	return news
}

// hearNews takes another daemon's word.
func (s *sweeper) hearNews(sequences []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sequence := range sequences {
		if sequence > s.position {
			s.settled.add(sequence)
		}
	}
}

func (s *sweeper) swept() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position
}

func (s *sweeper) sweep(ctx context.Context) error {
	state, err := s.e.journal.State(ctx)
	if err != nil {
		return err
	}
	end := s.ends[0]
	s.ends = [2]uint64{s.ends[1], state.LastSeq}
	return s.sweepRange(ctx, state.FirstSeq, end)
}

func (s *sweeper) sweepAll(ctx context.Context) error {
	state, err := s.e.journal.State(ctx)
	if err != nil {
		return err
	}
	return s.sweepRange(ctx, state.FirstSeq, state.LastSeq)
}

func (s *sweeper) sweepRange(ctx context.Context, first, end uint64) error {
	if s.swept() >= end {
		return nil
	}
	// Another daemon may be far ahead, if this one was frozen.
	mark, _, err := s.marks.Get(ctx, sweptKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	s.moveTo(max(mark, max(first, 1)-1))
	for s.swept() < end {
		unsettled, reach := s.nextStride(s.swept(), end)
		open, err := s.findOpen(ctx, unsettled)
		if err == nil {
			err = s.e.applyAll(ctx, open, (*actor).secure)
		}
		if err != nil {
			return err
		}
		s.moveTo(reach)
		if err := s.storeMark(ctx); err != nil {
			return err
		}
	}
	return nil
}

// unsettled lists the records in (after, end] that are neither swept nor vouched for.
func (s *sweeper) unsettled(after, end uint64) []uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sequences []uint64
	for sequence := max(after, s.position) + 1; sequence <= end; sequence++ {
		if !s.settled.has(sequence) {
			sequences = append(sequences, sequence)
		}
	}
	return sequences
}

// nextStride is the records to read next on the way from after to end, and how far they lead.
func (s *sweeper) nextStride(after, end uint64) (unsettled []uint64, reach uint64) {
	reach = min(end, after+sweepStride)
	if unsettled = s.unsettled(after, reach); len(unsettled) > sweepReads {
		return unsettled[:sweepReads], unsettled[sweepReads] - 1
	}
	return unsettled, reach
}

// findOpen lists the batches that the latest of their records among these leaves unfinished.
func (s *sweeper) findOpen(ctx context.Context, sequences []uint64) ([]journal.Address, error) {
	type latest struct {
		agent    string
		sequence uint64
		open     bool
	}
	batches := map[batch.Key]latest{}
	err := s.e.journal.Each(ctx, sequences, func(entry *journal.Entry) {
		if entry.Sequence > batches[entry.Key].sequence {
			batches[entry.Key] = latest{entry.Agent, entry.Sequence, entry.Open}
		}
	})
	var open []journal.Address
	for key, last := range batches {
		if last.open {
			open = append(open, journal.Address{Agent: last.agent, Key: key})
		}
	}
	return open, err
}

func (s *sweeper) moveTo(position uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.position = max(s.position, position)
	s.settled.trim(s.position)
}

func (s *sweeper) storeMark(ctx context.Context) error {
	position := s.swept()
	return s.marks.Update(ctx, sweptKey, func(mark *uint64, _ bool) (bool, error) {
		further := position > *mark
		*mark = position
		return further, nil
	})
}

// close moves the mark as far as it can go without reading, so that a clean restart has little to sweep.
func (s *sweeper) close() {
	end := s.e.journal.Seen()
	if unsettled := s.unsettled(0, min(end, s.swept()+sweepStride)); len(unsettled) > 0 {
		end = unsettled[0] - 1
	}
	s.moveTo(min(end, s.swept()+sweepStride))
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.storeMark(ctx) // the next start sweeps from the older mark instead
}
