package worker_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/toolbus/toolbus/bus/agent"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/schemas"
)

func Example() {
	type Order struct {
		ID string `json:"id" jsonschema:"the order's id"`
	}
	shop := worker.NewSource("shop", "Shop", "Orders and their parcels.")
	// With an empty list of permissions, nobody is asked.
	worker.Add(shop, worker.Tool{Name: "track", Description: "Say where an order is.", Permissions: []schemas.Permission{}},
		func(_ context.Context, call *worker.Call, in Order) (string, error) {
			call.Progress("asking the carrier")
			return in.ID + " is on its way", nil
		})

	nc, err := worker.Connect("")
	if err != nil {
		panic(err)
	}
	defer nc.Close()
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		if shop.Announced(ctx) == nil {
			callTrack(ctx)
		}
	}()
	if err := worker.Serve(ctx, nc, shop); err != nil {
		panic(err)
	}
	// Output: "A7 is on its way"
}

// callTrack is what an agent does, usually in another program.
func callTrack(ctx context.Context) {
	client, err := agent.Connect("")
	if err != nil {
		panic(err)
	}
	defer client.Close()
	batch, err := client.Run(ctx, schemas.RunRequest{Calls: []schemas.Call{{Name: "track", Arguments: json.RawMessage(`{"id": "A7"}`)}}})
	if err != nil {
		panic(err)
	}
	fmt.Println(string(batch.Results[0].Output))
}
