//go:build !linux

package tuning

import "time"

// RelaxTimers does nothing here: only Linux has timer slack.
func RelaxTimers() {}

// Unrelaxed calls start.
func Unrelaxed(start func() error) error { return start() }

// processorTime is left unknown, which turns a Governor off: its gain has been measured only on Linux.
func processorTime() (used time.Duration, known bool) { return 0, false }
