//go:build unix

package procgroup

import (
	"os/exec"
	"strconv"
	"syscall"
)

// guardScript kills the group $1 when its input closes. The kernel closes that input when this process dies, even by
// SIGKILL.
const guardScript = `read line; kill -s KILL -- "-$1"`

type members struct {
	id    int
	guard *exec.Cmd
}

func start(cmd *exec.Cmd) (*members, error) {
	// The child gets a new session and not only a new group, because with our terminal it could read what the user
	// types there.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	m := &members{id: cmd.Process.Pid}
	m.startGuard()
	return m, nil
}

// startGuard starts guardScript, and ignores a failure. A container image with no shell must still run children, and
// they end with the container.
func (m *members) startGuard() {
	guard := exec.Command("/bin/sh", "-c", guardScript, "toolbus-guard", strconv.Itoa(m.id))
	guard.Env = []string{}
	guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_, err := guard.StdinPipe() // guard holds our end until Wait
	if err == nil && guard.Start() == nil {
		m.guard = guard
	}
}

// terminate sends SIGTERM to the group, and reports whether any process received it.
func (m *members) terminate() bool { return syscall.Kill(-m.id, syscall.SIGTERM) == nil }

func (m *members) alive() bool { return syscall.Kill(-m.id, 0) == nil }

func (m *members) kill() { _ = syscall.Kill(-m.id, syscall.SIGKILL) }

// release kills the guard before its input closes, since the group's id may soon be someone else's.
func (m *members) release() {
	if m.guard != nil {
		_ = m.guard.Process.Kill()
		_ = m.guard.Wait()
	}
}
