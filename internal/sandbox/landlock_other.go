//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
)

var errNotLinux = errors.New("the sandbox needs Linux")

// Probe says which sandbox commands get, or why there is none.
func Probe() (string, error) { return "", errNotLinux }

// Confine always fails on this system.
func Confine(*exec.Cmd, Rules) (release func(), err error) { return nil, errNotLinux }
