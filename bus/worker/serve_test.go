package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

func names(source schemas.Source) string {
	var list []string
	for _, tool := range source.Tools {
		list = append(list, strings.TrimSuffix(tool.Name+":"+string(tool.Unavailable), ":"))
	}
	return strings.Join(list, " ")
}

// latest waits until the source as it is now has been announced, and returns that announcement.
func (w *fakeDaemon) latest(source *worker.Source, want string) schemas.Source {
	w.t.Helper()
	must(w.t, source.Announced(w.t.Context()))
	for {
		if got := hear[schemas.Announcement](w, "announce").Source; names(got) == want {
			return got
		}
	}
}

func TestTheAnnouncementHoldsTheSettings(t *testing.T) {
	w, source := newFakeDaemon(t), sourceWith("a", constant(1))
	source.Configure(func(s *worker.Settings) {
		s.Instructions, s.Metadata, s.Location, s.Notices = "Be brief.", json.RawMessage(`{"team":7}`), "here", []string{"Note."}
		s.Ordered, s.Deferred, s.Incomplete = true, true, true
	})
	announcement := w.serve(source, worker.MaxConcurrency(3))
	announcement.Instance, announcement.Source.Tools = "", nil
	got, err := wire.Marshal(announcement)
	must(t, err)
	equal(t, string(got), `{"instance":"","max_concurrency":3,"resumable":true,"location":"here","source":{"id":"test","name":"Test",`+
		`"description":"Tools under test.","instructions":"Be brief.","metadata":{"team":7},"ordered":true,"deferred":true,`+
		`"incomplete":true,"notices":["Note."],"tools":null}}`)
}

func TestToolsChangeWhileServed(t *testing.T) {
	w, c := newFakeDaemon(t), &counter{gate: make(chan struct{})}
	source := sourceWith("a", c.run)
	w.serve(source)
	running := w.invoke(invocation("k", "a", `{}`))
	w.settle()

	worker.Add(source, tool("b"), constant("b"))
	worker.Add(source, tool("a"), constant("new"))
	w.latest(source, "a b")
	equal(t, w.call("a", `{}`), `{"output":"new"}`)
	close(c.gate)
	equal(t, running(), `{"output":1}`)

	source.SetUnavailable(schemas.UnavailableTemporarily, "b")
	w.latest(source, "a b:temporarily_unavailable")
	equal(t, w.call("b", `{}`), `{"refused":"unknown_tool"}`)
	source.SetUnavailable("", "b")
	equal(t, w.call("b", `{}`), `{"output":"b"}`)

	other := sourceWith("c", constant("c"))
	source.Replace(other)
	worker.Add(source, tool("d"), constant("d"))
	worker.Add(other, tool("e"), constant("e"))
	equal(t, w.latest(source, "c d").ID, "test")

	source.Remove("c", "d")
	equal(t, w.latest(source, "").Failure, "it has no tools now")
}

func TestTheFirstRefusalIsServesError(t *testing.T) {
	w, source := newFakeDaemon(t), sourceWith("a", constant(1))
	w.on("announce", refuse(schemas.CodeForbidden))
	w.start(source)
	equal(t, bus.Refused(source.Announced(t.Context()), schemas.CodeForbidden), true)
	equal(t, bus.Refused(receive(t, w.served), schemas.CodeForbidden), true)
}

func TestAConflictOrOverloadIsWaitedOut(t *testing.T) {
	w, source := newFakeDaemon(t), sourceWith("a", constant(1))
	refusals := []schemas.Code{schemas.CodeOverloaded, schemas.CodeConflict}
	w.on("announce", func(json.RawMessage) (any, error) {
		if len(refusals) == 0 {
			return schemas.Announced{Warnings: []string{"a is shadowed"}}, nil
		}
		code := refusals[0]
		refusals = refusals[1:]
		return nil, schemas.Errorf(code, "not now")
	})
	heard := make(chan string, 10)
	w.serve(source, worker.OnAnnounce(func(warnings []string, err error) { heard <- fmt.Sprint(warnings, err) }))
	equal(t, receive(t, heard), "[a is shadowed] <nil>")
}

func TestARefusedChangeLeavesWhatWasAccepted(t *testing.T) {
	w, source := newFakeDaemon(t), sourceWith("a", constant("old"))
	w.serve(source)
	w.on("announce", func(data json.RawMessage) (any, error) {
		if strings.Contains(string(data), "bad name") {
			return nil, schemas.Errorf(schemas.CodeInvalidRequest, "bad name")
		}
		return schemas.Announced{}, nil
	})
	changed := sourceWith("a", constant("new"))
	worker.Add(changed, tool("bad name"), constant(1))
	source.Replace(changed)
	equal(t, bus.Refused(source.Announced(t.Context()), schemas.CodeInvalidRequest), true)
	equal(t, w.call("a", `{}`), `{"output":"old"}`)

	hear[schemas.Announcement](w, "announce")
	must(t, w.worker.ForceReconnect())
	equal(t, names(hear[schemas.Announcement](w, "announce").Source), "a")
	equal(t, bus.Refused(source.Announced(t.Context()), schemas.CodeInvalidRequest), true)

	source.Remove("bad name")
	must(t, source.Announced(t.Context()))
	equal(t, w.call("a", `{}`), `{"output":"new"}`)
}

func TestAForgottenInstanceAnnouncesAgain(t *testing.T) {
	w := newFakeDaemon(t)
	w.on("heartbeat", refuse(schemas.CodeNotFound))
	w.serve(sourceWith("a", constant(1)))
	equal(t, hear[schemas.Heartbeat](w, "heartbeat").Instance, w.instance)
	equal(t, hear[schemas.Announcement](w, "announce").Instance, w.instance)
}

func TestALargeSourceIsAnnouncedInParts(t *testing.T) {
	w, source := newFakeDaemon(t), worker.NewSource("big", "Big", "Many tools.")
	var want []string
	for i := range 600 {
		want = append(want, fmt.Sprint("t", i))
		worker.Add(source, worker.Tool{Name: want[i], Description: strings.Repeat("é<", 333)}, constant(i))
	}
	first := w.serve(source)
	equal(t, first.Part.Count, 3)
	got := names(first.Source)
	for index := 1; index < first.Part.Count; index++ {
		next := hear[schemas.Announcement](w, "announce")
		equal(t, *next.Part, schemas.Part{Series: first.Part.Series, Index: index, Count: 3})
		got += " " + names(next.Source)
	}
	equal(t, got, strings.Join(want, " "))
}

func TestStoppingWithdrawsDrainsAndWaitsForTheAck(t *testing.T) {
	w, c := serveCounter(t)
	call := invocation("k", "count", `{}`)
	running := w.invoke(call)
	w.settle()
	w.stop()
	equal(t, hear[schemas.Withdrawal](w, "withdraw").Instance, w.instance)
	// It goes on taking calls until it has read the reply to its withdrawal. Those stop at once, at their deadline.
	for i := 0; ; i++ {
		probe := invocation(fmt.Sprint(i), "count", `{}`)
		probe.Deadline = probe.StartBy.AddDate(-1, 0, 0)
		if w.invoke(probe)() == busy {
			break
		}
		w.ack(probe.CallKey)
	}
	hear[schemas.Heartbeat](w, "heartbeat")

	close(c.gate)
	equal(t, running(), `{"output":1}`)
	equal(t, w.invoke(call)(), `{"output":1}`)
	w.ack("k")
	must(t, receive(t, w.served))
	_, err := w.nc.Request(bus.FamilyCall.Subject("worker", w.instance, bus.CallInvoke), nil, patience)
	equal(t, err, nats.ErrNoResponders)
}

func TestCallsThatOutlastTheDrainAreEnded(t *testing.T) {
	w, started := newFakeDaemon(t), make(chan none)
	w.serve(sourceWith("wait", func(ctx context.Context, _ *worker.Call, _ none) (bool, error) {
		close(started)
		<-ctx.Done()
		return errors.Is(context.Cause(ctx), worker.ErrShutdown), nil
	}), worker.DrainTimeout(0))
	running := w.invoke(invocation("k", "wait", `{}`))
	receive(t, started)
	w.stop()
	equal(t, running(), `{"output":true}`)
	w.ack("k")
	must(t, receive(t, w.served))
}

func TestAClosedConnectionIsServesError(t *testing.T) {
	w, _ := serveCounter(t)
	w.invoke(invocation("k", "count", `{}`))
	w.settle()
	w.worker.Close()
	equal(t, errors.Is(receive(t, w.served), nats.ErrConnectionClosed), true)
}
