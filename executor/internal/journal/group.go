package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/toolbus/toolbus/internal/storage/store"
)

const (
	// minGroup is about where an atomic publish, with its fixed cost of several fsyncs, beats one fsync for each record.
	minGroup = 10
	// maxGroup is within the server's limit on an atomic publish.
	maxGroup = 512
	// maxGroupedBytes leaves out large records, since the server writes a group twice.
	maxGroupedBytes = 32 << 10
)

// errNotGrouped tells an append that its record has certainly not been stored, and that it must publish the record itself.
var errNotGrouped = errors.New("not stored with a group")

// grouper lets the appends of many batches share an fsync, as one atomic publish. Each record keeps its own
// subject and expected sequence, so it is checked just as if it were published by itself. A server that is in no cluster
// needs this, because it calls fsync for one message after another.
type grouper struct {
	jetStream jetstream.JetStream

	mu sync.Mutex
	// busy says that a write, or a round of them, is under way. Appends that come meanwhile wait for the next round.
	busy    bool
	waiting []*groupedAppend
}

type groupedAppend struct {
	msg      *nats.Msg
	sequence uint64
	// outcome gets nil, errNotGrouped, or the error of the whole group.
	outcome chan error
	// round counts the appends that publish by themselves. The next round starts when they have all ended.
	round *sync.WaitGroup
}

// publish stores a message, with others if enough are waiting.
func (g *grouper) publish(ctx context.Context, msg *nats.Msg) (uint64, error) {
	g.mu.Lock()
	if !g.busy {
		g.busy = true
		g.mu.Unlock()
		defer g.nextRound()
		return publish(ctx, g.jetStream, msg)
	}
	entry := &groupedAppend{msg: msg, outcome: make(chan error, 1)}
	g.waiting = append(g.waiting, entry)
	g.mu.Unlock()

	if err := <-entry.outcome; !errors.Is(err, errNotGrouped) {
		return entry.sequence, err
	}
	defer entry.round.Done()
	return publish(ctx, g.jetStream, msg)
}

// nextRound starts on the appends that have piled up, if there are any.
func (g *grouper) nextRound() {
	g.mu.Lock()
	defer g.mu.Unlock()
	count := min(len(g.waiting), maxGroup)
	if g.busy = count > 0; !g.busy {
		return
	}
	group := g.waiting[:count:count]
	g.waiting = g.waiting[count:]
	go func() {
		defer g.nextRound()
		err := errNotGrouped
		if len(group) >= minGroup {
			err = g.commit(group)
		}
		var round sync.WaitGroup
		for _, entry := range group {
			if entry.round = &round; errors.Is(err, errNotGrouped) {
				round.Add(1)
			}
			entry.outcome <- err
		}
		round.Wait()
	}()
}

// commit stores all of the group or none. One conflict refuses them all, so each append then publishes by itself to
// find out whether the conflict was its own.
func (g *grouper) commit(group []*groupedAppend) error {
	id := nuid.Next()
	var member *nats.Msg
	for i, entry := range group {
		if member != nil && g.jetStream.Conn().PublishMsg(member) != nil {
			return errNotGrouped
		}
		member = &nats.Msg{Subject: entry.msg.Subject, Data: entry.msg.Data, Header: maps.Clone(entry.msg.Header)}
		member.Header.Set("Nats-Batch-Id", id)
		member.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
	}
	member.Header.Set("Nats-Batch-Commit", "1")
	last, err := publish(context.Background(), g.jetStream, member)
	if store.IsConflict(err) {
		return errNotGrouped
	}
	if err != nil {
		// The error is not wrapped, so that each append treats it as a lost acknowledgement and not as a refusal.
		return fmt.Errorf("a group of records failed: %s", err.Error())
	}
	for i, entry := range group {
		entry.sequence = last - uint64(len(group)-1-i)
	}
	return nil
}
