package executor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/schemas"
)

// These subjects stay inside the daemons' account.
const (
	beatSubject = "toolbus.daemon.beat"
	pokeSubject = "toolbus.daemon.poke."

	beatInterval = time.Second
	// daemonSilence is how long a daemon may be silent before its batches are taken over. Taking over a live one's is
	// safe, since the journal fences it off.
	daemonSilence = 4 * time.Second
	forgetPeers   = time.Hour
)

// peers knows which other daemons live.
type peers struct {
	e             *Executor
	startedAt     time.Time
	subscriptions []*nats.Subscription

	mu    sync.Mutex
	heard map[string]peer
	// beatAt is this daemon's last beat, and listeningSince when it last started, reconnected or woke from a pause.
	beatAt, listeningSince time.Time
}

type peer struct {
	schemas.Daemon
	at   time.Time
	left bool
}

type beat struct {
	schemas.Daemon
	Settled []uint64 `json:"settled,omitempty"`
	Leaving bool     `json:"leaving,omitempty"`
}

func meetPeers(e *Executor) (*peers, error) {
	p := &peers{e: e, startedAt: time.Now(), heard: map[string]peer{}}
	if e.options.SoleDaemon {
		return p, nil
	}
	beats, beatErr := e.nc.Subscribe(beatSubject, p.hear)
	pokes, pokeErr := e.nc.Subscribe(pokeSubject+e.id, func(msg *nats.Msg) {
		e.post(batch.Key(msg.Data), input{stale: true})
	})
	if err := errors.Join(beatErr, pokeErr); err != nil {
		return nil, err
	}
	p.subscriptions = []*nats.Subscription{beats, pokes}
	e.every(e.life, beatInterval, "tell other daemons that this one lives", p.beat)
	return p, nil
}

func (p *peers) hear(msg *nats.Msg) {
	var heard beat
	if wire.Unmarshal(msg.Data, &heard) != nil || heard.ID == p.e.id {
		return
	}
	p.e.sweeper.hearNews(heard.Settled)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard[heard.ID] = peer{Daemon: heard.Daemon, at: time.Now(), left: heard.Leaving}
}

func (p *peers) beat(context.Context) error {
	now, connected := time.Now(), p.e.nc.IsConnected()
	p.mu.Lock()
	if p.paused(now) || !connected {
		p.listeningSince = now
	}
	p.beatAt = now
	for id, heard := range p.heard {
		if now.Sub(heard.at) > forgetPeers {
			delete(p.heard, id)
		}
	}
	p.mu.Unlock()
	return p.publish(false)
}

func (p *peers) paused(now time.Time) bool { return now.Sub(p.beatAt) > 2*beatInterval }

func (p *peers) publish(leaving bool) error {
	data, err := wire.Marshal(beat{Daemon: p.self(), Settled: p.e.sweeper.takeNews(), Leaving: leaving})
	if err != nil {
		return err
	}
	return p.e.nc.Publish(beatSubject, data)
}

// leave spares the others the wait for silence.
func (p *peers) leave() {
	for _, sub := range p.subscriptions {
		_ = sub.Unsubscribe() // fails only once the connection is closed
	}
	if !p.e.options.SoleDaemon {
		_ = p.publish(true) // they notice the silence instead
	}
}

// alive gives a daemon the benefit of the doubt until this one has listened for a whole period of silence.
func (p *peers) alive(id string) bool {
	if id == p.e.id || p.e.options.SoleDaemon {
		return id == p.e.id
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now, heard := time.Now(), p.heard[id]
	return !heard.left && (now.Sub(heard.at) < daemonSilence || now.Sub(p.listeningSince) < daemonSilence || p.paused(now))
}

// poke tells a batch's owner that there is a new record. If the poke is lost, the owner's poll finds it.
func (p *peers) poke(owner string, key batch.Key) { _ = p.e.nc.Publish(pokeSubject+owner, []byte(key)) }

func (p *peers) self() schemas.Daemon {
	running, queued := p.e.pool.Load()
	return schemas.Daemon{
		ID: p.e.id, Version: p.e.options.Version, StartedAt: p.startedAt.UTC(),
		ActiveBatches: int(p.e.owned.Load()), RunningCalls: running, QueuedCalls: queued,
	}
}

func (p *peers) list() []schemas.Daemon {
	daemons := []schemas.Daemon{p.self()}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, heard := range p.heard {
		if !heard.left && time.Since(heard.at) < daemonSilence {
			daemons = append(daemons, heard.Daemon)
		}
	}
	slices.SortFunc(daemons, func(a, b schemas.Daemon) int { return strings.Compare(a.ID, b.ID) })
	return daemons
}
