package catalog

import (
	"slices"
	"time"
)

// What a record keeps of the past.
const (
	keptLost     = 16
	keptRequests = 8
	keptNews     = 32
)

// sourceRecord is all that daemons must agree on about a source. It changes by compare-and-swap.
type sourceRecord struct {
	ID     string `json:"id"`
	Worker string `json:"worker"`
	// WorkerGeneration tells the source's worker from a later identity of the same name.
	WorkerGeneration int `json:"worker_generation,omitempty"`
	// FirstPlace is the first place that the source ever named. Calls and grants from before that belong to it, so it
	// outlasts the source.
	FirstPlace string `json:"first_place,omitempty"`
	// Rank is the revision of the first announcement.
	Rank uint64 `json:"rank,omitempty"`
	// Current is the digest of the definition that agents see. It outlasts the instances.
	Current string `json:"current,omitempty"`
	// Instances are in the order of their latest first or changed announcements.
	Instances []instanceRecord `json:"instances,omitempty"`
	News      []news           `json:"news,omitempty"`
	// Forgotten marks a record that is kept only for its news and its first place.
	Forgotten bool `json:"forgotten,omitempty"`
}

// offer is what an instance has announced.
type offer struct {
	// Announced is the digest of the source as it was sent.
	Announced      string `json:"announced"`
	MaxConcurrency int    `json:"max_concurrency,omitempty"`
	Resumable      bool   `json:"resumable,omitempty"`
	Location       string `json:"location,omitempty"`
	// Down says that the source is pending or has failed there.
	Down bool `json:"down,omitempty"`
}

type instanceRecord struct {
	ID string `json:"id"`
	offer
	Definition string `json:"definition"`
	Draining   bool   `json:"draining,omitempty"`
	// Lost instances are remembered for a while, so that one that comes back does not count as new.
	Lost bool `json:"lost,omitempty"`
	// Requests name the latest messages that changed the record. Every daemon hears each message, and by these a slow
	// one knows not to undo a later change.
	Requests []string `json:"requests,omitempty"`
}

func (i instanceRecord) serving() bool { return !i.Lost && !i.Draining }

type news struct {
	// Revision is that of the write that added it.
	Revision uint64    `json:"revision,omitempty"`
	Time     time.Time `json:"time"`
	Message  string    `json:"message"`
}

// stamp fills in the revisions that the record's writer could not know.
func (r *sourceRecord) stamp(revision uint64) {
	if r.Rank == 0 {
		r.Rank = revision
	}
	for i := range r.News {
		if r.News[i].Revision == 0 {
			r.News[i].Revision = revision
		}
	}
}

func (r *sourceRecord) instance(id string) *instanceRecord {
	for i := range r.Instances {
		if r.Instances[i].ID == id {
			return &r.Instances[i]
		}
	}
	return nil
}

func (r *sourceRecord) served() bool { return slices.ContainsFunc(r.Instances, instanceRecord.serving) }

// definitions lists the digests of those in use.
func (r *sourceRecord) definitions() []string {
	if r.Forgotten || r.Current == "" {
		return nil
	}
	digests := []string{r.Current}
	for _, instance := range r.Instances {
		if !instance.Lost && !slices.Contains(digests, instance.Definition) {
			digests = append(digests, instance.Definition)
		}
	}
	return digests
}

// settle picks the current definition, and drops the oldest lost instances.
// An instance that is still connecting, or has failed, does not displace one that works.
func (r *sourceRecord) settle() {
	working, lost := false, 0
	for _, instance := range r.Instances {
		if instance.Lost {
			lost++
		}
		if instance.serving() && (!instance.Down || !working) {
			r.Current, working = instance.Definition, !instance.Down
		}
	}
	r.Instances = slices.DeleteFunc(r.Instances, func(instance instanceRecord) bool {
		if !instance.Lost {
			return false
		}
		lost--
		return lost >= keptLost
	})
}

func (r *sourceRecord) forget() {
	*r = sourceRecord{ID: r.ID, FirstPlace: r.FirstPlace, News: r.News, Forgotten: true}
}

func last[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }
