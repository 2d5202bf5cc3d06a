package bench

import (
	"context"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// startDBOS runs each batch as a workflow of parallel steps. As DBOS is meant to be used, the clients, the workflows and
// the steps share one process, and only PostgreSQL is another.
func startDBOS(b *testing.B) system {
	url := os.Getenv("BENCH_POSTGRES")
	if url == "" {
		b.Fatal("BENCH_POSTGRES is not set: use make bench, which starts PostgreSQL")
	}
	engine := must(dbos.NewContext(context.Background(), dbos.Config{AppName: "bench", DatabaseURL: url, Logger: slog.New(slog.DiscardHandler)}))
	dbos.RegisterWorkflow(engine, batchWorkflow)
	must(0, dbos.Launch(engine))
	b.Cleanup(func() { _ = dbos.Shutdown(engine, 5*time.Second) })
	return func(_ context.Context, _ int, calls []payload) ([]payload, error) {
		handle, err := dbos.RunWorkflow(engine, batchWorkflow, calls)
		if err != nil {
			return nil, err
		}
		return handle.GetResult()
	}
}

func batchWorkflow(ctx dbos.Context, calls []payload) (results []payload, err error) {
	outcomes := make([]<-chan dbos.StepOutcome[payload], len(calls))
	for i, call := range calls {
		if outcomes[i], err = dbos.Go(ctx, func(context.Context) (payload, error) { return call, nil }); err != nil {
			return nil, err
		}
	}
	for _, step := range outcomes {
		outcome := <-step
		if outcome.Err != nil {
			return nil, outcome.Err
		}
		results = append(results, outcome.Result)
	}
	return results, nil
}
