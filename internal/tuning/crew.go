package tuning

import "sync"

// maxIdle bounds the goroutines that a burst leaves behind.
const maxIdle = 128

// Crew runs each job at once, on a goroutine that an earlier job has left with a grown stack if there is one.
// The zero value is ready to use.
type Crew struct {
	mu        sync.Mutex
	idle      []chan func()
	dismissed bool
}

// Go is the go statement. It never waits.
func (c *Crew) Go(job func()) {
	c.mu.Lock()
	last := len(c.idle) - 1
	if last < 0 {
		c.mu.Unlock()
		go c.work(job)
		return
	}
	jobs := c.idle[last]
	c.idle = c.idle[:last]
	c.mu.Unlock()
	jobs <- job
}

func (c *Crew) work(job func()) {
	GrowStack()
	for jobs := make(chan func(), 1); job != nil; job = <-jobs {
		if job(); !c.enlist(jobs) {
			return
		}
	}
}

func (c *Crew) enlist(jobs chan func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dismissed || len(c.idle) == maxIdle {
		return false
	}
	c.idle = append(c.idle, jobs)
	return true
}

// Dismiss ends the idle goroutines. From then on, each ends with its job.
func (c *Crew) Dismiss() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, jobs := range c.idle {
		close(jobs)
	}
	c.idle, c.dismissed = nil, true
}
