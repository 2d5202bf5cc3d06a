// Package permission decides whether a call may run: policy, grants, and what to ask a person.
//
// [Compile] turns config into a [Policy]. [Engine.Decide] breaks a call's permissions into needs, and judges each one
// in memory: first by the deny and ask rules, then by the allow rules, then by the grants. A need that none of them
// decides is put to a person. The engine also stores the grants, and follows those that other daemons store.
//
// It is a part of the daemon, not an API for other programs.
package permission
