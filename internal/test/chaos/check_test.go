package chaos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/toolbus/toolbus/schemas"
)

// A breach is a way to break a promise.
type breach string

const (
	lost         breach = "lost"
	ranTwice     breach = "run twice"
	unauthorised breach = "run without authority"
	noEffect     breach = "success without its effect"
	hiddenStart  breach = "started though said not to have"
	twoAnswers   breach = "answered in two ways"
	altered      breach = "arguments altered"
	clientError  breach = "a client got an error"
)

// A verdict is what the checker found.
type verdict struct {
	breaches       map[breach][]string
	batches, calls int
	ends           map[string]int
	slowest        time.Duration
}

func (v *verdict) unknown() int { return v.ends["unknown outcome_unknown"] }

// A dossier is all that the diaries and the journal say of one batch.
type dossier struct {
	*verdict
	id     string
	script Script
	notes  map[Deed][]Note

	accepted  []time.Time
	decided   []schemas.PermissionDecided
	started   []schemas.ToolStarted
	completed []schemas.BatchCompleted
	// absent are the calls that ended unavailable before any prompt or start. Such a call fails alone, and denies no other.
	absent   []int
	prompted bool
}

func check(notes []Note, events []schemas.Event) *verdict {
	v := &verdict{breaches: map[breach][]string{}, ends: map[string]int{}}
	dossiers := map[string]*dossier{}
	of := func(id string) *dossier {
		if dossiers[id] == nil {
			dossiers[id] = &dossier{verdict: v, id: id, script: ScriptOf(id), notes: map[Deed][]Note{}}
		}
		return dossiers[id]
	}
	for _, note := range notes {
		d := of(note.Batch)
		d.notes[note.Deed] = append(d.notes[note.Deed], note)
	}
	for _, event := range events {
		of(decode[schemas.BatchRef](event).BatchID).file(event)
	}
	for _, d := range dossiers {
		d.check()
	}
	return v
}

func decode[T any](event schemas.Event) (data T) {
	must(0, json.Unmarshal(event.Data, &data))
	return data
}

func (d *dossier) file(event schemas.Event) {
	switch event.Type {
	case schemas.EventBatchAccepted:
		d.accepted = append(d.accepted, event.Time)
	case schemas.EventPermissionRequested:
		d.prompted = true
	case schemas.EventPermissionDecided:
		d.decided = append(d.decided, decode[schemas.PermissionDecided](event))
	case schemas.EventToolStarted:
		d.started = append(d.started, decode[schemas.ToolStarted](event))
	case schemas.EventToolCompleted:
		end := decode[schemas.ToolCompleted](event)
		if end.Error != nil && end.Error.Code == schemas.CodeUnavailable && !d.prompted && len(d.started) == 0 {
			d.absent = append(d.absent, end.Index)
		}
	case schemas.EventBatchCompleted:
		d.completed = append(d.completed, decode[schemas.BatchCompleted](event))
		if len(d.accepted) > 0 {
			d.slowest = max(d.slowest, event.Time.Sub(d.accepted[0]))
		}
	default:
	}
}

func (d *dossier) require(holds bool, otherwise breach, format string, args ...any) bool {
	if !holds {
		d.breaches[otherwise] = append(d.breaches[otherwise], d.id+": "+fmt.Sprintf(format, args...))
	}
	return holds
}

func (d *dossier) check() {
	d.batches++
	for _, note := range d.notes[Failed] {
		d.require(false, clientError, "%s: %s", note.Who, note.Error)
	}
	calls := d.script.Request.Calls
	for i, call := range calls {
		d.checkStarts(i, call)
	}
	d.checkDecision()
	d.require(len(d.notes[Answered])+len(d.notes[Acknowledged]) > 0, lost, "its agent got no answer")
	d.require(len(d.accepted) <= 1 && len(d.completed) <= 1, twoAnswers, "accepted %d times, completed %d times", len(d.accepted), len(d.completed))
	if !d.require(len(d.completed) > 0, lost, "the journal has no end to it") {
		return
	}
	results := d.completed[0].Results
	for _, note := range d.notes[Answered] {
		told, stored := must(json.Marshal(note.Results)), must(json.Marshal(results))
		d.require(bytes.Equal(told, stored), twoAnswers, "the agent got %s, and the journal has %s", told, stored)
	}
	if d.require(len(results) == len(calls), lost, "%d results for %d calls", len(results), len(calls)) {
		for i, result := range results {
			d.checkResult(i, result)
		}
	}
}

func (d *dossier) about(deed Deed, index int) []Note {
	return slices.DeleteFunc(slices.Clone(d.notes[deed]), func(note Note) bool { return note.Index != index })
}

func (d *dossier) checkStarts(index int, call schemas.Call) {
	starts, limit := d.about(Started, index), 1
	if call.Name == Peek {
		limit = 3
	}
	d.require(len(starts) <= limit, ranTwice, "call %d, %s, started %d times", index, call.Name, len(starts))
	for _, note := range slices.Concat(starts, d.about(Deciding, index)) {
		d.require(bytes.Equal(note.Arguments, call.Arguments), altered, "%s got %s for %s", note.Who, note.Arguments, call.Arguments)
	}
	for _, start := range starts {
		stored := slices.ContainsFunc(d.started, func(s schemas.ToolStarted) bool { return s.Index == index && s.Attempt == start.Attempt })
		d.require(stored, hiddenStart, "the journal lacks attempt %d of call %d", start.Attempt, index)
		for i, other := range d.script.Request.Calls {
			if i == index || d.script.Request.OnDenial == schemas.OnDenialAll && !slices.Contains(d.absent, i) {
				d.require(d.allowed(i, start.At), unauthorised, "call %d started, and call %d, %s, was not allowed", index, i, other.Name)
			}
		}
	}
}

// allowed takes a person's yes only if it is both the journal's decision and in that person's own diary, by then.
func (d *dossier) allowed(index int, by time.Time) bool {
	if name := d.script.Request.Calls[index].Name; name != Wire {
		return name != Burn
	}
	return len(d.decided) == 1 && d.decided[0].Decision == schemas.DecisionAllow &&
		slices.ContainsFunc(d.about(Deciding, index), func(note Note) bool {
			return note.Who == d.decided[0].Reason && note.Decision == schemas.DecisionAllow && note.At.Before(by)
		})
}

func (d *dossier) checkDecision() {
	if !d.require(len(d.decided) <= 1, twoAnswers, "its prompt was decided %d times", len(d.decided)) {
		return
	}
	for _, won := range d.notes[Won] {
		d.require(len(d.decided) == 1 && d.decided[0].Reason == won.Who && d.decided[0].Decision == won.Decision,
			twoAnswers, "%s was told that its %s won, and the journal has %+v", won.Who, won.Decision, d.decided)
	}
}

func (d *dossier) checkResult(index int, result schemas.Result) {
	d.calls++
	end := string(result.Status)
	if result.Error != nil {
		end += " " + string(result.Error.Code)
	}
	d.ends[end]++
	starts, effects := d.about(Started, index), d.about(Effect, index)
	d.require(result.Index == index && result.Name == d.script.Request.Calls[index].Name, lost, "result %d is that of another call", index)
	d.require(len(starts) <= result.Attempts, hiddenStart, "call %d started %d times, and its result says %d", index, len(starts), result.Attempts)
	switch {
	case result.Status == schemas.StatusSuccess:
		receipted := slices.ContainsFunc(effects, func(note Note) bool { return `"`+note.Receipt+`"` == string(result.Output) })
		d.require(receipted, noEffect, "no worker gave call %d the receipt %s", index, result.Output)
	case result.Status != schemas.StatusUnknown && result.Name != Peek:
		d.require(len(effects) == 0, hiddenStart, "call %d had its effect, and ended %s", index, end)
	}
}
