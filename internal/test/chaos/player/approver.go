package main

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/approver"
	"github.com/toolbus/toolbus/internal/test/chaos"
	"github.com/toolbus/toolbus/schemas"
)

func answerPrompts(ctx context.Context, nc *nats.Conn, number int, diary *chaos.Diary) error {
	client, err := approver.New(nc)
	if err != nil {
		return err
	}
	for prompt, err := range client.Prompts(ctx) {
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			diary.Write(chaos.Note{Deed: chaos.Failed, Error: err.Error()})
			return err
		}
		go answer(ctx, client, prompt, chaos.ScriptOf(prompt.BatchID).Decisions[number], diary)
	}
	return nil
}

func answer(ctx context.Context, client *approver.Client, prompt schemas.Prompt, decision schemas.Decision, diary *chaos.Diary) {
	for _, call := range prompt.Calls {
		diary.Write(chaos.Note{Deed: chaos.Deciding, Batch: prompt.BatchID, Index: call.Index, Arguments: call.Arguments, Decision: decision})
	}
	// The reason tells this approver's reply from the other's, which has the same identity.
	_, err := client.Reply(ctx, schemas.ReplyRequest{PromptID: prompt.PromptID, Decision: decision, Reason: diary.Who})
	switch {
	case err == nil:
		diary.Write(chaos.Note{Deed: chaos.Won, Batch: prompt.BatchID, Decision: decision})
	case ctx.Err() == nil && !bus.Refused(err, schemas.CodeConflict):
		diary.Write(chaos.Note{Deed: chaos.Failed, Batch: prompt.BatchID, Error: err.Error()})
	}
}
