//go:build unix

package procgroup

import (
	"os/exec"
	"strconv"
	"syscall"
)

// guardScript kills the group $1 when its input closes, which the kernel sees to however this process dies.
const guardScript = `read line; kill -s KILL -- "-$1"`

type members struct {
	id    int
	guard *exec.Cmd
}

func start(cmd *exec.Cmd) (*members, error) {
	// A session, not only a group: a child with our terminal could read what the user types there.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	m := &members{id: cmd.Process.Pid}
	m.startGuard()
	return m, nil
}

// startGuard does its best: an image with no shell still runs children, and its container ends them.
func (m *members) startGuard() {
	guard := exec.Command("/bin/sh", "-c", guardScript, "toolbus-guard", strconv.Itoa(m.id))
	guard.Env = []string{}
	guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_, err := guard.StdinPipe() // guard holds our end until Wait
	if err == nil && guard.Start() == nil {
		m.guard = guard
	}
}

// terminate reports whether there was anyone to ask.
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
