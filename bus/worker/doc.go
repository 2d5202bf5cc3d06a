// Package worker offers Go functions to agents as toolbus tools.
//
// Make a [Source], [Add] tools to it, and [Serve] it on a connection from [Connect]. Tools may be added and removed
// while it is served.
//
// A handler's error reaches the model only if it is, or wraps, a *schemas.Error. Any other error, a panic, and a result
// that cannot be encoded are internal: they are logged in full, and the model is told only that the tool failed.
//
// The worker is resumable: it keeps each answer until the daemon has stored it, and never runs an attempt twice, so its
// calls outlive a daemon's crash and a lost message.
package worker
