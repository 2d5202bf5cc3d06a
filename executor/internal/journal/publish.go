package journal

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	ackTimeout = 3 * time.Second
	// maxIdleInboxes bounds the subscriptions that a burst leaves behind.
	maxIdleInboxes = 256
	// strayRoom is for acknowledgements that come late or twice, so that they crowd out none that is awaited.
	strayRoom = 8
)

// plainAck is how the acknowledgement of a lone message begins.
var plainAck = []byte(`{"stream":"` + streamName + `","seq":`)

// publisher sends messages to JetStream. Each has an inbox to itself while it waits, so its acknowledgement comes
// straight from the connection's reader, and not through the goroutine and table that serve nats.go's requests.
type publisher struct {
	nc *nats.Conn
	// acksOnce says that the server is in no cluster, where a new leader may acknowledge a message again.
	acksOnce bool

	mu   sync.Mutex
	idle []*inbox
}

type inbox struct {
	subscription *nats.Subscription
	prefix       string
	// subject is renewed whenever more may come on the last one, so that no message takes another's acknowledgement.
	// Otherwise it is kept, since the server routes a subject that it has just seen more cheaply.
	subject  string
	renewals int
	// replies also gets a nil when it is time to look at the clock.
	replies chan *nats.Msg
}

// publish returns the sequence at which JetStream stored a message.
func (p *publisher) publish(msg nats.Msg) (sequence uint64, err error) {
	in, err := p.take()
	if err != nil {
		return 0, err
	}
	defer p.giveBack(in)
	msg.Reply = in.subject
	if err = p.nc.PublishMsg(&msg); err == nil {
		sequence, err = in.await()
	}
	if err != nil || !p.acksOnce {
		in.renew()
	}
	return sequence, err
}

func (in *inbox) await() (uint64, error) {
	began := time.Now()
	defer time.AfterFunc(ackTimeout, in.ring).Stop()
	for {
		if reply := <-in.replies; reply != nil && reply.Subject == in.subject {
			return readAck(reply.Data)
		}
		if time.Since(began) >= ackTimeout {
			return 0, nats.ErrTimeout
		}
	}
}

func (in *inbox) ring() {
	select {
	case in.replies <- nil:
	default: // what fills the inbox wakes its reader just as well
	}
}

func (in *inbox) renew() {
	in.renewals++
	in.subject = in.prefix + strconv.Itoa(in.renewals)
}

func readAck(data []byte) (uint64, error) {
	if rest, ok := bytes.CutPrefix(data, plainAck); ok {
		if sequence, err := strconv.ParseUint(string(bytes.TrimSuffix(rest, []byte("}"))), 10, 64); err == nil && sequence > 0 {
			return sequence, nil
		}
	}
	var ack struct {
		Sequence uint64              `json:"seq"`
		Error    *jetstream.APIError `json:"error"`
	}
	switch err := wire.Unmarshal(data, &ack); {
	case ack.Error != nil:
		return 0, ack.Error
	case err != nil || ack.Sequence == 0:
		// So is "no responders", with no data.
		return 0, fmt.Errorf("an append was answered with %.200q", data)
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
	in := &inbox{prefix: p.nc.NewInbox() + ".", replies: make(chan *nats.Msg, strayRoom)}
	in.renew()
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
