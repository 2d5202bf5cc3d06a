package catalog

import (
	"sync"
	"time"
)

// maxQueued bounds the messages of one instance that wait for the store.
const maxQueued = 64

// messageQueue holds the messages of one instance that need the store, in order. It is kept by liveness, because an
// instance that waits for an answer must not be dropped as silent, and a dropped instance's state must go with it.
type messageQueue struct {
	jobs []func(*announceState)
	// busy says that a goroutine is working through the jobs. Only that goroutine uses state.
	busy  bool
	state announceState
}

// enqueue runs the job after the instance's earlier ones, and reports whether there was room for it.
func (l *liveness) enqueue(key instanceKey, tasks *sync.WaitGroup, job func(*announceState)) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	instance := l.instances[key]
	if l.queuesClosed || instance == nil || len(instance.queue.jobs) >= maxQueued {
		return false
	}
	queue := &instance.queue
	queue.jobs = append(queue.jobs, job)
	if !queue.busy {
		queue.busy = true
		tasks.Go(func() {
			for job := l.dequeue(instance); job != nil; job = l.dequeue(instance) {
				job(&queue.state)
			}
		})
	}
	return true
}

// dequeue returns the instance's next job, or nil if there is none.
func (l *liveness) dequeue(instance *liveInstance) func(*announceState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := &instance.queue
	if len(queue.jobs) == 0 {
		// The worker may have sent nothing while it waited for its answer, so its silence counts from here.
		queue.jobs, queue.busy, instance.lastSeen = nil, false, time.Now()
		return nil
	}
	job := queue.jobs[0]
	queue.jobs = queue.jobs[1:]
	return job
}

// closeQueues makes enqueue refuse all further jobs, so that it is safe to wait for the tasks.
func (l *liveness) closeQueues() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queuesClosed = true
}
