package catalog

import (
	"math"
	"slices"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/config"
)

// The daemon's own sources, other than mounts.
const (
	builtinSource   = "toolbus"
	workspaceSource = "workspace"
)

// settings is the config, arranged by source. It is immutable.
type settings struct {
	sources map[string]config.Source
	mounts  map[string]config.MCPServer
	// order is the ids under `sources`, and ownOrder those of the daemon's own sources, which follow them.
	order, ownOrder []string
	search          config.Search
	digest          string
}

func newSettings(file config.File) *settings {
	s := &settings{
		sources: map[string]config.Source{}, mounts: map[string]config.MCPServer{},
		order: []string{builtinSource}, ownOrder: []string{workspaceSource}, search: file.Search,
	}
	var overrides []config.Source
	for _, source := range file.Sources {
		source.At = config.Position{}
		s.sources[source.ID] = source
		s.order = append(s.order, source.ID)
		overrides = append(overrides, source)
	}
	for _, server := range file.MCPServers {
		if !server.Disabled {
			s.mounts[server.SourceID()] = server
			s.ownOrder = append(s.ownOrder, server.SourceID())
		}
	}
	s.digest = digestOf(overrides)
	return s
}

// place is a source's precedence by config: the lower wins, and all that config does not know tie for last.
func (s *settings) place(record *sourceRecord) int {
	if i := slices.Index(s.order, record.ID); i >= 0 {
		return i
	}
	if i := slices.Index(s.ownOrder, record.ID); i >= 0 && record.Worker == bus.OwnWorker {
		return len(s.order) + i
	}
	return math.MaxInt
}

// reserved reports whether only the daemon may start a source of this id.
func (s *settings) reserved(id string) bool {
	_, mounted := s.mounts[id]
	return mounted || id == builtinSource
}

// extensions lists the keys that a source gets, or is nil for all.
func (s *settings) extensions(record *sourceRecord) []string {
	limit := s.sources[record.ID].Extensions
	if record.Worker != bus.OwnWorker || record.ID == builtinSource || record.ID == workspaceSource {
		return limit
	}
	named := s.mounts[record.ID].Extensions
	if named == nil {
		named = limit
	}
	return slices.DeleteFunc(append([]string{}, named...), func(key string) bool { return limit != nil && !slices.Contains(limit, key) })
}
