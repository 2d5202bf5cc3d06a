// Package bus is how toolbus uses NATS: subjects, verbs, requests and their replies, and connecting.
//
// It is a part of the daemon and its clients, and may change in any release. Programs use the packages agent, approver
// and worker below it.
package bus
