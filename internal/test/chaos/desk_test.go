package chaos

import (
	"context"
	"encoding/json"
	"sync"
	"testing"

	"github.com/toolbus/toolbus/bus/agent"
	"github.com/toolbus/toolbus/bus/approver"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

// A desk is an agent, an approver and a worker in the test's own process. Its tools run in request order.
type desk struct {
	t        *testing.T
	ctx      context.Context
	agent    *agent.Client
	approver *approver.Client

	mu     sync.Mutex
	starts map[deskCall]int
}

type deskCall struct{ batch, tool string }

// openDesk serves Pay, which needs no permission and does the work, and Wire, which needs a person or a grant.
func openDesk(t *testing.T, d *daemontest.Daemon, work func(context.Context, *worker.Call), options ...worker.Option) *desk {
	ctx, cancel := context.WithTimeout(t.Context(), 3*daemontest.Patience)
	t.Cleanup(cancel)
	k := &desk{t: t, ctx: ctx, agent: d.Agent(), approver: must(approver.New(d.Conn(schemas.RoleApprover))), starts: map[deskCall]int{}}
	source := worker.NewSource("bank", "Bank", "Counts its calls.")
	source.Configure(func(s *worker.Settings) { s.Ordered = true })
	for _, tool := range []worker.Tool{{Name: Pay, Permissions: []schemas.Permission{}}, {Name: Wire}} {
		tool.Description = "A tool for tests."
		worker.Add(source, tool, func(ctx context.Context, call *worker.Call, _ struct{}) (string, error) {
			k.mu.Lock()
			k.starts[deskCall{call.BatchID, call.Name}]++
			k.mu.Unlock()
			if call.Name == Pay {
				work(ctx, call)
			}
			return "done", nil
		})
	}
	d.Serve(source, options...)
	return k
}

func (k *desk) started(batch, tool string) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.starts[deskCall{batch, tool}]
}

func batchOf(id string, tools ...string) schemas.RunRequest {
	request := schemas.RunRequest{SessionID: id, BatchID: id}
	for _, name := range tools {
		request.Calls = append(request.Calls, schemas.Call{Name: name, Arguments: json.RawMessage(`{}`)})
	}
	return request
}

// wantEnd waits for a batch, and compares its last call's status, and how often that call really started.
func (k *desk) wantEnd(request schemas.RunRequest, status schemas.Status, starts int) {
	k.t.Helper()
	batch, err := k.agent.Run(k.ctx, request)
	if err != nil {
		k.t.Errorf("%s: %v", request.BatchID, err)
		return
	}
	result := batch.Results[len(batch.Results)-1]
	if got := k.started(request.BatchID, result.Name); result.Status != status || got != starts || result.Attempts != starts {
		k.t.Errorf("%s started %d times and ended as %s, want %s after %d", request.BatchID, got, must(json.Marshal(result)), status, starts)
	}
}
