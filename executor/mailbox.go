package executor

import (
	"sync"

	"github.com/toolbus/toolbus/executor/internal/batch"
)

// maxProgressBacklog bounds the progress reports that a chatty tool can pile up while its batch is being stored.
const maxProgressBacklog = 1024

// input is one message to an actor. With no field set, it only makes the actor take another step.
type input struct {
	command  *command
	reply    *workerReply
	progress *workerProgress
	// stale says that another daemon has written to the batch.
	stale bool
}

// mailbox holds the inputs that wait for one actor.
type mailbox struct {
	key    batch.Key
	inputs []input // guarded by the lock of mailboxes
	signal chan struct{}
}

func (m *mailbox) wake() {
	select {
	case m.signal <- struct{}{}:
	default:
	}
}

// mailboxes has a mailbox for each batch in memory. One lock covers delivering and removing, so that no input is left in
// the mailbox of an actor that has ended.
type mailboxes struct {
	mu     sync.Mutex
	byKey  map[batch.Key]*mailbox
	closed bool
	actors sync.WaitGroup
}

func newMailboxes() *mailboxes { return &mailboxes{byKey: map[batch.Key]*mailbox{}} }

// send gives a command to a batch's actor, and first starts one with run if there is none. It reports false after close.
func (all *mailboxes) send(key batch.Key, cmd *command, run func(*mailbox)) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.closed {
		return false
	}
	box := all.byKey[key]
	if box == nil {
		box = &mailbox{key: key, signal: make(chan struct{}, 1)}
		all.byKey[key] = box
		all.actors.Go(func() { run(box) })
	} else {
		box.wake()
	}
	box.inputs = append(box.inputs, input{command: cmd})
	return true
}

// post gives an input to a batch's actor, if it has one. It never blocks.
func (all *mailboxes) post(key batch.Key, in input) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if box := all.byKey[key]; box != nil && !all.closed && (in.progress == nil || len(box.inputs) < maxProgressBacklog) {
		box.inputs = append(box.inputs, in)
		box.wake()
	}
}

// take empties a mailbox. If it was empty already and its actor is idle, it is removed, and the actor must end.
func (all *mailboxes) take(box *mailbox, idle bool) (inputs []input, removed bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	inputs, box.inputs = box.inputs, nil
	if removed = idle && len(inputs) == 0; removed {
		delete(all.byKey, box.key)
	}
	return inputs, removed
}

func (all *mailboxes) has(key batch.Key) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byKey[key] != nil
}

// close takes no more inputs, calls stop, which must make the actors end when they next wake, and waits for them.
func (all *mailboxes) close(stop func()) {
	all.mu.Lock()
	all.closed = true
	stop()
	for _, box := range all.byKey {
		box.wake()
	}
	all.mu.Unlock()
	all.actors.Wait()
}
