package provider

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/schemas"
)

// stop is the evidence that a message was cut off or refused. Its zero value means that there is none.
//
// The arguments cannot be that evidence: the SDKs repair JSON that breaks off, so a call that has lost its last
// argument is still valid.
type stop struct {
	// field is where the provider says so, and value is what it says there, if that is a word.
	field, value string
}

// stopUnless treats every reason except the listed ones as a stop, so that nothing runs on a reason that a provider
// adds later. A null or empty reason means that a stream has not ended, and is a stop too. A bare message has no such
// field, and counts as complete.
func stopUnless(field string, raw json.RawMessage, whole ...string) stop {
	if reason := ValueText(raw); raw != nil && !slices.Contains(whole, reason) {
		return stop{field, reason}
	}
	return stop{}
}

// stopIf treats any value in the field as a stop.
func stopIf(field, value string) stop {
	if value == "" {
		return stop{}
	}
	return stop{field, value}
}

// refusal is the stop of a message in which the model declines.
var refusal = stop{"the message", "a refusal"}

func (s stop) String() string {
	switch {
	case s == refusal:
		return "it holds a refusal"
	case s.value == "":
		return s.field + " is not set, as in a stream that has not ended"
	default:
		return fmt.Sprintf("%s is %.60q", s.field, s.value)
	}
}

// atTokenLimit reports whether the same message would be cut off again.
func (s stop) atTokenLimit() bool {
	return slices.Contains([]string{"max_tokens", "length", "max_output_tokens", "MAX_TOKENS", "model_context_window_exceeded"}, s.value)
}

// callError is what the model is told of each call.
func (s stop) callError() *schemas.Error {
	advice := "If the calls are still wanted, make them again, in full."
	if s.atTokenLimit() {
		advice = "Make the calls again in a shorter message: fewer at a time, and long content in several parts."
	}
	return schemas.Errorf(schemas.CodeIncompleteMessage,
		"No call in this message ran, because the message was cut off or refused (%s), and arguments may be missing. %s", s, advice)
}

// requestError is returned to the agent when the message has no call whose result could tell the model.
func (s stop) requestError() *schemas.Error {
	return schemas.Errorf(schemas.CodeIncompleteMessage, "the model's message was cut off or refused (%s), and has no call to answer", s)
}

// cutOffReasons are the providers' words for a message that is not whole, in lower case.
var cutOffReasons = []string{
	"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "content_filter", "refusal", "malformed_function_call",
}

// relayedStop finds a reason that a router or a framework has kept beside its own. That may be in any provider's words, so
// only those that are known to mean a cut-off count.
func relayedStop(holders ...fields) stop {
	for _, holder := range holders {
		var metadata fields
		_ = holder.decode("response_metadata", &metadata) // What is not an object holds no reason.
		for _, found := range []stop{
			{"native_finish_reason", holder.text("native_finish_reason")},
			{"finish_reason", metadata.text("finish_reason")},
			{"stop_reason", metadata.text("stop_reason")},
		} {
			if slices.Contains(cutOffReasons, strings.ToLower(found.value)) {
				return found
			}
		}
	}
	return stop{}
}
