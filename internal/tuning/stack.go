// Package tuning fits the Go runtime to many short pieces of work: their stacks, timers, garbage and processors.
package tuning

// GrowStack gives a new goroutine, in one step while its stack is still empty, the room that handling a batch takes.
// Growing by doubling from deep inside a call costs a tenth of the daemon's time.
func GrowStack() { reserve(false) }

// reserve has a large frame, which it need not touch: clearing it would push warm data out of the processor's cache.
//
//go:noinline
func reserve(touch bool) {
	if touch {
		var room [10 << 10]byte
		keep(room[:])
	}
}

//go:noinline
func keep([]byte) {}
