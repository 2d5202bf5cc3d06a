// Command agent asks for a refund, as a support agent would for a model's tool call.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"

	"github.com/toolbus/toolbus/bus/agent"
	"github.com/toolbus/toolbus/schemas"
)

func main() {
	ticket := flag.String("ticket", "T-1", "the support ticket's `id`")
	order := flag.String("order", "A-1", "the order's `id`")
	cents := flag.Int64("cents", 1999, "the `amount` to pay back")
	flag.Parse()
	if err := refund(context.Background(), *ticket, *order, *cents); err != nil {
		log.Fatal(err)
	}
}

func refund(ctx context.Context, ticket, order string, cents int64) error {
	client, err := agent.Connect("")
	if err != nil {
		return err
	}
	defer client.Close()
	arguments, err := json.Marshal(map[string]any{"order": order, "cents": cents})
	if err != nil {
		return err
	}

	// The ids come from the ticket, so that running this again gets the first answer and pays nothing more.
	batch, err := client.Run(ctx, schemas.RunRequest{
		SessionID: ticket, BatchID: "refund-" + order, ReturnOn: schemas.ReturnOnPermission,
		Calls: []schemas.Call{{Name: "refund", Arguments: arguments}},
	})
	if err == nil && batch.State == schemas.StateAwaitingPermission {
		fmt.Println("waiting for approval:", batch.PromptIDs[0])
		batch, err = client.Wait(ctx, schemas.GetRequest{SessionID: batch.SessionID, BatchID: batch.BatchID})
	}
	if err != nil {
		return err
	}
	result := batch.Results[0]
	if result.Error != nil {
		return result.Error
	}
	fmt.Printf("refunded: %s\n", result.Output)
	return nil
}
