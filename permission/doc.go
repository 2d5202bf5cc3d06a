// Package permission decides whether a call may run: policy, grants, and what to ask a person.
//
// It is a part of the daemon, not an API for other programs.
package permission
