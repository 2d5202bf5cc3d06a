package approver_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/toolbus/toolbus/bus/agent"
	"github.com/toolbus/toolbus/bus/approver"
	"github.com/toolbus/toolbus/schemas"
)

func Example() {
	ctx := context.Background()
	bot, err := approver.Connect("")
	if err != nil {
		panic(err)
	}
	defer bot.Close()
	askToWrite(ctx)

	for prompt, err := range bot.Prompts(ctx) {
		if err != nil {
			panic(err)
		}
		decided, err := bot.Reply(ctx, schemas.ReplyRequest{PromptID: prompt.PromptID, Decision: schemas.DecisionDeny, Reason: "Not today."})
		if err != nil {
			panic(err)
		}
		fmt.Println(prompt.Calls[0].Name, prompt.Calls[0].Preview.Kind, decided.Decision)
		if prompt.BatchID == "last" {
			break // a real bot goes on
		}
	}
	// Output: write_file diff deny
}

// askToWrite is what an agent does, usually in another program.
func askToWrite(ctx context.Context) {
	client, err := agent.Connect("")
	if err != nil {
		panic(err)
	}
	defer client.Close()
	write := schemas.Call{Name: "write_file", Arguments: json.RawMessage(`{"path": "a.txt", "content": "hi"}`)}
	if _, err := client.Submit(ctx, schemas.RunRequest{BatchID: "last", Calls: []schemas.Call{write}}); err != nil {
		panic(err)
	}
}
