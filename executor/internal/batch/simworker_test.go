package batch

import (
	"fmt"
	"slices"
	"time"

	"github.com/toolbus/toolbus/schemas"
)

// simWorker is an instance that keeps to the protocol, and no more. Its clock may be off by as much as is allowed.
type simWorker struct {
	s         *simulation
	id        string
	resumable bool
	// sure says that it can tell an attempt that it never saw from one that it has forgotten, as bus/worker can.
	sure   bool
	skew   time.Duration
	dead   bool
	diedAt time.Duration
	runs   map[attemptID]*simRun
}

type simRun struct {
	startBy time.Time
	askers  []*simDaemon
	answer  *schemas.Answer
	acked   bool
}

func (s *simulation) startWorker() {
	s.workers = append(s.workers, &simWorker{
		s: s, id: fmt.Sprint("instance", len(s.workers)), runs: map[attemptID]*simRun{},
		resumable: s.onlyDaemonsFail || s.chance(0.7), sure: s.onlyDaemonsFail || s.chance(0.5),
		skew: s.upTo(clockSkew) * time.Duration(1-2*s.random.IntN(2)),
	})
}

func (s *simulation) worker(id string) *simWorker {
	for _, w := range s.workers {
		if w.id == id {
			return w
		}
	}
	return nil
}

func (w *simWorker) crash() {
	if !w.dead {
		w.s.note("%s dies", w.id)
		w.dead, w.diedAt = true, w.s.clock
		w.s.after(w.s.upTo(5*time.Second), w.s.startWorker)
	}
}

func (w *simWorker) invoke(from *simDaemon, id attemptID, invocation schemas.Invocation) {
	s := w.s
	if w.dead {
		return
	}
	now := s.now().Add(w.skew)
	run := w.runs[id]
	forgotten := run != nil && run.answer != nil && !w.sure && now.After(run.startBy.Add(time.Second))
	if run != nil && w.resumable && !forgotten && !s.forgetful {
		s.covered["repeat answered"] = true
		if run.answer != nil && !run.acked {
			from.answer(id, run.answer)
		} else if !slices.Contains(run.askers, from) {
			run.askers = append(run.askers, from)
		}
		return
	}
	run = &simRun{startBy: invocation.StartBy, askers: []*simDaemon{from}}
	w.runs[id] = run
	switch {
	case now.After(invocation.StartBy) || invocation.ResumeOnly:
		w.end(id, run, schemas.Answer{Refused: schemas.RefusedExpired, Unseen: w.sure && w.resumable})
	case s.chance(0.1):
		w.end(id, run, schemas.Answer{Refused: schemas.RefusedBusy})
	default:
		w.start(id, run, invocation)
	}
}

func (w *simWorker) start(id attemptID, run *simRun, invocation schemas.Invocation) {
	s, tool := w.s, w.s.tools[id.index]
	s.started(id.index, string(invocation.Arguments))
	answer := schemas.Answer{Output: invocation.Arguments}
	if tool.fails {
		answer = schemas.Answer{Error: &schemas.Error{Code: "broken"}}
	}
	if tool.asks {
		request := &schemas.AskRequest{CallKey: invocation.CallKey, Attempt: id.number}
		s.command("ask", func(m *Machine) { _ = m.Ask("worker", fmt.Sprint(id.number), request) }, nil)
	}
	s.after(tool.duration, func() { w.end(id, run, answer) })
}

func (w *simWorker) end(id attemptID, run *simRun, answer schemas.Answer) {
	if w.dead || run.answer != nil {
		return
	}
	w.s.note("%s answers %v with %s", w.id, id, encode(answer))
	run.answer = &answer
	w.s.ended[id.index] = w.s.ended[id.index] || answer.Refused == ""
	for _, asker := range run.askers {
		asker.answer(id, run.answer)
	}
}

func (w *simWorker) cancel(id attemptID) {
	if run := w.runs[id]; run != nil && !w.s.tools[id.index].deaf {
		w.end(id, run, schemas.Answer{Stopped: true})
	}
}

func (w *simWorker) ack(id attemptID) {
	if run := w.runs[id]; run != nil {
		run.acked = true
	}
}
