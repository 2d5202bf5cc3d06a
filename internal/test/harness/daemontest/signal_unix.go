//go:build unix

package daemontest

import (
	"os"
	"syscall"
)

var freezeSignal, thawSignal os.Signal = syscall.SIGSTOP, syscall.SIGCONT
