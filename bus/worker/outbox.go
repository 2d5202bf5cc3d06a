package worker

import (
	"runtime"
	"sync"

	"github.com/nats-io/nats.go"
)

// outbox sends the answers of calls that end together in one write. Left alone, nats.go would write each by itself.
type outbox struct {
	mu      sync.Mutex
	sending bool
	letters []letter
}

type letter struct {
	subject string
	answer  []byte
}

// send returns once the answer is with the connection, or with another call's goroutine that is about to put it there.
// It need not report a failure: the daemon asks again, and the ledger has the answer.
func (o *outbox) send(nc *nats.Conn, subjects []string, answer []byte, othersRun bool) {
	o.mu.Lock()
	for _, subject := range subjects {
		if subject != "" {
			o.letters = append(o.letters, letter{subject, answer})
		}
	}
	if othersRun {
		if o.sending {
			o.mu.Unlock()
			return
		}
		o.sending = true
		o.mu.Unlock()
		runtime.Gosched()
		o.mu.Lock()
		o.sending = false
	}
	letters := o.letters
	o.letters = nil
	o.mu.Unlock()
	for _, l := range letters {
		_ = nc.Publish(l.subject, l.answer)
	}
}
