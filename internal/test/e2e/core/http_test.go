package core

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// httpCaller is one token's use of the HTTP API.
type httpCaller struct {
	t     *testing.T
	base  string
	token string
}

func overHTTP(t *testing.T, d *daemontest.Daemon, role schemas.Role) httpCaller {
	return httpCaller{t, d.HTTP, d.Token(role)}
}

func (c httpCaller) open(method, path, body string, header ...string) (int, io.Reader) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), daemontest.Patience)
	c.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	request.Close = true // a kept connection would not outlive a restart
	request.Header.Set("Authorization", "Bearer "+c.token)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { response.Body.Close() })
	return response.StatusCode, response.Body
}

// expect sends "METHOD /path", or posts a verb, and checks the status and that the reply holds some text.
func (c httpCaller) expect(route, body string, status int, text string, header ...string) string {
	c.t.Helper()
	method, path, whole := strings.Cut(route, " ")
	if !whole {
		method, path = http.MethodPost, "/v1/"+route
	}
	got, reader := c.open(method, path, body, header...)
	reply, err := io.ReadAll(reader)
	if err != nil || got != status || !strings.Contains(string(reply), text) {
		c.t.Fatalf("%s %.200s: got %d %.1000s (%v), want %d with %s", route, body, got, reply, err, status, text)
	}
	return string(reply)
}

// stream yields each event with the stream's id at that point.
func (c httpCaller) stream(query, lastID string) iter.Seq2[string, schemas.Event] {
	c.t.Helper()
	status, body := c.open(http.MethodGet, "/v1/events?"+query, "", "Last-Event-ID", lastID)
	if status != http.StatusOK {
		c.t.Fatalf("stream %s: status %d", query, status)
	}
	lines := bufio.NewScanner(body)
	return func(yield func(string, schemas.Event) bool) {
		for lines.Scan() {
			switch field, value, _ := strings.Cut(lines.Text(), ": "); field {
			case "id":
				lastID = value
			case "data":
				if !yield(lastID, decodeHTTP[schemas.Event](c.t, value)) {
					return
				}
			}
		}
		if err := lines.Err(); err != nil {
			c.t.Fatalf("stream %s: %v", query, err)
		}
	}
}

func decodeHTTP[Value any](t *testing.T, text string) (value Value) {
	t.Helper()
	if err := wire.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func httpWrite(batch string) string {
	return `{"session_id":"s/1","batch_id":"` + batch + `","return_on":"permission","context":{"kg":1.10},` +
		`"calls":[{"name":"write_file","arguments":{"path":"a.txt","content":"<hi>"}}]}`
}

func TestHTTPOffersEveryVerb(t *testing.T) {
	t.Parallel()
	const trace = "0af7651916cd43dd8448eb211c80319c"
	d := daemontest.Start(t, daemontest.WithWorkspace(t.TempDir()))
	agent, approver, observer := overHTTP(t, d, schemas.RoleAgent), overHTTP(t, d, schemas.RoleApprover), overHTTP(t, d, schemas.RoleObserver)
	agent.expect("GET /readyz", "", 200, "ok")
	agent.expect("tools", "", 200, `"name":"write_file"`)
	observer.expect("catalog", "", 200, `"state":"ready"`)
	observer.expect("explain", `{"agent":"agent","name":"write_file","arguments":{"path":"a","content":""}}`, 200, `"effect":"ask"`)

	waiting := agent.expect("run", httpWrite("b1"), 200, "awaiting_permission", "traceparent", "00-"+trace+"-b7ad6b7169203331-01")
	answer := `{"prompt_id":"` + decodeHTTP[schemas.Batch](t, waiting).PromptIDs[0] + `","decision":`
	approver.expect("pending", "", 200, `+<hi>`)
	observer.expect("prompts", "", 200, `"context":{"kg":1.10}`)
	observer.expect("status", "", 200, `"waiting_prompts":1`)
	agent.expect("reply", answer+`"allow"}`, 403, "has the role agent")
	observer.expect("reply", answer+`"allow"}`, 403, "has the role observer")
	agent.expect("run", strings.Replace(httpWrite("b1"), "<hi>", "other", 1), 409, "conflict")

	approver.expect("reply", answer+`"allow","remember":"always"}`, 200, `"approver":"approver"`)
	approver.expect("reply", answer+`"deny"}`, 409, "conflict")
	agent.expect("get", `{"session_id":"s/1","batch_id":"b1","wait_ms":60000}`, 200, `"status":"success"`)
	agent.expect("events", "", 200, trace)
	agent.expect("updates", `{"session_id":"s/1"}`, 200, `"jobs":[]`)
	observer.expect("batches", "", 200, `"by":"person"`)
	grant := decodeHTTP[schemas.Grants](t, observer.expect("grants", "", 200, "a.txt")).Grants[0]
	approver.expect("revoke", `{"grant_id":"`+grant.ID+`"}`, 200, "a.txt")

	agent.expect("run", httpWrite("b2"), 200, "awaiting_permission")
	agent.expect("cancel", `{"session_id":"s/1","batch_id":"b2"}`, 200, `"status":"cancelled"`)
	agent.expect("end", `{"session_id":"s/1"}`, 200, `"cancelled_batches":0`)
	agent.expect("blob", `{"session_id":"s/1","ref":"none"}`, 404, "not_found")
	agent.expect("run", `{"sesion_id":"s"}`, 400, "sesion_id")
	agent.expect("run", `{"session_id":`, 400, "invalid_request")
	agent.expect("run", "{}"+strings.Repeat(" ", 4<<20), 413, "too_large")
}

func TestAnHTTPStreamMissesNothingAcrossReconnectsAndACrash(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	agent, observer := overHTTP(t, d, schemas.RoleAgent), overHTTP(t, d, schemas.RoleObserver)
	// Each of these stores three events in one record.
	run := func(batch int) {
		agent.expect("run", fmt.Sprintf(`{"session_id":"s","batch_id":"%d","calls":[{"name":"none"}]}`, batch), 200, "completed")
	}
	var got []string
	var lastID string
	readOne := func(events iter.Seq2[string, schemas.Event]) {
		for id, event := range events {
			got, lastID = append(got, event.ID), id
			return
		}
		t.Fatal("the stream ended")
	}

	run(0)
	live := observer.stream("cursor=now", "")
	run(1)
	readOne(live)
	run(2)
	d.Restart()
	run(3)
	var want []string
	for _, event := range decodeHTTP[schemas.Events](t, observer.expect("events", "", 200, "")).Events[3:] {
		want = append(want, event.ID)
	}
	for len(got) < len(want) {
		readOne(observer.stream("cursor=now", lastID))
	}
	if len(want) != 9 || !slices.Equal(got, want) {
		t.Fatalf("streamed %q, stored %q", got, want)
	}
}

func TestHTTPStreamsCarryProgressAndKeepAgentsApart(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, daemontest.WithWorkspace(t.TempDir()),
		daemontest.WithConfig(`policy: {rules: [{id: any, effect: allow, tool: run_command}]}`))
	agent := overHTTP(t, d, schemas.RoleAgent)
	other := httpCaller{t, d.HTTP, d.AddIdentity("other", schemas.RoleAgent).Token}
	narrow := httpCaller{t, d.HTTP, d.AddIdentity("narrow", schemas.RoleObserver, "other").Token}
	progress := "types=" + string(schemas.EventToolProgress)
	own := []iter.Seq2[string, schemas.Event]{agent.stream(progress, ""), overHTTP(t, d, schemas.RoleApprover).stream(progress, "")}
	apart := []iter.Seq2[string, schemas.Event]{other.stream("", ""), narrow.stream("", "")}

	agent.expect("run", `{"session_id":"s","batch_id":"b","wait_ms":0,"calls":[{"name":"run_command","arguments":{"command":"echo secret; sleep 60"}}]}`, 200, "")
	expectFirst := func(streams []iter.Seq2[string, schemas.Event], text string) {
		for i, events := range streams {
			var first schemas.Event
			for _, first = range events {
				break
			}
			if !strings.Contains(string(first.Data), text) {
				t.Errorf("stream %d began with %s %s, want %s", i, first.Type, first.Data, text)
			}
		}
	}
	expectFirst(own, `"chunk":"secret\n"`)
	other.expect("run", `{"session_id":"s","batch_id":"b","calls":[]}`, 200, `"results":[]`)
	expectFirst(apart, `"agent":"other"`)
	agent.expect("cancel", `{"session_id":"s","batch_id":"b"}`, 200, "")
}

func TestRotatingATokenEndsItsHTTPStreamAtOnce(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	old := httpCaller{t, d.HTTP, d.AddIdentity("watcher", schemas.RoleObserver).Token}
	events := old.stream("types="+string(schemas.EventBatchAccepted), "")
	rotated, err := bus.Identity.Call(t.Context(), d.Conn(schemas.RoleAdmin), "admin", schemas.IdentityRequest{Action: schemas.IdentityRotate, Name: "watcher"})
	if err != nil {
		t.Fatal(err)
	}
	old.expect("status", "", 401, "forbidden")
	overHTTP(t, d, schemas.RoleAgent).expect("run", `{"session_id":"s","batch_id":"b","calls":[]}`, 200, "completed")
	for _, event := range events {
		t.Fatalf("the old token got %s", event.Type)
	}
	httpCaller{t, d.HTTP, rotated.Token}.expect("batches", "", 200, `"batch_id":"b"`)
}
