package daemontest

import (
	"context"
	"log/slog"

	"github.com/toolbus/toolbus/bus/agent"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/schemas"
)

// Agent is a client as the default agent, until the test ends.
func (d *Daemon) Agent() *agent.Client {
	d.t.Helper()
	client, err := agent.New(d.Conn(schemas.RoleAgent))
	if err != nil {
		d.t.Fatal(err)
	}
	return client
}

// Serve runs a source in the test's process, as the default worker, and returns once the daemon has accepted it.
func (d *Daemon) Serve(source *worker.Source, options ...worker.Option) {
	d.t.Helper()
	nc, served := d.Conn(schemas.RoleWorker), make(chan struct{})
	options = append([]worker.Option{worker.DrainTimeout(0), worker.Logger(slog.New(slog.NewTextHandler(d.t.Output(), nil)))}, options...)
	go func() {
		defer close(served)
		_ = worker.Serve(d.t.Context(), nc, source, options...) // Announced reports a refusal
	}()
	d.t.Cleanup(func() { <-served })
	ctx, cancel := context.WithTimeout(d.t.Context(), Patience)
	defer cancel()
	if err := source.Announced(ctx); err != nil {
		d.t.Fatal(err)
	}
}
