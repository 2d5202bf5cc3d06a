package chaos

import (
	"math/rand/v2"
	"strings"
	"time"
)

// A harm does something to a member, and returns what undoes it.
type harm struct {
	name string
	do   func(*member, *rand.Rand) (heal func())
}

var (
	kill = harm{"kill", func(m *member, _ *rand.Rand) func() {
		m.Kill()
		return m.relaunch
	}}
	freeze = harm{"freeze", func(m *member, _ *rand.Rand) func() {
		m.Freeze()
		return m.Thaw
	}}
	// After a cut, what was held back either arrives late or is lost with its connection.
	cutOff = harm{"cut off", func(m *member, random *rand.Rand) func() {
		for _, line := range m.lines {
			line.cuts.Add(1)
		}
		lossy := random.IntN(2) == 0
		return func() {
			for _, line := range m.lines {
				if lossy {
					line.sever()
				}
				line.cuts.Add(-1)
			}
		}
	}}
)

// A storm does each harm to each kind in turn. Faults overlap, but never two of one kind.
type storm struct {
	kinds []kind
	harms []harm
	// It goes on until there have been so many faults and batches.
	faults, batches int
	// gap parts the starts of two faults, and pace two batches of one agent.
	gap, pace time.Duration
}

// Faults last from a blink to longer than it takes for a daemon, a worker or a NATS leader to be given up on.
const (
	shortestFault = 300 * time.Millisecond
	longestFault  = 9 * time.Second
)

type wound struct {
	member *member
	until  time.Time
	heal   func()
}

// weather returns how many faults there were, once all have healed.
func (s *stage) weather(plan storm, random *rand.Rand) (faults int) {
	wounds := map[kind]wound{}
	wait := func(done func() bool) {
		for ; !done(); time.Sleep(20 * time.Millisecond) {
			for role, w := range wounds {
				if time.Now().After(w.until) {
					w.heal()
					delete(wounds, role)
				}
			}
			s.superviseDaemons(wounds[daemonKind].member)
		}
	}
	for ; faults < plan.faults || faults < plan.faults*4/3+2 && s.sent() < plan.batches; faults++ {
		turn, round := faults%len(plan.kinds), faults/len(plan.kinds)
		role, h, due := plan.kinds[turn], plan.harms[(round+turn)%len(plan.harms)], time.Now().Add(plan.gap)
		wait(func() bool { return time.Now().After(due) && wounds[role].member == nil })
		victim := s.members[role][random.IntN(len(s.members[role]))]
		longest := min(longestFault, plan.gap*time.Duration(len(plan.kinds)))
		length := shortestFault + time.Duration(random.Int64N(int64(longest-shortestFault)))
		s.t.Logf("%s %s %s for %s", time.Now().Format("15:04:05.000"), h.name, victim.name, length.Round(time.Millisecond))
		wounds[role] = wound{victim, time.Now().Add(length), h.do(victim, random)}
	}
	wait(func() bool { return len(wounds) == 0 })
	return faults
}

// superviseDaemons starts again a daemon that gave up waiting for the cluster, as a service manager would. It waits for
// a minute, so one that ends sooner has failed.
func (s *stage) superviseDaemons(spare *member) {
	for _, d := range s.members[daemonKind] {
		if d != spare && !d.Running() {
			log := strings.TrimSpace(d.Log())
			s.t.Logf("%s ended by itself: %s", d.name, log[strings.LastIndexByte(log, '\n')+1:])
			if time.Since(d.launched) < time.Minute {
				s.t.Fail()
			}
			d.relaunch()
		}
	}
}
