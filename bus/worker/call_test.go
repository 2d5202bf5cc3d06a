package worker_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/schemas"
)

func TestACallKnowsItsOriginAndAddsToItsResult(t *testing.T) {
	w := newFakeDaemon(t)
	w.serve(sourceWith("who", func(_ context.Context, call *worker.Call, _ none) ([]any, error) {
		var token string
		call.SetSummary("one line")
		call.SetMetadata(map[string]int{"rows": 2})
		call.AddContent(schemas.Content{Type: "image", Data: []byte{1}, MIMEType: "image/png"})
		found := call.Extension("token", &token)
		return []any{call.SessionID, call.Principal, token, found, call.Extension("other", &token), call.Traceparent}, nil
	}))
	call := invocation("k", "who", `{}`)
	call.SessionID, call.Principal, call.Extensions = "s<1>", "u7", schemas.Extensions{"token": json.RawMessage(`"t"`)}
	equal(t, w.invoke(call)(), `{"output":["s<1>","u7","t",true,false,"`+traceparent+`"],`+
		`"content":[{"type":"image","data":"AQ==","mimeType":"image/png"}],"summary":"one line","metadata":{"rows":2}}`)
}

type explosive struct{}

func (explosive) MarshalJSON() ([]byte, error) { panic("while encoding") }

func TestOnlyASchemasErrorIsForTheModel(t *testing.T) {
	w, source := newFakeDaemon(t), worker.NewSource("test", "Test", "Tools under test.")
	cases := map[string]struct {
		run  func() (any, error)
		want string
	}{
		"plain":   {func() (any, error) { return nil, errors.New("db password wrong") }, "db password wrong"},
		"panic":   {func() (any, error) { panic("boom") }, "panic: boom"},
		"goexit":  {func() (any, error) { runtime.Goexit(); return nil, nil }, "the goroutine exited"},
		"nan":     {func() (any, error) { return math.NaN(), nil }, "cannot encode the result"},
		"raw":     {func() (any, error) { return json.RawMessage(`{`), nil }, "cannot encode the result"},
		"encoder": {func() (any, error) { return explosive{}, nil }, "while encoding"},
		"nil":     {func() (any, error) { return nil, (*schemas.Error)(nil) }, "<nil>"},
		"details": {func() (any, error) { return nil, &schemas.Error{Code: "x", Details: json.RawMessage(`{`)} }, "cannot encode"},
	}
	for name, c := range cases {
		worker.Add(source, tool(name), func(context.Context, *worker.Call, none) (any, error) { return c.run() })
	}
	worker.Add(source, tool("model"), func(context.Context, *worker.Call, none) (any, error) {
		return 1, fmt.Errorf("private: %w", &schemas.Error{Code: "no_order", Message: "Try another id.", Retryable: true})
	})
	w.serve(source)
	for name, c := range cases {
		contains(t, w.call(name, `{}`), `{"error":{"code":"internal"`, `"internal":true`, c.want)
	}
	equal(t, w.call("model", `{}`), `{"error":{"code":"no_order","message":"Try another id.","retryable":true}}`)
}

func TestProgressKeepsCharactersWholeAndOffsetsTrue(t *testing.T) {
	w := newFakeDaemon(t)
	text := "a" + strings.Repeat("会", 20000)
	w.serve(sourceWith("talk", func(_ context.Context, call *worker.Call, _ none) (none, error) {
		call.Count(1, 4, "starting")
		for _, piece := range []string{text[:2], text[2:3], text[3:], "\xff!"} {
			fmt.Fprint(call.Stream("stdout"), piece)
		}
		call.Progress("done")
		return none{}, nil
	}))
	w.invoke(invocation("k", "talk", `{}`))()
	equal(t, hear[schemas.ProgressReport](w, "progress"),
		schemas.ProgressReport{CallKey: "k", Attempt: 1, Progress: schemas.Progress{Message: "starting", Count: 1, Total: 4}})
	var got string
	for p := hear[schemas.ProgressReport](w, "progress"); p.Message != "done"; p = hear[schemas.ProgressReport](w, "progress") {
		equal(t, *p.Offset, int64(len(got)))
		equal(t, p.Stream, "stdout")
		got += p.Chunk
	}
	equal(t, got, text+"\ufffd!")
}

func TestAskStopsTheClockAndTakesTheNewDeadline(t *testing.T) {
	w, needed := newFakeDaemon(t), []schemas.Permission{{Kind: schemas.KindDomain, Target: "example.com", Level: schemas.LevelRead}}
	w.serve(sourceWith("ask", func(ctx context.Context, call *worker.Call, _ none) (string, error) {
		allowed, err := call.Ask(ctx, worker.Question{Permissions: needed, Reason: "a redirect"})
		if err != nil {
			return "", err
		}
		<-ctx.Done()
		return fmt.Sprint(allowed[0].Target, " ", errors.Is(context.Cause(ctx), worker.ErrTimeout)), nil
	}))
	// The call may be stopped before it gets to ask, so it is given more and more time.
	answer := `{"stopped":true}`
	for ahead := 50 * time.Millisecond; answer == `{"stopped":true}` && ahead < patience/2; ahead *= 4 {
		call := invocation(ahead.String(), "ask", `{}`)
		call.Deadline = time.Now().Add(ahead)
		w.on("ask", func(json.RawMessage) (any, error) {
			if time.Since(call.Deadline) < 50*time.Millisecond {
				time.Sleep(ahead / 4) // a long poll
				return schemas.AskAnswer{PromptID: "p1"}, nil
			}
			return schemas.AskAnswer{Decision: schemas.DecisionAllow, Permissions: needed, Deadline: time.Now().Add(time.Millisecond)}, nil
		})
		answer = w.invoke(call)()
	}
	equal(t, answer, `{"output":"example.com true"}`)
	equal(t, hear[schemas.AskRequest](w, "ask").AskID, "1")

	w.on("ask", func(json.RawMessage) (any, error) {
		return schemas.AskAnswer{Decision: schemas.DecisionDeny, Error: schemas.Errorf(schemas.CodePermissionDenied, "Not there.")}, nil
	})
	equal(t, w.call("ask", `{}`), `{"error":{"code":"permission_denied","message":"Not there."}}`)
	w.on("ask", refuse(schemas.CodeNotFound))
	contains(t, w.call("ask", `{}`), `"code":"permission_failed"`)
}

func TestACancelEndsAnAsk(t *testing.T) {
	w := newFakeDaemon(t)
	w.serve(sourceWith("ask", func(_ context.Context, call *worker.Call, _ none) (any, error) {
		return call.Ask(context.Background(), worker.Question{})
	}))
	answer := w.invoke(invocation("k", "ask", `{}`))
	hear[schemas.AskRequest](w, "ask")
	w.cancel("k")
	equal(t, answer(), `{"stopped":true}`)
}

func TestAnAnswerOverTheMessageSizeIsUploaded(t *testing.T) {
	type size struct {
		Bytes int `json:"bytes"`
	}
	w := newFakeDaemon(t)
	w.serve(sourceWith("fill", func(_ context.Context, _ *worker.Call, in size) (string, error) {
		return strings.Repeat("x", in.Bytes-len(`{"output":""}`)), nil
	}))
	const fits = maxPayload - 4<<10
	equal(t, len(w.call("fill", fmt.Sprintf(`{"bytes":%d}`, fits))), fits)

	call := invocation("k", "fill", fmt.Sprintf(`{"bytes":%d}`, fits+1))
	answer := w.invoke(call)()
	var whole []byte
	for len(whole) <= fits {
		chunk := hear[schemas.UploadChunk](w, "blob")
		equal(t, fmt.Sprint(chunk.Offset, chunk.Size), fmt.Sprint(len(whole), fits+1))
		equal(t, answer, `{"upload":"`+chunk.Upload+`"}`)
		whole = append(whole, chunk.Data...)
	}
	equal(t, json.Valid(whole) && bytes.HasPrefix(whole, []byte(`{"output":"xxx`)), true)
	equal(t, w.invoke(call)(), answer)

	w.on("blob", refuse(schemas.CodeTooLarge))
	contains(t, w.call("fill", `{"bytes":999999}`), `"code":"too_large"`, "the tool ran", "999999 bytes")
}

func TestPlans(t *testing.T) {
	type write struct {
		Path string `json:"path"`
	}
	w, source := newFakeDaemon(t), worker.NewSource("test", "Test", "Tools under test.")
	worker.AddPlanned(source, tool("write"), func(_ context.Context, request *schemas.PlanRequest, in write) (schemas.Plan, error) {
		switch in.Path {
		case "panic":
			panic("boom")
		case "huge":
			return schemas.Plan{Preview: &schemas.Preview{Kind: schemas.PreviewDiff, Text: strings.Repeat("会\x01", maxPayload)}}, nil
		}
		earlier, err := worker.Decode[write](request.Earlier[0].Arguments)
		return schemas.Plan{Permissions: []schemas.Permission{}, Precondition: earlier.Path + ">" + in.Path}, err
	}, func(context.Context, *worker.Call, write) (none, error) { return none{}, nil })
	equal(t, w.serve(source).Source.Tools[0].Plans, true)
	plan := func(name, arguments string) string {
		earlier := []schemas.Call{{Name: "write", Arguments: json.RawMessage(`{"path":"a","PATH":"z"}`)}}
		return w.send(bus.CallPlan, schemas.PlanRequest{Name: name, Arguments: json.RawMessage(arguments), Earlier: earlier})()
	}
	equal(t, plan("write", `{"path":"b"}`), `{"permissions":[],"precondition":"a>b"}`)
	contains(t, plan("write", `{"path":7}`), `"code":"invalid_arguments"`)
	contains(t, plan("write", `{"path":"panic"}`), `"internal":true`, "boom")
	contains(t, plan("gone", `{}`), `"code":"unavailable"`, `"reason":"not_currently_callable"`)

	var cut schemas.Plan
	must(t, json.Unmarshal([]byte(plan("write", `{"path":"huge"}`)), &cut))
	equal(t, cut.Preview.Truncated && len(cut.Preview.Text) > maxPayload/8 && !strings.ContainsRune(cut.Preview.Text, utf8.RuneError), true)
}
