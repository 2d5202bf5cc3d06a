package procgroup

import (
	"os/exec"
	"runtime"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAChildGetsTheTimerSlackThatItsParentWasStartedWith(t *testing.T) {
	runtime.LockOSThread() // and not unlocked, so that the thread ends with the test
	first, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err == nil {
		err = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(10*first), 0, 0, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-c", "echo ready; cat /proc/self/timerslack_ns")
	started := pipeFrom(t, cmd)
	group, err := Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	if got := started()(); got != strconv.Itoa(first)+"\n" {
		t.Errorf("the child has %q, want %d", got, first)
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
	if kept, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); kept != 10*first {
		t.Errorf("the parent has %d (%v), want %d", kept, err, 10*first)
	}
}
