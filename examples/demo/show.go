package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/toolbus/toolbus/bus/approver"
	"github.com/toolbus/toolbus/schemas"
)

// show prints an event as it happens, and reports whether it was the batch's last.
func show(ctx context.Context, person *approver.Client, event schemas.Event) (done bool, err error) {
	switch event.Type {
	case schemas.EventPermissionRequested:
		return false, answerPrompts(ctx, person)
	case schemas.EventToolProgress:
		var progress schemas.ToolProgress
		if err := json.Unmarshal(event.Data, &progress); err != nil {
			return false, err
		}
		printIndented(progress.Chunk)
	case schemas.EventToolCompleted:
		var call schemas.ToolCompleted
		if err := json.Unmarshal(event.Data, &call); err != nil {
			return false, err
		}
		if call.Error != nil {
			call.Summary = call.Error.Message
		}
		fmt.Printf("  %d %-13s %-8s %s\n", call.Index, call.Name, call.Status, call.Summary)
	case schemas.EventBatchCompleted:
		fmt.Println("\nThe batch is complete, and the agent has a result for each call. The copy and the daemon now go.")
		return true, nil
	}
	return false, nil
}

// answerPrompts reads the prompt as the approver, since the agent's own event has no previews.
func answerPrompts(ctx context.Context, person *approver.Client) error {
	prompts, err := person.Pending(ctx, schemas.PendingRequest{})
	if err != nil {
		return err
	}
	for _, prompt := range prompts {
		fmt.Println("\nPolicy allows the reads. One prompt covers the rest:")
		for _, call := range prompt.Calls {
			for _, permission := range call.Permissions {
				fmt.Printf("  %d %s: %s %s\n", call.Index, call.Name, permission.Level, permission.Target)
			}
			printIndented(call.Warning)
			if call.Preview != nil {
				printIndented(call.Preview.Text)
			}
		}
		if _, err := person.Reply(ctx, schemas.ReplyRequest{PromptID: prompt.PromptID, Decision: decide(ctx)}); err != nil {
			return err
		}
		fmt.Println()
	}
	return nil
}

func decide(ctx context.Context) schemas.Decision {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Println("\nThere is no terminal, so the demo is approving for you.")
		return schemas.DecisionAllow
	}
	fmt.Print("\nAllow? [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		if answer == "y" || answer == "yes" {
			return schemas.DecisionAllow
		}
	case <-ctx.Done():
	}
	return schemas.DecisionDeny
}

func printIndented(text string) {
	for line := range strings.Lines(text) {
		fmt.Println("      " + strings.TrimSuffix(line, "\n"))
	}
}
