package daemon

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/toolbus/toolbus/executor"
	"github.com/toolbus/toolbus/schemas"
)

const (
	maxIDBytes  = 200
	defaultWait = 30 * time.Second
	// maxWait is well under two minutes, after which NATS stops passing a reply from one account to another.
	maxWait = 60 * time.Second
	// maxLabelBytes bounds the short texts that are repeated in events and the index, such as a principal or a reason.
	maxLabelBytes = 4096
)

func invalid(format string, args ...any) error {
	return schemas.Errorf(schemas.CodeInvalidRequest, format, args...)
}

func requiredID(field, id string) error {
	if id == "" {
		return invalid("%s is required", field)
	}
	return optionalID(field, id)
}

func optionalID(field, id string) error {
	// The request's JSON is known to be UTF-8, but a batch id may also come from a header.
	if !utf8.ValidString(id) {
		return invalid("%s is not UTF-8", field)
	}
	return atMost(field, id, maxIDBytes)
}

func label(field, text string) error { return atMost(field, text, maxLabelBytes) }

func atMost(field, text string, limit int) error {
	if len(text) > limit {
		return invalid("%s has %d bytes, and the limit is %d", field, len(text), limit)
	}
	return nil
}

// oneOf refuses a value that is not among those allowed. An empty value means that the field is absent, and is accepted.
func oneOf[T ~string](field string, value T, allowed ...T) error {
	if value != "" && !slices.Contains(allowed, value) {
		return invalid("%s must be one of %q, got %.40q", field, allowed, value)
	}
	return nil
}

func knownFormat(format schemas.Format) error {
	return oneOf("format", format, schemas.FormatOpenAI, schemas.FormatOpenAIResponses, schemas.FormatAnthropic, schemas.FormatGemini)
}

func notNegative[T int | int64](field string, value T) error {
	if value < 0 {
		return invalid("%s must not be negative, got %d", field, value)
	}
	return nil
}

// object drops a null, and refuses any other value that is not an object.
func object(field string, value *json.RawMessage) error {
	switch {
	case string(*value) == "null":
		*value = nil
	case len(*value) > 0 && (*value)[0] != '{':
		return invalid("%s must be an object", field)
	}
	return nil
}

// waitFor shortens a wait to maxWait instead of refusing it, since the caller can always ask again.
func waitFor(milliseconds *int64) (time.Duration, error) {
	if milliseconds == nil {
		return defaultWait, nil
	}
	return time.Duration(min(*milliseconds, maxWait.Milliseconds())) * time.Millisecond, notNegative("wait_ms", *milliseconds)
}

func waitOn(milliseconds *int64, returnOn schemas.ReturnOn) (executor.Wait, error) {
	duration, err := waitFor(milliseconds)
	return executor.Wait{For: duration, ReturnOn: returnOn},
		cmp.Or(err, oneOf("return_on", returnOn, schemas.ReturnOnCompletion, schemas.ReturnOnPermission))
}

// messageOf is an error's text without the code that a refusal puts in front.
func messageOf(err error) string {
	if refusal, ok := errors.AsType[*schemas.Error](err); ok {
		return refusal.Message
	}
	return err.Error()
}
