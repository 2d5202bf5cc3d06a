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

// Exports returns the subjects that the daemon's account offers to other accounts.
func Exports() Subjects {
	offered := Subjects{Streams: append([]string{bus.FamilyCall.Subject("*", ">"), bus.FamilyEvent.Subject("*", ">")}, bus.BroadcastSubjects()...)}
	for _, family := range requestFamilies {
		offered.Services = append(offered.Services, family.Subject("*", ">"))
	}
	return offered
}

// Imports returns the subjects of Exports that an identity's own account imports. No other account can send on a
// subject that holds the identity's name, so the name in a subject proves who sent it.
func Imports(id schemas.Identity) Subjects {
	var taken Subjects
	for _, family := range requestFamilies {
		if family.Allows(id.Role) {
			taken.Services = append(taken.Services, family.Subject(id.Name, ">"))
		}
	}
	switch id.Role {
	case schemas.RoleAgent:
		taken.Streams = append([]string{bus.FamilyEvent.Subject(id.Name, ">")}, bus.BroadcastSubjects()...)
	case schemas.RoleApprover, schemas.RoleObserver:
		for _, agent := range id.Scope {
			taken.Streams = append(taken.Streams, bus.FamilyEvent.Subject(agent, ">"))
		}
		taken.Streams = append(taken.Streams, bus.BroadcastSubjects()...)
	case schemas.RoleWorker:
		taken.Streams = []string{bus.FamilyCall.Subject(id.Name, ">")}
	}
	return taken
}
