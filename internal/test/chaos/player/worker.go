package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/chaos"
	"github.com/toolbus/toolbus/schemas"
)

type order struct {
	MS int `json:"ms"`
}

func serveTools(ctx context.Context, nc *nats.Conn, diary *chaos.Diary) error {
	source := worker.NewSource("bank", "Bank", "Notes all that it does.")
	for _, name := range []string{chaos.Pay, chaos.Peek, chaos.Wire, chaos.Burn} {
		tool := worker.Tool{
			Name: name, Description: "Takes a while, and gives a receipt.", InputSchema: json.RawMessage(`{"type": "object"}`),
			Hints: schemas.Hints{ReadOnly: new(name == chaos.Peek)},
		}
		worker.Add(source, tool, func(ctx context.Context, call *worker.Call, in order) (string, error) {
			note := chaos.Note{Deed: chaos.Started, Batch: call.BatchID, Index: call.Index, Attempt: call.Attempt, Arguments: call.Arguments}
			diary.Write(note)
			select {
			case <-ctx.Done():
				return "", ctx.Err()
			case <-time.After(time.Duration(in.MS) * time.Millisecond):
			}
			note.Deed, note.Receipt, note.Arguments = chaos.Effect, rand.Text(), nil
			diary.Write(note)
			return note.Receipt, nil
		})
	}
	return worker.Serve(ctx, nc, source, worker.DrainTimeout(0))
}
