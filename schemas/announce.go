package schemas

// Announcement offers a worker's whole source. The worker repeats it, or a Heartbeat, every 2 s.
type Announcement struct {
	// Instance matches [A-Za-z0-9_-]{1,64}, and is new at each process start. An instance serves one source.
	Instance string `json:"instance"`
	// MaxConcurrency is how many calls the instance runs at once. 0 leaves the limit to the daemon's pool.
	MaxConcurrency int `json:"max_concurrency,omitempty"`
	// Resumable promises that a repeated invoke of one attempt gets the same answer and runs nothing.
	Resumable bool `json:"resumable,omitempty"`
	// Location names the local state that the tools work on, such as a host and folder. Instances at different
	// locations cannot serve one source together, unless config declares it shared.
	Location string `json:"location,omitempty"`
	Source   Source `json:"source"`
	// Part is set when the source's tools are spread over several announcements.
	Part *Part `json:"part,omitempty"`
}

// Part places an announcement in a series, each with the same source and a share of its tools.
// Parts are sent in order, and the source changes when the last has arrived.
type Part struct {
	// Series is the same in all parts, and differs when the tools do.
	Series string `json:"series"`
	Index  int    `json:"index"`
	Count  int    `json:"count"`
}

// Announced accepts an announcement.
type Announced struct {
	// Warnings name unknown fields, and tools that lose to another source's.
	Warnings []string `json:"warnings,omitempty"`
}

// Heartbeat says that an instance lives and has not changed. A not_found refusal asks it to announce again.
type Heartbeat struct {
	Instance string `json:"instance"`
}

// Withdrawal asks that an instance get no new calls. It answers those it has, with heartbeats until they end.
type Withdrawal struct {
	Instance string `json:"instance"`
}
