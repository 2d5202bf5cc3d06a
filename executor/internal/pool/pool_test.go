package pool

import (
	"slices"
	"testing"

	"github.com/toolbus/toolbus/catalog"
	"github.com/toolbus/toolbus/schemas"
)

type rig struct {
	*Pool
	instances map[string][]catalog.Instance
	woken     []*Ticket
}

func newRig(size int, instances map[string][]catalog.Instance) *rig {
	r := &rig{instances: instances}
	r.Pool = New(size, func(tool *catalog.Tool) []catalog.Instance { return r.instances[tool.Name] })
	return r
}

func (r *rig) ticket(agent, tool string) *Ticket {
	ticket := &Ticket{Agent: agent, Tool: &catalog.Tool{Tool: schemas.Tool{Name: tool}}}
	ticket.Wake = func() { r.woken = append(r.woken, ticket) }
	return ticket
}

func (r *rig) request(agent, tool string) *Ticket {
	ticket := r.ticket(agent, tool)
	r.Request(ticket)
	return ticket
}

func TestAgentsTakeTurnsHoweverLongTheirQueues(t *testing.T) {
	r := newRig(1, map[string][]catalog.Instance{"tool": {{ID: "a"}}})
	running := r.request("flood", "tool")
	for range 10 {
		r.request("flood", "tool")
	}
	r.request("quiet", "tool")
	r.request("quiet", "tool")
	var order []string
	for range 5 {
		r.Release(running)
		running = r.woken[len(r.woken)-1]
		order = append(order, running.Agent)
	}
	if want := []string{"quiet", "flood", "quiet", "flood", "flood"}; !slices.Equal(order, want) {
		t.Errorf("got %v, want %v", order, want)
	}
}

func TestABusyInstanceHoldsUpNoOtherTool(t *testing.T) {
	r := newRig(10, map[string][]catalog.Instance{"slow": {{ID: "a", MaxConcurrency: 1}}, "quick": {{ID: "b"}}})
	r.request("agent", "slow")
	queued, withdrawn := r.request("agent", "slow"), r.request("agent", "slow")
	if queued.granted || !r.request("agent", "quick").granted {
		t.Fatal("want the slow call queued and the quick one running")
	}
	r.Release(withdrawn)
	r.instances["slow"] = append(r.instances["slow"], catalog.Instance{ID: "new"})
	r.Dispatch()
	if instance, _ := r.Request(queued); instance.ID != "new" || len(r.woken) != 1 {
		t.Errorf("the queued call went to %q, and %d were woken", instance.ID, len(r.woken))
	}
	if running, waiting := r.Load(); running != 3 || waiting != 0 {
		t.Errorf("%d run and %d wait", running, waiting)
	}
}

func TestInstancesShareTheLoadAndARetryGoesElsewhere(t *testing.T) {
	r := newRig(100, map[string][]catalog.Instance{"tool": {{ID: "a"}, {ID: "b"}}})
	load := map[string]int{}
	for range 10 {
		load[r.request("agent", "tool").instance.ID]++
	}
	for range 4 {
		retry := r.ticket("agent", "tool")
		retry.Avoid = "a"
		instance, _ := r.Request(retry)
		load[instance.ID]++
	}
	if load["a"] != 5 || load["b"] != 9 {
		t.Errorf("the load is %v", load)
	}
}
