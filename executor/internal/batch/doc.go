// Package batch is the state machine of one batch. It does no I/O and reads no clock.
//
// A [Batch] is folded from stored facts. A [Machine] adds what one daemon has seen since (answers, plans, the time),
// and works in two steps that its driver repeats: it stages the facts that follow, and once they are stored it gives
// the actions that follow. Both steps look only at how things stand, not at how they came about, so a daemon that
// takes a batch over runs the same code as the one that accepted it.
package batch
