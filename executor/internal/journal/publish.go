package journal

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolbus/toolbus/bus"
)

const (
	ackTimeout = 3 * time.Second
	// maxIdleInboxes bounds the subscriptions that a burst leaves behind.
	maxIdleInboxes = 256
	// strayRoom is for acknowledgements that come late or twice, so that they crowd out none that is awaited.
	strayRoom = 8
)

// publisher sends messages to JetStream. Each has an inbox to itself while it waits, so its acknowledgement comes
// straight from the connection's reader, and not through the goroutine and table that serve nats.go's requests.
type publisher struct {
	nc *nats.Conn

	mu   sync.Mutex
	idle []*inbox
}

type inbox struct {
	subscription *nats.Subscription
	prefix       string
	// uses gives each message a reply subject of its own, so that none takes another's acknowledgement.
	uses    int
	replies chan *nats.Msg
	timeout *time.Timer
}

// publish returns the sequence at which JetStream stored a message.
func (p *publisher) publish(msg nats.Msg) (uint64, error) {
	in, err := p.take()
	if err != nil {
		return 0, err
	}
	defer p.giveBack(in)
	in.uses++
	msg.Reply = in.prefix + strconv.Itoa(in.uses)
	if err := p.nc.PublishMsg(&msg); err != nil {
		return 0, err
	}
	in.timeout.Reset(ackTimeout)
	defer in.timeout.Stop()
	for {
		select {
		case reply := <-in.replies:
			if reply.Subject == msg.Reply {
				return readAck(reply)
			}
		case <-in.timeout.C:
			return 0, nats.ErrTimeout
		}
	}
}

func readAck(reply *nats.Msg) (uint64, error) {
	var ack struct {
		Sequence uint64              `json:"seq"`
		Error    *jetstream.APIError `json:"error"`
	}
	switch err := bus.Unmarshal(reply.Data, &ack); {
	case ack.Error != nil:
		return 0, ack.Error
	case err != nil || ack.Sequence == 0:
		// So is "no responders", with no data.
		return 0, fmt.Errorf("an append was answered with %.200q", reply.Data)
	}
	return ack.Sequence, nil
}

func (p *publisher) take() (_ *inbox, err error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		in := p.idle[last]
		p.idle = p.idle[:last]
		return in, nil
	}
	p.mu.Unlock()
	in := &inbox{prefix: p.nc.NewInbox() + ".", replies: make(chan *nats.Msg, strayRoom), timeout: time.NewTimer(ackTimeout)}
	in.subscription, err = p.nc.ChanSubscribe(in.prefix+"*", in.replies)
	return in, err
}

func (p *publisher) giveBack(in *inbox) {
	p.mu.Lock()
	kept := len(p.idle) < maxIdleInboxes
	if kept {
		p.idle = append(p.idle, in)
	}
	p.mu.Unlock()
	if !kept {
		_ = in.subscription.Unsubscribe() // fails only once the connection is closed
	}
}
