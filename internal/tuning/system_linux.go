package tuning

import (
	"runtime"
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

// inheritedSlack is what this process was started with.
var inheritedSlack = threadSlack()

// Unrelaxed calls start so that a program which it starts inherits nothing of RelaxTimers.
func Unrelaxed(start func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer setThreadSlack(threadSlack())
	setThreadSlack(inheritedSlack)
	return start()
}

// threadSlack is zero if it cannot be read, which setThreadSlack takes to mean the thread's default.
func threadSlack() uintptr {
	slack, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0)
	if errno != 0 {
		return 0
	}
	return slack
}

func setThreadSlack(slack uintptr) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, slack, 0)
}

// processorTime is how much the process has used so far.
func processorTime() (used time.Duration, known bool) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err == nil
}
