//go:build !linux

package tuning

// RelaxTimers does nothing here: only Linux has timer slack.
func RelaxTimers() {}
