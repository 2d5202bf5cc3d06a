package tuning

import (
	"sync"
	"time"
)

// Timer is a time.AfterFunc for a limit that is seldom reached. Stopping it leaves the runtime's timer running for the
// next one to use, since to start that may wake a thread, and to stop it leaves the scheduler work.
// The zero value is a stopped one.
type Timer struct {
	alarm *alarm
	turn  uint64
}

// alarm serves one Timer after another. Its times count from epoch.
type alarm struct {
	mu    sync.Mutex
	timer *time.Timer
	// ringsAt is zero unless timer runs.
	ringsAt time.Duration
	turn    uint64
	due     time.Duration
	// action is nil between turns.
	action func()
	// private says that it runs on the fake clock of testing/synctest, and so must serve no one else.
	private bool
}

var (
	epoch  = time.Now()
	alarms = sync.Pool{New: func() any { return &alarm{} }}
)

// AfterFunc calls action in a goroutine of its own once the time has passed, unless the timer is stopped first.
func AfterFunc(wait time.Duration, action func()) Timer {
	now := time.Since(epoch)
	a := takeAlarm(now)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.action, a.due = action, now+min(max(wait, 1), forever)
	if a.ringsAt == 0 || a.ringsAt > a.due {
		a.wind(now)
	}
	return Timer{a, a.turn}
}

func takeAlarm(now time.Duration) *alarm {
	if now < 0 { // a fake clock starts in the year 2000
		return &alarm{private: true}
	}
	return alarms.Get().(*alarm)
}

// forever keeps a due time from overflowing.
const forever = 200 * 365 * 24 * time.Hour

// Stop reports whether it has kept the action from being called.
func (t Timer) Stop() bool {
	a := t.alarm
	if a == nil {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.turn != t.turn {
		return false
	}
	a.turn, a.action = a.turn+1, nil
	if !a.private {
		alarms.Put(a)
	}
	return true
}

// wind sets the runtime's timer. It is never far off, so that an alarm which is no longer used is soon freed.
func (a *alarm) wind(now time.Duration) {
	wait := min(a.due-now, time.Minute)
	if a.ringsAt = now + wait; a.timer == nil {
		a.timer = time.AfterFunc(wait, a.ring)
	} else {
		a.timer.Reset(wait)
	}
}

func (a *alarm) ring() {
	if action := a.takeDue(); action != nil {
		action()
	}
}

func (a *alarm) takeDue() (action func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch now := time.Since(epoch); {
	case a.action == nil:
		a.ringsAt = 0
	case now < a.due:
		a.wind(now)
	default:
		action, a.action, a.turn = a.action, nil, a.turn+1
	}
	return action
}
