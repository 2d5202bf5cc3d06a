package recovery

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// These subjects stay inside the daemons' account.
const (
	beatSubject   = "toolbus.daemon.beat"
	notifySubject = "toolbus.daemon.poke."

	// HeartbeatInterval is how often Heartbeat is to be called.
	HeartbeatInterval = time.Second
	// daemonSilence is how long a daemon may be silent before its batches are taken over. Taking over a live one's is
	// safe, since the journal fences it off.
	daemonSilence = 4 * time.Second
	forgetPeers   = time.Hour
	// bytesPerSequence is more than the JSON of one sequence in a list can take.
	bytesPerSequence = 24
)

// Peers knows which other daemons are alive, from the heartbeats that they send each other.
type Peers struct {
	id string
	// sole says that there are no others, so that any other owner of a batch is a dead process.
	sole          bool
	nc            *nats.Conn
	self          func() schemas.Daemon
	sweeper       *sweeper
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
	// Covered lists journal records that the others need not sweep.
	Covered []uint64 `json:"settled,omitempty"`
	Leaving bool     `json:"leaving,omitempty"`
}

func openPeers(options Options, sweeper *sweeper) (*Peers, error) {
	p := &Peers{
		id: options.DaemonID, sole: options.SoleDaemon, nc: options.Store.Conn, self: options.Self, sweeper: sweeper, heard: map[string]peer{},
	}
	if p.sole {
		return p, nil
	}
	beats, beatErr := p.nc.Subscribe(beatSubject, p.hear)
	notices, noticeErr := p.nc.Subscribe(notifySubject+p.id, func(msg *nats.Msg) { options.Written(batch.Key(msg.Data)) })
	if err := errors.Join(beatErr, noticeErr); err != nil {
		return nil, err
	}
	p.subscriptions = []*nats.Subscription{beats, notices}
	return p, nil
}

func (p *Peers) hear(msg *nats.Msg) {
	var heard beat
	if wire.Unmarshal(msg.Data, &heard) != nil || heard.ID == p.id {
		return
	}
	p.sweeper.addReported(heard.Covered)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard[heard.ID] = peer{Daemon: heard.Daemon, at: time.Now(), left: heard.Leaving}
}

// Heartbeat tells the other daemons that this one is alive.
func (p *Peers) Heartbeat(context.Context) error {
	now, connected := time.Now(), p.nc.IsConnected()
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

// paused reports whether this process has missed its own heartbeats, as it does when it is frozen.
func (p *Peers) paused(now time.Time) bool { return now.Sub(p.beatAt) > 2*HeartbeatInterval }

func (p *Peers) publish(leaving bool) error {
	data, err := wire.Marshal(beat{Daemon: p.self(), Covered: p.sweeper.takeUnreported(wire.Room(p.nc) / bytesPerSequence), Leaving: leaving})
	if err != nil {
		return err
	}
	return p.nc.Publish(beatSubject, data)
}

// leave tells the others that this daemon has stopped, so that they take its batches over at once.
func (p *Peers) leave() {
	for _, sub := range p.subscriptions {
		_ = sub.Unsubscribe() // fails only once the connection is closed
	}
	if !p.sole {
		_ = p.publish(true) // If this fails, they notice the silence.
	}
}

// Alive reports whether a daemon may still be running its batches. Silence counts only once this daemon has been able
// to listen for a whole period of it.
func (p *Peers) Alive(id string) bool {
	if id == p.id || p.sole {
		return id == p.id
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now, heard := time.Now(), p.heard[id]
	return !heard.left && (now.Sub(heard.at) < daemonSilence || now.Sub(p.listeningSince) < daemonSilence || p.paused(now))
}

// Notify tells a batch's owner that there is a new record. If the message is lost, the owner's poll finds the record.
func (p *Peers) Notify(owner string, key batch.Key) {
	_ = p.nc.Publish(notifySubject+owner, []byte(key))
}

// List describes the live daemons, this one included.
func (p *Peers) List() []schemas.Daemon {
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
