package daemontest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience is how long to wait for anything that should happen at once, on a machine that may be very busy.
const Patience = 90 * time.Second

const (
	pollInterval = 10 * time.Millisecond
	raceReport   = "WARNING: DATA RACE"
	// shownLog is how much of its log's end a failed test shows.
	shownLog = 16 << 10
)

// Process is a program that runs until its test ends, and can be stopped and started again. A data race in it fails
// the test. Its methods are for one goroutine at a time.
type Process struct {
	t       testing.TB
	path    string
	args    []string
	env     []string
	logPath string
	command *exec.Cmd
	exited  chan struct{}
}

// Spawn starts a program, with env added to an environment that has no TOOLBUS_ variables.
func Spawn(t testing.TB, env []string, path string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, path: path, args: args, env: env, logPath: filepath.Join(t.TempDir(), "log")}
	p.Launch()
	t.Cleanup(p.finish)
	return p
}

func environment(added []string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "TOOLBUS_") || strings.HasPrefix(entry, "OTEL_")
	})
	// The race detector otherwise sleeps for a second at each exit.
	return slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0"}, added)
}

// Launch starts the program again, once it has ended.
func (p *Process) Launch() {
	p.t.Helper()
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		p.t.Fatal(err)
	}
	defer log.Close()
	command, exited := exec.Command(p.path, p.args...), make(chan struct{})
	command.Env, command.Stdout, command.Stderr = environment(p.env), log, log
	command.Dir, command.SysProcAttr = filepath.Dir(p.logPath), endWithParent()
	if err := command.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.command, p.exited = command, exited
	go func() {
		_ = command.Wait() // the status is in ProcessState
		close(exited)
	}()
}

// PID is that of the latest launch.
func (p *Process) PID() int { return p.command.Process.Pid }

// Running reports whether the program has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Wait waits for the program to end, and returns its exit status, which is -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.Signal(syscall.SIGQUIT) // a Go program then logs where it is stuck
		p.Thaw()
		<-p.exited
		p.t.Errorf("%s did not end", p.name())
	}
	return p.command.ProcessState.ExitCode()
}

// Kill is kill -9, and returns once the program is gone.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.exited
}

// Stop sends SIGTERM, waits, and returns the exit status.
func (p *Process) Stop() int {
	p.t.Helper()
	if err := p.command.Process.Signal(syscall.SIGTERM); err != nil {
		p.Signal(os.Kill) // Windows has no other
	}
	p.Thaw()
	return p.Wait()
}

// Freeze pauses the program, with its connections left open, until Thaw.
func (p *Process) Freeze() {
	p.t.Helper()
	if freezeSignal == nil {
		p.t.Skip("this system cannot pause a process")
	}
	p.Signal(freezeSignal)
}

// Thaw undoes Freeze.
func (p *Process) Thaw() {
	if thawSignal != nil {
		p.Signal(thawSignal)
	}
}

// Log is all that the program has printed, over every launch.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.logPath)
	return string(log)
}

// WaitLog waits until the log holds the text.
func (p *Process) WaitLog(text string) {
	p.t.Helper()
	p.await("log "+text, func() bool { return strings.Contains(p.Log(), text) })
}

func (p *Process) await(what string, done func() bool) {
	p.t.Helper()
	Eventually(p.t, p.name()+" to "+what, func() bool {
		p.t.Helper()
		running := p.Running()
		if done() {
			return true
		}
		if !running {
			p.t.Fatalf("%s ended (%v), and did not %s", p.name(), p.command.ProcessState, what)
		}
		return false
	})
}

// Eventually polls for something that gives no signal, and fails the test after Patience.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (p *Process) name() string { return filepath.Base(p.path) }

// finish stops rather than kills, so that the program ends its own children.
func (p *Process) finish() {
	p.Stop()
	log := p.Log()
	if race := strings.Index(log, raceReport); race >= 0 {
		p.t.Errorf("%s has a data race:\n%s", p.name(), log[race:min(len(log), race+shownLog)])
	} else if crash := strings.Index("\n"+log, "\npanic: "); crash >= 0 {
		p.t.Errorf("%s crashed:\n%s", p.name(), log[crash:min(len(log), crash+shownLog)])
	} else if p.t.Failed() {
		p.t.Logf("log of %s %s:\n%s", p.name(), strings.Join(p.args, " "), log[max(0, len(log)-shownLog):])
	}
}
