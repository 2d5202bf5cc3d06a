// Package tuning fits the Go runtime to a daemon that starts many short goroutines on a small heap.
package tuning

// GrowStack gives a new goroutine, in one step while its stack is still empty, the room that handling a batch takes.
// Growing by doubling from deep inside a call costs a tenth of the daemon's time.
//
//go:noinline
func GrowStack() {
	var room [10 << 10]byte
	keep(room[:])
}

//go:noinline
func keep([]byte) {}
