package daemontest

import "syscall"

// endWithParent leaves nothing running after a test that times out, which runs no clean-up.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
