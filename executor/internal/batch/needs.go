package batch

import (
	"slices"

	"github.com/toolbus/toolbus/schemas"
)

// Some steps of a machine depend on I/O: a large result must be stored elsewhere before its record is written, and on a
// cluster this daemon's copy of the grants or the catalog may be behind. The machine then leaves that part of the step
// undone, and lists what it needs. Its driver carries that out, gives it the outcome, and repeats the step.

// freshness is whether this daemon's copy of something has been brought up to date since the machine last stored a
// record or was given the time.
type freshness int

const (
	unread freshness = iota
	fresh
	unreadable
)

// Needs returns the actions that the last step is waiting for, in order. The driver must answer each of them, by Shrunk,
// GrantsRefreshed or CatalogRefreshed, before it calls any other method.
func (m *Machine) Needs() []Action {
	needs := m.needs
	m.needs = nil
	return needs
}

func (m *Machine) need(action Action) {
	if !slices.ContainsFunc(m.needs, func(other Action) bool { return other.Kind == action.Kind && other.Index == action.Index }) {
		m.needs = append(m.needs, action)
	}
}

// Shrunk takes the result of a ShrinkResult action, cut down to fit, and ends its call.
func (m *Machine) Shrunk(result *schemas.Result) { m.stage(Fact{Finished: result}) }

// GrantsRefreshed says whether a RefreshGrants action worked. If it did not, no call is sent on a grant in this step.
func (m *Machine) GrantsRefreshed(ok bool) {
	if m.grants = fresh; !ok {
		m.grants = unreadable
	}
}

// CatalogRefreshed says that a RefreshCatalog action has been tried.
func (m *Machine) CatalogRefreshed() { m.catalog = fresh }

// waitsForGrants reports whether the grants must be refreshed before the step can rely on them, and if so asks for that.
func (m *Machine) waitsForGrants() bool { return m.waitsFor(m.grants, RefreshGrants) }

// waitsForCatalog is waitsForGrants for the catalog.
func (m *Machine) waitsForCatalog() bool { return m.waitsFor(m.catalog, RefreshCatalog) }

func (m *Machine) waitsFor(state freshness, refresh ActionKind) bool {
	waits := state == unread && m.world.MayBeBehind()
	if waits {
		m.need(Action{Kind: refresh})
	}
	return waits
}

// provisional reports whether a check must be made again once the grants are refreshed, and if so asks for that.
// Another daemon may have just stored a grant that would spare a question, or revoked one that the check rests on.
func (m *Machine) provisional(check *Check) bool {
	return (check.Effect == schemas.EffectAsk || check.Granted) && m.waitsForGrants()
}
