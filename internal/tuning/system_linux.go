package tuning

import (
	"syscall"
	"time"
)

// timerSlack is how much later than asked Linux may end a thread's sleep. Its default is 50 µs.
const timerSlack = 500 * time.Microsecond

// RelaxTimers makes the runtime's own threads, which nap for a few microseconds at a time, wake less often. Each time
// they interrupt a lone call, or move it to a processor with a cold cache. Go's timers count in milliseconds as it is.
// It does nothing in a binary that is built with cgo, where Go cannot reach every thread.
func RelaxTimers() {
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)
}

// processorTime is how much the process has used so far.
func processorTime() (used time.Duration, known bool) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err == nil
}
