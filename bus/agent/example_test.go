package agent_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/toolbus/toolbus/bus/agent"
	"github.com/toolbus/toolbus/schemas"
)

// The daemon here was started with a --workspace.
func Example() {
	ctx := context.Background()
	client, err := agent.Connect("")
	if err != nil {
		panic(err)
	}
	defer client.Close()

	batch, err := client.Run(ctx, schemas.RunRequest{Calls: []schemas.Call{
		{Name: "list_files"},
		{Name: "read_file", Arguments: json.RawMessage(`{"path": 7}`)},
	}})
	if err != nil {
		panic(err)
	}
	fmt.Println(batch.Results[0].Status, batch.Results[1].Error.Code)

	for event, err := range client.Follow(ctx, schemas.EventsRequest{SessionID: batch.SessionID}) {
		if err != nil {
			panic(err)
		}
		if fmt.Println(event.Type); event.Type == schemas.EventBatchCompleted {
			break
		}
	}
	// Unordered output:
	// success invalid_arguments
	// toolbus.batch.accepted.v1
	// toolbus.tool.started.v1
	// toolbus.tool.completed.v1
	// toolbus.tool.completed.v1
	// toolbus.batch.completed.v1
}
