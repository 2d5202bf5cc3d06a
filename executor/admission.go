package executor

import (
	"context"
	"sync"
	"time"

	"github.com/toolbus/toolbus/internal/daemon/quota"
	"github.com/toolbus/toolbus/schemas"
)

const (
	measureInterval = time.Second
	// activeBytes bounds the requests of the batches in one daemon's memory.
	activeBytes = 256 << 20
	// callReserve is the store's room that is set aside for each call's later records.
	callReserve = 2 << 10
	maxReserve  = 1 << 30
)

// admission refuses new batches while there is still memory and room in the store to finish the old ones.
type admission struct {
	e              *Executor
	batches, bytes *quota.Quota

	mu sync.Mutex
	// unlisted counts, by agent, the unfinished batches that the open index does not hold.
	unlisted map[string]int
	used     int64
	// free is what the store had at the last measure, less what has been let in since.
	free, reserve int64
	known         bool
}

// pass is one batch's place in memory. Its methods do nothing on nil.
type pass struct {
	admission *admission
	agent     string
	size      int64
	unlisted  bool
}

func newAdmission(e *Executor) *admission {
	return &admission{
		e: e, batches: quota.New(int64(e.options.Settings.MaxActive)), bytes: quota.New(activeBytes), unlisted: map[string]int{},
	}
}

func (ad *admission) measure(ctx context.Context) error {
	used, free, known, err := ad.e.options.Room(ctx)
	if err != nil {
		return err
	}
	ad.mu.Lock()
	defer ad.mu.Unlock()
	wasFull := ad.full()
	ad.used, ad.free, ad.known, ad.reserve = used, free, known, min((used+free)/4, maxReserve)
	switch full := ad.full(); {
	case full && !wasFull:
		ad.e.log.Warn().Int64("free_bytes", free).Msg("the store is nearly full, so new batches are refused")
	case wasFull && !full:
		ad.e.log.Debug().Int64("free_bytes", free).Msg("the store has room again")
	}
	return nil
}

func (ad *admission) full() bool { return ad.known && ad.free <= ad.reserve }

func (ad *admission) storage() schemas.Storage {
	ad.mu.Lock()
	defer ad.mu.Unlock()
	storage := schemas.Storage{UsedBytes: ad.used, Full: ad.full()}
	if ad.known {
		storage.FreeBytes = new(max(ad.free, 0))
	}
	return storage
}

// takeRoom reports whether a large result or an early cancel may be stored. These may use half of the reserve, and
// the records of accepted batches get the rest.
func (ad *admission) takeRoom(size int64) bool {
	ad.mu.Lock()
	defer ad.mu.Unlock()
	if ad.known && ad.free-size < ad.reserve/2 {
		return false
	}
	ad.free -= size
	return true
}

// Upload stores a chunk of a worker's large answer, if there is room.
func (e *Executor) Upload(ctx context.Context, worker string, chunk schemas.UploadChunk) error {
	if !e.admission.takeRoom(int64(len(chunk.Data))) {
		return schemas.Errorf(schemas.CodeTooLarge, "the store has no room for a result of %d bytes", chunk.Size)
	}
	return e.options.Results.Upload(ctx, worker, chunk)
}

func overloaded(format string, args ...any) *schemas.Error {
	refusal := schemas.Errorf(schemas.CodeOverloaded, format, args...)
	refusal.Retryable = true
	return refusal
}

// idle reports whether every batch that was let in has finished or is indexed.
func (ad *admission) idle() bool {
	ad.mu.Lock()
	defer ad.mu.Unlock()
	return len(ad.unlisted) == 0
}

// admit lets in a new batch of so many bytes and calls.
func (ad *admission) admit(agent string, size int64, calls int) (*pass, error) {
	if ad.e.duty.Err() != nil {
		return nil, errStopping
	}
	listed, limit := ad.e.index.count(agent), ad.e.options.Settings.MaxUnfinished
	ad.mu.Lock()
	defer ad.mu.Unlock()
	stored := size + int64(calls)*callReserve
	switch {
	case listed+ad.unlisted[agent] >= limit:
		return nil, overloaded("the agent has %d unfinished batches, which is the limit (TOOLBUS_MAX_UNFINISHED)", limit)
	case ad.known && ad.free-stored < ad.reserve:
		return nil, overloaded("the store is nearly full: new batches are taken again once old ones pass out of retention, or there is more room")
	case !ad.batches.Take(agent, 1):
		return nil, overloaded("the agent has its share of the batches that the daemon runs at once (TOOLBUS_MAX_ACTIVE)")
	case !ad.bytes.Take(agent, size):
		ad.batches.Give(agent, 1)
		return nil, overloaded("the agent's running batches hold its share of the daemon's memory")
	}
	ad.free -= stored
	ad.unlisted[agent]++
	return &pass{admission: ad, agent: agent, size: size, unlisted: true}, nil
}

// listed says that the batch has finished, or that the open index now counts it.
func (p *pass) listed() {
	if p == nil || !p.unlisted {
		return
	}
	p.unlisted = false
	p.admission.mu.Lock()
	defer p.admission.mu.Unlock()
	if p.admission.unlisted[p.agent]--; p.admission.unlisted[p.agent] == 0 {
		delete(p.admission.unlisted, p.agent)
	}
}

func (p *pass) release() {
	if p != nil {
		p.listed()
		p.admission.batches.Give(p.agent, 1)
		p.admission.bytes.Give(p.agent, p.size)
	}
}
