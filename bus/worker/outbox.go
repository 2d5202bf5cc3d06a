package worker

import (
	"runtime"
	"sync"
	"time"

	"github.com/toolbus/toolbus/internal/wire/bundle"
)

// maxBundle bounds how many answers must be sent again when one message is lost.
const maxBundle = 64 << 10

// outbox gathers the answers of calls that end together, so that they can share a message.
type outbox struct {
	mu        sync.Mutex
	gathering bool
	answers   []bundle.Message
}

// add queues an answer, and returns the answers that its caller must send. While other calls run, the first caller
// yields the processor once, so that calls which are about to end can add theirs. Those get nothing to send.
func (o *outbox) add(subjects []string, answer []byte, othersRun bool) (due []bundle.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, subject := range subjects {
		o.answers = append(o.answers, bundle.Message{Subject: subject, Data: answer})
	}
	if o.gathering && othersRun {
		return nil
	}
	if othersRun {
		o.gathering = true
		o.mu.Unlock()
		runtime.Gosched()
		o.mu.Lock()
		o.gathering = false
	}
	due, o.answers = o.answers, nil
	return due
}

// answer ends a call, and sends its answer to every reply subject that waits for it.
func (in *instance) answer(e *entry, answer []byte) {
	due := in.outbox.add(in.ledger.finish(e, answer, time.Now()), answer, in.ledger.busy())
	if len(due) == 0 {
		return
	}
	for message := range bundle.Pack(due, min(in.budget(), maxBundle)) {
		in.send(message.Subject, message.Data)
	}
}
