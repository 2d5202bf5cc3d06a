//go:build !linux

package daemontest

import "syscall"

func endWithParent() *syscall.SysProcAttr { return nil }
