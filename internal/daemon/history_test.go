package daemon_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

func TestEventsReadTheSameInPagesOfAnySize(t *testing.T) {
	f := newFixture(t)
	live := must(f.agent.Subscribe(f.ctx, "", ""))
	asks := batchOf("asks", call("post", `{}`), call("echo", `{}`))
	promptID := f.prompted(asks)
	f.run(batchOf("between", call("echo", `{}`), call("nothing", `{}`)))
	wantCode(t, f.allow(promptID), "")
	f.run(asks)

	describe := func(event schemas.Event) string {
		return fmt.Sprint(event.ID, event.Type, event.Sequence, event.Time, string(event.Data))
	}
	var want []string
	for range 13 {
		want = append(want, describe(receive(f, live)))
	}
	for _, limit := range []int{1, 2, 5, 100} {
		var got []string
		for page := (schemas.Events{More: true}); page.More; {
			page = must(bus.AgentEvents.Call(f.ctx, f.raw, "agent", schemas.EventsRequest{Cursor: page.Cursor, Limit: limit}))
			for _, event := range page.Events {
				got = append(got, describe(event))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("in pages of %d, got\n%q\nwant\n%q", limit, got, want)
		}
	}
	_, err := bus.AgentEvents.Call(f.ctx, f.raw, "agent", schemas.EventsRequest{Cursor: "yesterday"})
	wantCode(t, err, schemas.CodeInvalidRequest)
}

func TestHistoryIsFilteredAndPagedNewestFirst(t *testing.T) {
	f := newFixture(t)
	var middle time.Time
	for i := range 12 {
		request := batchOf(fmt.Sprint(i), call([]string{"echo", "nothing", "post"}[i%3], `{}`))
		request.SessionID, request.Principal, request.ReturnOn = fmt.Sprint("s", i%2), fmt.Sprint("p", i%4), schemas.ReturnOnPermission
		if f.run(request); i == 8 {
			middle = time.Now()
		}
	}
	for want, request := range map[string]schemas.BatchesRequest{
		"[11 10 9 8 7 6 5 4 3 2 1 0]": {},
		"[11 9 7 5 3 1]":              {SessionID: "s1"},
		"[4]":                         {Agent: "agent", SessionID: "s0", BatchID: "4"},
		"[10 6 2]":                    {Principal: "p2"},
		"[9 6 3 0]":                   {Tool: "echo"},
		"[10 7 4 1]":                  {Status: schemas.StatusError},
		"[11 8 5 2]":                  {State: schemas.StateAwaitingPermission},
		"[11 10 9]":                   {Since: middle},
		"[8 4 0]":                     {Until: middle, Principal: "p0"},
		"[]":                          {Agent: "other"},
	} {
		request.Limit = 2
		var got []string
		for record, err := range f.approver.Batches(f.ctx, request) {
			got = append(got, must(record, err).BatchID)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%+v: got %v, want %s", request, got, want)
		}
	}
	var waiting []string
	for _, prompt := range must(f.approver.Pending(f.ctx, schemas.PendingRequest{Limit: 3})) {
		waiting = append(waiting, prompt.BatchID)
	}
	if fmt.Sprint(waiting) != "[2 5 8 11]" {
		t.Errorf("the prompts are of %v", waiting)
	}
}
