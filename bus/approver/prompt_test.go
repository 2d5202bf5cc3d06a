package approver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/approver"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/internal/test/harness/natstest"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// answer stands in for a daemon that holds an answer back, for as long as reply takes.
func answer[Request, Reply any](t *testing.T, nc *nats.Conn, verb bus.Verb[Request, Reply], reply func(Request) Reply) {
	t.Helper()
	_, err := nc.Subscribe(verb.Subject("person"), func(msg *nats.Msg) {
		var request Request
		err := wire.Unmarshal(msg.Data, &request)
		go func() { _ = verb.Respond(nc, msg.Reply, reply(request), err) }()
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAPromptDoesNotWaitForOthersToBeFetched(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), daemontest.Patience)
	defer cancel()
	nc := natstest.Connect(t, natstest.Server(t), bus.As("person"))
	firstSeen, lastAsked := make(chan struct{}), make(chan struct{})
	noteLastAsked := sync.OnceFunc(func() { close(lastAsked) })
	await := func(signal <-chan struct{}) {
		select {
		case <-signal:
		case <-ctx.Done():
		}
	}
	answer(t, nc, bus.QueryEvents, func(request schemas.EventsRequest) schemas.Events {
		page := schemas.Events{Cursor: request.Cursor + "+"}
		for i := 3; i <= 4 && request.Cursor == schemas.CursorNow+"+"; i++ {
			page.Events = append(page.Events, schemas.Event{Data: json.RawMessage(fmt.Sprintf(`{"prompt_id":"p%d"}`, i))})
			page.Cursors = append(page.Cursors, page.Cursor)
		}
		return page
	})
	answer(t, nc, bus.Pending, func(request schemas.PendingRequest) schemas.Pending {
		switch {
		case request.PromptID == "p3":
			await(lastAsked)
		case request.PromptID == "p4":
			noteLastAsked()
		case request.Cursor == "":
			return schemas.Pending{Prompts: []schemas.Prompt{{PromptID: "p1"}}, NextCursor: "more"}
		default:
			await(firstSeen)
			request.PromptID = "p2"
		}
		return schemas.Pending{Prompts: []schemas.Prompt{{PromptID: request.PromptID}}}
	})

	client, err := approver.New(nc)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for prompt, err := range client.Prompts(ctx) {
		if err != nil {
			t.Fatalf("after %q: %v", got, err)
		}
		if got = append(got, prompt.PromptID); len(got) == 1 {
			close(firstSeen)
		} else if len(got) == 4 {
			break
		}
	}
	if !slices.Equal(got, []string{"p1", "p2", "p3", "p4"}) {
		t.Errorf("got %q", got)
	}
}
