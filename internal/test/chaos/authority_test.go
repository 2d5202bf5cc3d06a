package chaos

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/toolbus/toolbus/schemas"
)

func TestTheCheckerExcusesOnlyACallThatWasUnavailableBeforeAnyPromptOrStart(t *testing.T) {
	t.Parallel()
	id := batchOfWireAndPay()
	event := func(kind schemas.EventType, fields string) schemas.Event {
		return schemas.Event{Type: kind, Data: json.RawMessage(fmt.Sprintf(`{"batch_id":%q,%s}`, id, fields))}
	}
	unavailable := event(schemas.EventToolCompleted, `"index":0,"status":"error","error":{"code":"unavailable"}`)
	denied := event(schemas.EventToolCompleted, `"index":0,"status":"denied","error":{"code":"permission_denied"}`)
	prompt := event(schemas.EventPermissionRequested, `"prompt_id":"p"`)
	started := event(schemas.EventToolStarted, `"index":1,"attempt":1`)
	for name, c := range map[string]struct {
		events   []schemas.Event
		breaches int
	}{
		"unavailable first":           {[]schemas.Event{unavailable, started}, 0},
		"unavailable after the start": {[]schemas.Event{started, unavailable}, 1},
		"unavailable after a prompt":  {[]schemas.Event{prompt, unavailable, started}, 1},
		"denied":                      {[]schemas.Event{denied, started}, 1},
	} {
		found := check([]Note{{Deed: Started, Batch: id, Index: 1, Attempt: 1}}, c.events).breaches[unauthorised]
		if len(found) != c.breaches {
			t.Errorf("%s: found %q, want %d breaches", name, found, c.breaches)
		}
	}
}

// batchOfWireAndPay finds an id whose script has those two calls, and lets one denial deny both.
func batchOfWireAndPay() string {
	for n := 0; ; n++ {
		request := ScriptOf(fmt.Sprint(n)).Request
		if calls := request.Calls; len(calls) == 2 && calls[0].Name == Wire && calls[1].Name == Pay && request.OnDenial == schemas.OnDenialAll {
			return request.BatchID
		}
	}
}
