// Package procgroup runs a child process and its descendants as one group, so that they can all be ended together.
package procgroup

import (
	"os/exec"
	"sync"
	"time"
)

// pollInterval is how often End looks for survivors. Only the child itself can be waited for.
const pollInterval = 5 * time.Millisecond

// Group is a running child and its descendants, less any that left to form a group of their own.
type Group struct {
	members *members
	exited  chan struct{}
	err     error
	end     sync.Once
}

// Start starts cmd in a new process group with no controlling terminal, and replaces its SysProcAttr to do so. The
// group is killed if this process dies. The caller must call End, even after the child has exited.
//
// Start calls cmd.Wait itself, which closes the pipes from cmd.StdoutPipe as soon as the child exits, and waits for
// copies to other writers for as long as any descendant holds them open. Give cmd the ends of an os.Pipe instead.
func Start(cmd *exec.Cmd) (*Group, error) {
	members, err := start(cmd)
	if err != nil {
		return nil, err
	}
	g := &Group{members: members, exited: make(chan struct{})}
	go func() {
		g.err = cmd.Wait()
		close(g.exited)
	}()
	return g, nil
}

// Exited is closed when the child itself has exited. Its descendants may still be running.
func (g *Group) Exited() <-chan struct{} { return g.exited }

// Wait waits for the child itself, and returns what cmd.Wait did.
func (g *Group) Wait() error {
	<-g.exited
	return g.err
}

// End asks every process in the group to stop, and kills those that are left after grace. It returns as soon as
// none is left or the kill is sent, and is safe to repeat.
func (g *Group) End(grace time.Duration) {
	g.end.Do(func() {
		defer g.members.release()
		if !g.members.terminate() {
			return
		}
		for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(pollInterval) {
			if !g.members.alive() {
				return
			}
		}
		g.members.kill()
	})
}
