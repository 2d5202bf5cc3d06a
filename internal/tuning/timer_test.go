package tuning

import (
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const patience = time.Minute

func TestATimerKeepsItsOwnTimeWhateverCameBeforeIt(t *testing.T) {
	const wait = 2 * time.Millisecond
	// The pool does not always hand the same alarm back.
	for range 20 {
		for _, earlier := range []time.Duration{wait / 2, time.Hour, math.MaxInt64} {
			stopped := AfterFunc(earlier, func() {})
			if !stopped.Stop() && earlier > wait {
				t.Fatalf("a timer of %v has rung", earlier)
			}
			rang, began := make(chan time.Duration, 1), time.Now()
			timer := AfterFunc(wait, func() { rang <- time.Since(began) })
			if stopped.Stop() {
				t.Fatal("a timer was stopped twice")
			}
			select {
			case after := <-rang:
				if after < wait {
					t.Fatalf("after a timer of %v, one of %v rang in %v", earlier, wait, after)
				}
			case <-time.After(patience / 2):
				t.Fatalf("after a timer of %v, one of %v did not ring", earlier, wait)
			}
			if timer.Stop() {
				t.Fatal("a timer was stopped after it rang")
			}
		}
	}
}

func TestATimerEitherRingsOrIsStopped(t *testing.T) {
	var ends [8][500]atomic.Int32
	var ended, users sync.WaitGroup
	for user := range ends {
		ended.Add(len(ends[user]))
		users.Go(func() {
			for i := range ends[user] {
				end := func() {
					ends[user][i].Add(1)
					ended.Done()
				}
				timer := AfterFunc(time.Duration(i%7-1)*time.Microsecond, end)
				if i%3 > 0 && timer.Stop() {
					end()
				}
			}
		})
	}
	users.Wait()
	ended.Wait()
	for user := range ends {
		for i := range ends[user] {
			if count := ends[user][i].Load(); count != 1 {
				t.Fatalf("timer %d of user %d ended %d times", i, user, count)
			}
		}
	}
}

// The clients use these timers, and their users' tests may use a fake clock.
func TestTimersOnAFakeClockAndOnTheRealOneKeepApart(t *testing.T) {
	ringAfterAStop := func(t *testing.T) {
		AfterFunc(time.Hour, func() {}).Stop()
		rang := make(chan struct{})
		AfterFunc(time.Millisecond, func() { close(rang) })
		select {
		case <-rang:
		case <-time.After(patience / 2):
			t.Fatal("a timer did not ring")
		}
		AfterFunc(time.Hour, func() {}).Stop()
	}
	for range 10 {
		ringAfterAStop(t)
		synctest.Test(t, ringAfterAStop)
	}
}

func TestTheZeroTimerIsStopped(t *testing.T) {
	if (Timer{}).Stop() {
		t.Error("it was running")
	}
}
