// Package pool bounds how many calls run at once, in all and on each instance, and shares the slots fairly between
// agents.
package pool

import (
	"container/list"
	"sync"

	"github.com/toolbus/toolbus/catalog"
)

// Pool hands out slots. A free slot goes to the waiting agent that has the fewest, and to that agent's oldest call
// which some instance can take, so a busy tool holds up no other.
type Pool struct {
	size      int
	instances func(*catalog.Tool) []catalog.Instance

	mu      sync.Mutex
	running int
	queued  int
	serial  uint64
	// grants counts the slots handed out.
	grants uint64
	agents map[string]*agent
	load   map[instanceID]int
}

type instanceID struct{ worker, id string }

type agent struct {
	running int
	// served is the count of grants when it last got a slot.
	served uint64
	// lanes has a queue of tickets for each tool.
	lanes map[laneID]*list.List
}

// laneID is the same for calls that the same instances can take.
type laneID struct{ name, fingerprint, place string }

// Ticket is one call's claim on a slot.
type Ticket struct {
	Agent string
	Tool  *catalog.Tool
	// Avoid is an instance to use only if no other can take the call.
	Avoid string
	// Wake is called when a ticket that had to wait is granted. It must not block, or use the pool.
	Wake func()

	serial   uint64
	place    *list.Element
	granted  bool
	instance catalog.Instance
}

// New makes a pool of size slots. The function lists the instances that can run a tool now.
func New(size int, instances func(*catalog.Tool) []catalog.Instance) *Pool {
	return &Pool{size: size, instances: instances, agents: map[string]*agent{}, load: map[instanceID]int{}}
}

// Request returns the ticket's instance if it has a slot, and else queues it if it is not queued yet.
func (p *Pool) Request(t *Ticket) (catalog.Instance, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.granted || t.place != nil {
		return t.instance, t.granted
	}
	p.serial++
	t.serial = p.serial
	// No queued ticket can run now, so one that can takes nothing from them.
	if instance, ok := p.choose(t); ok {
		p.grant(t, instance)
		return instance, true
	}
	lanes := p.agent(t.Agent).lanes
	if lanes[t.lane()] == nil {
		lanes[t.lane()] = list.New()
	}
	t.place = lanes[t.lane()].PushBack(t)
	p.queued++
	return catalog.Instance{}, false
}

// Occupy gives a new ticket a slot whatever the limits, for a call that is already running.
func (p *Pool) Occupy(t *Ticket, instance catalog.Instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.grant(t, instance)
}

// Release gives up the ticket's slot, or its place in the queue.
func (p *Pool) Release(t *Ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case t.place != nil:
		p.dequeue(t)
	case t.granted:
		t.granted = false
		p.running--
		p.agents[t.Agent].running--
		id := instanceID{t.instance.Worker, t.instance.ID}
		if p.load[id]--; p.load[id] == 0 {
			delete(p.load, id)
		}
		p.dispatch()
	}
}

// Dispatch grants what can now be granted. It is to be called when the instances have changed.
func (p *Pool) Dispatch() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dispatch()
}

// Load counts the calls that hold a slot, and those that wait for one.
func (p *Pool) Load() (running, queued int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.running, p.queued
}

func (t *Ticket) lane() laneID { return laneID{t.Tool.Name, t.Tool.Fingerprint, t.Tool.Place} }

func (p *Pool) agent(name string) *agent {
	if p.agents[name] == nil {
		p.agents[name] = &agent{lanes: map[laneID]*list.List{}}
	}
	return p.agents[name]
}

func (p *Pool) dispatch() {
	for p.queued > 0 && p.running < p.size {
		var next *Ticket
		var on catalog.Instance
		for _, a := range p.agents {
			for _, lane := range a.lanes {
				head := lane.Front().Value.(*Ticket)
				if next != nil && !p.outranks(head, next) {
					continue
				}
				if instance, ok := p.choose(head); ok {
					next, on = head, instance
				}
			}
		}
		if next == nil {
			return
		}
		p.dequeue(next)
		p.grant(next, on)
		next.Wake()
	}
}

// outranks prefers the agent with fewer slots, then the one served longer ago, then the older call.
func (p *Pool) outranks(a, b *Ticket) bool {
	first, second := p.agents[a.Agent], p.agents[b.Agent]
	switch {
	case first.running != second.running:
		return first.running < second.running
	case first.served != second.served:
		return first.served < second.served
	default:
		return a.serial < b.serial
	}
}

// choose picks the least loaded instance with room. Ties take turns.
func (p *Pool) choose(t *Ticket) (best catalog.Instance, found bool) {
	if p.running >= p.size {
		return best, false
	}
	instances := p.instances(t.Tool)
	bestRank := 0
	for i := range instances {
		instance := instances[(uint64(i)+t.serial)%uint64(len(instances))]
		rank := p.load[instanceID{instance.Worker, instance.ID}]
		if instance.MaxConcurrency > 0 && rank >= instance.MaxConcurrency {
			continue
		}
		if instance.ID == t.Avoid {
			rank += p.running + 1
		}
		if !found || rank < bestRank {
			best, bestRank, found = instance, rank, true
		}
	}
	return best, found
}

func (p *Pool) grant(t *Ticket, instance catalog.Instance) {
	t.granted, t.instance = true, instance
	p.running++
	p.grants++
	a := p.agent(t.Agent)
	a.running++
	a.served = p.grants
	p.load[instanceID{instance.Worker, instance.ID}]++
}

func (p *Pool) dequeue(t *Ticket) {
	lanes := p.agents[t.Agent].lanes
	if lanes[t.lane()].Remove(t.place); lanes[t.lane()].Len() == 0 {
		delete(lanes, t.lane())
	}
	t.place = nil
	p.queued--
}
