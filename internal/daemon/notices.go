package daemon

import (
	"slices"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/toolbus/toolbus/schemas"
)

// configNotices are those of the config that are about no one source. They are for operators only, since they may name
// servers outside an agent's scope.
type configNotices struct {
	log     zerolog.Logger
	current atomic.Pointer[[]string]
}

func (n *configNotices) set(notices []string) {
	for _, notice := range notices {
		n.log.Warn().Msg(notice)
	}
	n.current.Store(&notices)
}

// addTo shows them as notices of the daemon's own source.
func (n *configNotices) addTo(sources []schemas.SourceStatus) []schemas.SourceStatus {
	if i := slices.IndexFunc(sources, func(s schemas.SourceStatus) bool { return s.ID == "toolbus" }); i >= 0 {
		sources[i].Notices = slices.Concat(sources[i].Notices, *n.current.Load())
	}
	return sources
}
