package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"pgregory.net/rapid"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func callAt(key string, startBy time.Time) *Call {
	return &Call{Invocation: schemas.Invocation{CallKey: key, StartBy: startBy}, stop: func(error) {}}
}

// Whatever is repeated, lost or late: an attempt starts at most once, never after a refusal, and one that ran is
// reported as not having started only once its result is known to be stored.
func TestTheLedgerNeverStartsTwiceOrDeniesAStart(t *testing.T) {
	large := make([]byte, 1, keptBytes/2)
	rapid.Check(t, func(t *rapid.T) {
		type history struct {
			startBy                time.Time
			entry                  *entry
			ended, refused, stored bool
		}
		l, now, attempts := newLedger(2), epoch, map[string]*history{}
		pick := func() (string, *history) {
			key := strconv.Itoa(rapid.IntRange(0, 4).Draw(t, "key"))
			if attempts[key] == nil {
				attempts[key] = &history{startBy: now.Add(time.Duration(rapid.IntRange(-5, 90).Draw(t, "window")) * time.Second)}
			}
			return key, attempts[key]
		}
		t.Repeat(map[string]func(*rapid.T){
			"invoke": func(t *rapid.T) {
				key, h := pick()
				call := callAt(key, h.startBy)
				call.ResumeOnly = rapid.IntRange(0, 3).Draw(t, "resume") == 3
				start, answer := l.admit(call, true, "reply", now)
				switch denies := bytes.Equal(answer, refusalAnswers[refusalUnseen]) || bytes.Equal(answer, refusalAnswers[refusalBusy]); {
				case start != nil && (h.entry != nil || h.refused || call.ResumeOnly || now.After(h.startBy)):
					t.Fatalf("%s started: %+v", key, h)
				case start != nil:
					h.entry = start
				case denies && h.entry != nil && (!h.stored || now.Before(h.startBy.Add(tombstoneMargin))):
					t.Fatalf("%s ran, and was answered %s", key, answer)
				case denies:
					h.refused = true
				}
			},
			"finish": func(t *rapid.T) {
				if _, h := pick(); h.entry != nil && !h.ended {
					h.ended = true
					l.finish(h.entry, rapid.SampledFrom([][]byte{[]byte("{}"), large}).Draw(t, "answer"), now)
				}
			},
			"ack": func(*rapid.T) {
				if key, h := pick(); h.entry != nil {
					h.stored = true
					l.ack([]schemas.Attempt{{CallKey: key}}, now)
				}
			},
			"cancel": func(*rapid.T) {
				key, _ := pick()
				l.cancel(schemas.Attempt{CallKey: key}, now)
			},
			"wait": func(t *rapid.T) {
				now = now.Add(rapid.SampledFrom([]time.Duration{time.Second, 30 * time.Second, 3 * tombstoneMargin, keptFor + time.Second}).Draw(t, "time"))
				l.sweep(now)
			},
		})
	})
}

func TestAnswersThatAreNeverAckedAreBounded(t *testing.T) {
	l := newLedger(0)
	run := func(key string, size int) {
		e, _ := l.admit(callAt(key, epoch), true, "", epoch)
		l.finish(e, make([]byte, 1, size-entryBytes), epoch)
	}
	expect := func(key string, startBy, now time.Time, want []byte) {
		t.Helper()
		l.sweep(now)
		if start, got := l.admit(callAt(key, startBy), true, "", now); start != nil || !bytes.Equal(got, want) {
			t.Fatalf("%s: got %q, want %q", key, got, want)
		}
	}
	kept := []byte{0}
	run("a", keptBytes/2)
	run("b", keptBytes/2)
	expect("a", epoch, epoch, kept)
	run("c", entryBytes+1)
	expect("a", epoch, epoch, refusalAnswers[refusalForgotten])
	expect("b", epoch, epoch.Add(keptFor), kept)
	expect("b", epoch, epoch.Add(keptFor+time.Second), refusalAnswers[refusalForgotten])

	// Once even their keys are gone, only an attempt with a later start_by is known never to have run.
	later := epoch.Add(2 * keptFor)
	expect("a", epoch, later, refusalAnswers[refusalForgotten])
	expect("new", epoch.Add(time.Nanosecond), later, refusalAnswers[refusalUnseen])
}

func TestSpentKeysTakeLittleRoomAndGo(t *testing.T) {
	const perSecond, seconds = 1000, 200
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, spent, now := heap(), newTombstones(), epoch
	for second := range seconds {
		now = now.Add(time.Second)
		for i := range perSecond {
			spent.add(schemas.Attempt{CallKey: fmt.Sprint("agent.session.batch.", second), Attempt: i}, refusalForgotten, now, now)
		}
		spent.sweep(now)
	}
	used, held := heap()-before, 0
	for _, generation := range spent.generations {
		held += len(generation)
	}
	t.Logf("%d keys in %d bytes", held, used)
	if held < 60*perSecond || held > (60+generationSpan)*perSecond || used > 32*held {
		t.Errorf("%d keys are held, in %d bytes", held, used)
	}
}

func FuzzOpen(f *testing.F) {
	for _, seed := range []string{``, `null`, `{"call_key":"k"}`, `{"specversion":"1.0","data":{"call_key":"k","arguments":[]}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var call schemas.Invocation
		if _, err := open(&nats.Msg{Data: data}, &call); err == nil && len(call.Arguments) > 0 && !json.Valid(call.Arguments) {
			t.Fatalf("accepted the arguments %q", call.Arguments)
		}
	})
}

// BenchmarkCall is the worker's own share of a call: all but the network.
func BenchmarkCall(b *testing.B) {
	type payload struct {
		Text string `json:"text"`
	}
	source := NewSource("bench", "Bench", "One tool.")
	Add(source, Tool{Name: "echo"}, func(_ context.Context, _ *Call, in payload) (payload, error) { return in, nil })
	in := &instance{source: source, ledger: newLedger(0)}
	event, err := wire.Envelope{Type: bus.CallType(bus.CallInvoke)}.Encode(schemas.Invocation{
		CallKey: "k", BatchRef: schemas.BatchRef{Agent: "agent", SessionID: "s", BatchID: "b"}, CallRef: schemas.CallRef{Name: "echo"},
		Arguments: []byte(`{"text":"` + strings.Repeat("x", 245) + `"}`), StartBy: epoch, Deadline: time.Now().Add(time.Hour),
	})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for attempt := 0; b.Loop(); attempt++ {
		call := &Call{}
		if _, err := open(&nats.Msg{Data: event}, &call.Invocation); err != nil {
			b.Fatal(err)
		}
		call.Attempt = attempt
		call.ctx, call.stop = context.WithCancelCause(context.Background())
		e, _ := in.ledger.admit(call, true, "reply", epoch)
		in.ledger.finish(e, in.execute(in.callable(call.Name), call), epoch)
		in.ledger.ack([]schemas.Attempt{e.key}, epoch)
	}
}
