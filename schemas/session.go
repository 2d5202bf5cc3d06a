package schemas

// UpdatesRequest asks what has happened in a session since a cursor.
type UpdatesRequest struct {
	SessionID string `json:"session_id"`
	Cursor    string `json:"cursor,omitempty"`
	// WaitMS is how long to wait when there is nothing new: 0 by default, 60,000 at most.
	WaitMS int64 `json:"wait_ms,omitempty"`
}

// Updates is what a model should hear between turns. Each job and notice is returned once per cursor.
type Updates struct {
	Jobs           []Job    `json:"jobs"`
	Notices        []Notice `json:"notices"`
	PendingSources []string `json:"pending_sources"`
	Cursor         string   `json:"cursor"`
}

// Job is a finished background call, and the data of job.completed.
type Job struct {
	BatchRef
	JobID     string `json:"job_id"`
	Name      string `json:"name"`
	Status    Status `json:"status"`
	Result    Result `json:"result"`
	ElapsedMS int64  `json:"elapsed_ms"`
}

// EndRequest cancels a session's work and drops its grants and loaded tools.
type EndRequest struct {
	SessionID string `json:"session_id"`
}

// Ended says what ending a session did.
type Ended struct {
	SessionID        string `json:"session_id"`
	CancelledBatches int    `json:"cancelled_batches"`
	RevokedGrants    int    `json:"revoked_grants"`
}
