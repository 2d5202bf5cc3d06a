package journal

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/store"
)

const (
	// minGroup is about where an atomic publish, with its fixed cost of several fsyncs, beats one fsync for each record.
	minGroup = 10
	// maxGroup is within the server's limit on an atomic publish.
	maxGroup = 512
	// maxGroupedBytes leaves out large records, since the server writes a group twice.
	maxGroupedBytes = 32 << 10
)

// errAlone tells an append to go by itself. It says for sure that the record has not been stored.
var errAlone = errors.New("not stored with a group")

// grouper lets the appends of many batches share an fsync, as one atomic publish. Each keeps its own subject and
// expected sequence, so the fence is the same. A lone server needs this: it calls fsync for every message, in turn.
type grouper struct {
	nc *nats.Conn

	mu sync.Mutex
	// busy says that a write, or a round of them, is under way. Appends that come meanwhile wait for the next round.
	busy    bool
	waiting []*groupedAppend
}

type groupedAppend struct {
	subject  string
	expected uint64
	data     []byte

	sequence uint64
	// outcome gets nil, errAlone, or an error that leaves open whether the record was stored.
	outcome chan error
	// round waits for those that go alone.
	round *sync.WaitGroup
}

// publish stores a record, with others if enough are waiting, and else by calling alone.
func (g *grouper) publish(ctx context.Context, entry *groupedAppend, alone func() (uint64, error)) (uint64, error) {
	g.mu.Lock()
	if !g.busy {
		g.busy = true
		g.mu.Unlock()
		defer g.nextRound(ctx)
		return alone()
	}
	entry.outcome = make(chan error, 1)
	g.waiting = append(g.waiting, entry)
	g.mu.Unlock()

	if err := <-entry.outcome; !errors.Is(err, errAlone) {
		return entry.sequence, err
	}
	defer entry.round.Done()
	return alone()
}

// nextRound starts on the appends that have piled up, if there are any.
func (g *grouper) nextRound(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	count := min(len(g.waiting), maxGroup)
	if g.busy = count > 0; !g.busy {
		return
	}
	group := g.waiting[:count:count]
	g.waiting = g.waiting[count:]
	go func() {
		defer g.nextRound(ctx)
		err := errAlone
		if len(group) >= minGroup {
			err = g.commit(ctx, group)
		}
		var round sync.WaitGroup
		for _, entry := range group {
			if entry.round = &round; errors.Is(err, errAlone) {
				round.Add(1)
			}
			entry.outcome <- err
		}
		round.Wait()
	}()
}

// commit stores all of the group or none. One conflict refuses them all, and each then finds out alone whose it was.
func (g *grouper) commit(ctx context.Context, group []*groupedAppend) error {
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	id := []string{nuid.Next()}
	var last *nats.Msg
	for i, entry := range group {
		if last != nil && g.nc.PublishMsg(last) != nil {
			return errAlone
		}
		last = &nats.Msg{Subject: entry.subject, Data: entry.data, Header: nats.Header{
			"Nats-Batch-Id": id, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)},
			jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(entry.expected, 10)},
		}}
	}
	last.Header.Set("Nats-Batch-Commit", "1")
	reply, err := g.nc.RequestMsgWithContext(ctx, last)
	if err != nil {
		return err
	}
	var ack struct {
		Sequence uint64              `json:"seq"`
		Count    int                 `json:"count"`
		Error    *jetstream.APIError `json:"error"`
	}
	switch err := bus.Unmarshal(reply.Data, &ack); {
	case ack.Error != nil && store.IsConflict(ack.Error):
		return errAlone
	case err != nil || ack.Count != len(group):
		return fmt.Errorf("a group of records was answered with %q", reply.Data)
	}
	for i, entry := range group {
		entry.sequence = ack.Sequence - uint64(len(group)-1-i)
	}
	return nil
}
