package identity

import (
	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

// Subjects are those that cross between the daemon's NATS account and another.
type Subjects struct {
	// Services go to the daemon, which may reply.
	Services []string
	// Streams come from the daemon.
	Streams []string
}

var requestFamilies = []bus.Family{bus.FamilyRequest, bus.FamilyPermission, bus.FamilyQuery, bus.FamilyWorker, bus.FamilyAdmin}

// Exports is all that the daemon's account offers.
func Exports() Subjects {
	offered := Subjects{Streams: []string{bus.FamilyCall.Subject("*", ">"), bus.FamilyEvent.Subject("*", ">"), bus.CatalogChanged}}
	for _, family := range requestFamilies {
		offered.Services = append(offered.Services, family.Subject("*", ">"))
	}
	return offered
}

// Imports is what an identity's own account takes of Exports. Since no other account can send on a subject with its
// name, that name proves the sender.
func Imports(id schemas.Identity) Subjects {
	var taken Subjects
	for _, family := range requestFamilies {
		if family.Allows(id.Role) {
			taken.Services = append(taken.Services, family.Subject(id.Name, ">"))
		}
	}
	switch id.Role {
	case schemas.RoleAgent:
		taken.Streams = []string{bus.FamilyEvent.Subject(id.Name, ">"), bus.CatalogChanged}
	case schemas.RoleApprover, schemas.RoleObserver:
		for _, agent := range id.Scope {
			taken.Streams = append(taken.Streams, bus.FamilyEvent.Subject(agent, ">"))
		}
		taken.Streams = append(taken.Streams, bus.CatalogChanged)
	case schemas.RoleWorker:
		taken.Streams = []string{bus.FamilyCall.Subject(id.Name, ">")}
	}
	return taken
}
