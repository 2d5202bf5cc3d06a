package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Go cannot run code between fork and exec, so a command starts as a second copy of this program, which confines
// itself and then becomes the command. Forking from a confined thread would be quicker, but the command could then
// read the daemon's memory through that thread.
const (
	self         = "/proc/self/exe"
	launcherName = "toolbus-sandbox"
	rulesetFD    = 3
	// exitCannotRun is what a shell gives for a command that it cannot execute.
	exitCannotRun = 126
)

// keptCapabilities let root go on using files that others own. The rest would let it out of the sandbox.
const keptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER

// The launcher starts from init, so that no program that links the package can forget to call it, tests included.
// During init the goroutine is also locked to one thread, which the system calls below need.
func init() {
	if len(os.Args) > 2 && os.Args[0] == launcherName {
		fmt.Fprintf(os.Stderr, "%s: %v\n", launcherName, launch(os.Args[1], os.Args[2:]))
		os.Exit(exitCannotRun)
	}
}

// Confine changes cmd, which must have no ExtraFiles, to run under the rules. Call release once it has started.
func Confine(cmd *exec.Cmd, rules Rules) (release func(), err error) {
	ruleset, err := newRuleset(rules)
	if err != nil {
		return nil, fmt.Errorf("build the sandbox: %w", err)
	}
	cmd.Args = append([]string{launcherName, cmd.Path}, cmd.Args...)
	cmd.Path = self
	cmd.ExtraFiles = []*os.File{ruleset}
	return func() { ruleset.Close() }, nil
}

// launch returns only if it fails.
func launch(program string, args []string) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("give up new privileges: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if err := ll.LandlockRestrictSelf(rulesetFD, 0); err != nil {
		return fmt.Errorf("enter the sandbox: %w", err)
	}
	syscall.CloseOnExec(rulesetFD)
	return fmt.Errorf("run %s: %w", program, syscall.Exec(program, args, os.Environ()))
}

func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	kept := sets[0].Permitted & keptCapabilities
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &sets[0])
}
