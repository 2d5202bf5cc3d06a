package catalog

import (
	"sync"
	"time"
)

type instanceKey struct{ worker, id string }

// presence is an instance that this daemon does not hold lost.
type presence struct {
	lastSeen  time.Time
	reachable bool
	// waiting are its messages that need the store, in order. busy says that a task is working through them.
	waiting []func(*dialogue)
	busy    bool
	// dialogue belongs to that task.
	dialogue dialogue
}

// grace says that the daemon has not yet listened for a full silence period.
type grace struct {
	// starting counts from when it opened, and listening also from a reconnect or pause.
	starting, listening bool
}

// roster is whom this daemon has heard, and when. Its lock is never held across slow work, so that a large
// announcement cannot delay a heartbeat.
type roster struct {
	silence time.Duration

	mu      sync.Mutex
	present map[instanceKey]*presence
	closed  bool
	grace   grace
	// opened, deaf and paused are when the daemon started, last could not hear, and last woke. checked is the last check.
	opened, deaf, paused, checked time.Time
}

func (r *roster) begin(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.opened, r.deaf, r.checked, r.grace = now, now, now, grace{starting: true, listening: true}
}

func (r *roster) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

func (r *roster) expect(key instanceKey, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.present[key] == nil {
		r.present[key] = &presence{lastSeen: now}
	}
}

func (r *roster) remove(key instanceKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.present, key)
}

// hear notes a sign of life, and reports whether that changes anything.
func (r *roster) hear(key instanceKey, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.present[key]
	if p == nil {
		p = &presence{}
		r.present[key] = p
	}
	changed := !p.reachable
	p.lastSeen, p.reachable = now, true
	return changed
}

// doubt notes that an instance did not take a message, and reports whether that changes anything.
func (r *roster) doubt(key instanceKey) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.present[key]
	if p == nil || !p.reachable {
		return false
	}
	p.reachable = false
	return true
}

func (r *roster) lastSeen(key instanceKey) (time.Time, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.present[key]; p != nil {
		return p.lastSeen, true
	}
	return time.Time{}, false
}

func (r *roster) snapshot() (map[instanceKey]bool, grace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	alive := make(map[instanceKey]bool, len(r.present))
	for key, p := range r.present {
		alive[key] = p.reachable
	}
	return alive, r.grace
}

// check drops the instances that were silent for a whole period in which the daemon could hear, and reports whether
// anything changed. connected says that it could since the last check, unless the gap shows that it was paused.
func (r *roster) check(now time.Time, connected bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.checked) > r.silence/3 {
		r.deaf, r.paused = now, now
	} else if !connected {
		r.deaf = now
	}
	before, count := r.grace, len(r.present)
	r.checked, r.grace = now, grace{starting: now.Sub(r.opened) < r.silence, listening: now.Sub(r.deaf) < r.silence}
	for key, p := range r.present {
		if !r.grace.listening && !p.busy && now.Sub(p.lastSeen) >= r.silence {
			delete(r.present, key)
		}
	}
	return r.grace != before || len(r.present) != count
}

// waking reports whether the daemon has just been paused, so that the messages it reads may be old.
func (r *roster) waking(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return now.Sub(r.checked) > r.silence/3 || now.Sub(r.paused) < r.silence/6
}

// maxWaiting bounds the messages of one instance that wait for the store.
const maxWaiting = 64

// enqueue runs the job after the instance's earlier ones, and reports whether there was room for it.
func (r *roster) enqueue(key instanceKey, tasks *sync.WaitGroup, job func(*dialogue)) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.present[key]
	if r.closed || p == nil || len(p.waiting) >= maxWaiting {
		return false
	}
	p.waiting = append(p.waiting, job)
	if !p.busy {
		p.busy = true
		tasks.Go(func() {
			for job := r.next(p); job != nil; job = r.next(p) {
				job(&p.dialogue)
			}
		})
	}
	return true
}

func (r *roster) next(p *presence) func(*dialogue) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(p.waiting) == 0 {
		// The worker may have said nothing while it waited for its answer.
		p.waiting, p.busy, p.lastSeen = nil, false, time.Now()
		return nil
	}
	job := p.waiting[0]
	p.waiting = p.waiting[1:]
	return job
}

// watchSilence checks the roster many times in each silence period. The round trip shows a server that has frozen.
func (c *Catalog) watchSilence() {
	reconnects := c.conn.Stats().Reconnects
	for c.sleep(c.options.Silence / 24) {
		connected := c.conn.IsConnected() && c.conn.FlushTimeout(c.options.Silence/3) == nil
		before := reconnects
		reconnects = c.conn.Stats().Reconnects
		if c.roster.check(time.Now(), connected && reconnects == before) {
			c.refresh()
		}
	}
}

// sleep reports false if the catalog closes first.
func (c *Catalog) sleep(d time.Duration) bool {
	select {
	case <-c.life.Done():
		return false
	case <-time.After(d):
		return true
	}
}
