// Package batch is the state machine of one batch. It does no I/O and reads no clock.
//
// A [Batch] is folded from stored facts. A [Machine] adds what one daemon has seen since: answers, plans and the time.
// Its driver repeats two steps. [Machine.Advance] stages the facts that follow from how things stand, and the driver
// stores them. [Machine.Actions] then says what to send to workers. Where a step depends on I/O, it asks for that through
// [Machine.PendingIO].
//
// Both steps look only at how things stand, not at how they came about. So a daemon that takes a batch over runs the
// same code as the one that accepted it.
package batch
